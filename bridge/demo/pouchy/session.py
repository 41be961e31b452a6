"""One session on the server: its event log, and its turns, one at a time."""

import asyncio
import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from bridge.demo.pouchy.script import Blocked, Failed, Rich, Script, ToolAnswer, ToolUse, Turn
from bridge.demo.pouchy.settings import Settings
from bridge.demo.pouchy.wire import ApiError, Json


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


@dataclass(eq=False, slots=True)
class Session:
    settings: Settings
    token: str = field(repr=False)
    surface: str
    visitor_id: str | None
    display_name: str | None = None
    tools: Sequence[Json] = ()
    modalities: Sequence[str] = ("text",)
    id: str = field(default_factory=lambda: new_id("sess"))
    last_used: float = field(default_factory=time.monotonic)
    log: list[Json] = field(default_factory=list)
    """A cursor is a count of these envelopes."""
    readers: set[asyncio.Event] = field(default_factory=set)
    pings: int = 0
    call: str | None = None
    """The `callGen` of the call that is being metered."""
    history: list[Json] = field(default_factory=list)
    turn: Turn | None = None
    """The turn that is running, or paused on `owed`."""
    owed: dict[str, Json] = field(default_factory=dict)
    _completed: dict[str, tuple[float, Json]] = field(default_factory=dict)

    @property
    def has_expired(self) -> bool:
        unused_for = time.monotonic() - self.last_used
        return self.turn is None and unused_for > self.settings.session_lifetime

    def emit(self, kind: str, payload: Json) -> Json:
        envelope = {
            "v": 1,
            "id": new_id("evt"),
            "ts": int(time.time() * 1000),
            "type": kind,
            "payload": payload,
        }
        self.log.append(envelope)
        for reader in self.readers:
            reader.set()
        return envelope

    def pending_calls(self) -> Json:
        """The part of a greeting that lists the tool calls still owed."""
        if self.settings.old_format:
            return {}
        turn_id = self.turn.turn_id if self.turn else None
        return {"pendingToolCalls": [{**call, "turnId": turn_id} for call in self.owed.values()]}

    def replay(self, turn_id: str | None) -> Json | None:
        """The result of a completed turn, if the session still remembers it."""
        if turn_id is None or turn_id not in self._completed:
            return None
        completed_at, result = self._completed[turn_id]
        if time.monotonic() - completed_at > self.settings.dedupe_age:
            return None
        if not self.settings.replays_text:
            result = {**result, "text": "", "envelope": None}
        return {**result, "duplicate": True}

    async def advance(self, turn: Turn, script: Script) -> Json:
        """Run the turn until it ends or pauses, and return its `done` frame."""
        self.emit("companion.typing", {"active": True})
        try:
            outcome = await script(turn)
        finally:
            self.turn = None
            self.emit("companion.typing", {"active": False})
        match outcome:
            case str():
                return self._complete(turn, Rich(outcome))
            case Rich():
                return self._complete(turn, outcome)
            case Blocked(text):
                return self._complete(turn, Rich(text), blocked=True)
            case Failed():
                self.emit("control.error", {"code": "agent_error", "message": "The model failed."})
                return {**ApiError(502, "agent_error").body, "status": 502}
            case _:
                return self._pause(turn, outcome)

    def answer_call(self, call_id: str, ok: bool, result: object) -> Turn:
        if self.turn is None or not self.owed:
            raise ApiError(409, "no_pending_tools")
        if call_id not in self.owed:
            raise ApiError(404, "unknown_call")
        self.turn.tool_answers.append(ToolAnswer(self.owed.pop(call_id)["name"], ok, result))
        return self.turn

    def abandon_paused_turn(self) -> None:
        if self.owed:
            self.owed.clear()
            self.turn = None

    def _pause(self, turn: Turn, uses: list[ToolUse]) -> Json:
        self.turn = turn
        calls = []
        for use in uses:
            call_id = new_id("call")
            call = {"name": use.name, "args": json.dumps(dict(use.arguments))}
            self.owed[call_id] = {"id": call_id, **call}
            self.emit("companion.tool_call", self.owed[call_id])
            calls.append({"callId": call_id, **call})
        return {"ok": True, "kind": "tool_calls", "seq": None, "toolCalls": calls}

    def _complete(self, turn: Turn, reply: Rich, **marks: bool) -> Json:
        turn.reply = text = reply.text
        payload: Json = {"text": text}
        if reply.attachments:
            payload["attachments"] = [
                {"fileId": new_id("file"), "fileName": it.name, "mimeType": it.mime, "url": it.url}
                for it in reply.attachments
            ]
        if turn.turn_id and not self.settings.old_format:
            payload["replyTo"] = turn.turn_id
        envelope = self.emit("companion.message", payload)
        self.history.append({"user": turn.text, "assistant": text, "ts": envelope["ts"]})
        result = {
            "ok": True,
            "kind": "message",
            "seq": len(self.log),
            "text": text,
            "envelope": envelope,
            "usage": {"inputTokens": len(turn.text), "outputTokens": len(text)},
            **marks,
        }
        self.emit("control.usage", {"promptTokens": len(turn.text), "completionTokens": len(text)})
        if reply.audio_url and "voice" in self.modalities:
            self.emit("companion.audio", {"url": reply.audio_url})
        if turn.turn_id:
            self._completed[turn.turn_id] = (time.monotonic(), result)
        while len(self._completed) > self.settings.dedupe_size:
            del self._completed[next(iter(self._completed))]
        return result
