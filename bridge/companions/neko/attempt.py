"""One attempt at a turn: which frames are its own, and what they add up to. No I/O."""

import uuid

from bridge.companions.errors import AgentFailed, CompanionError, Misconfigured, Unavailable
from bridge.companions.neko import wire
from bridge.companions.neko.framing import with_briefing, wording
from bridge.companions.neko.recording import Recording
from bridge.companions.protocol import Question, Reply
from bridge.core.limits import MAX_REPLY_LENGTH
from bridge.core.wire import Json


class Attempt:
    def __init__(self, question: Question, *, wants_speech: bool) -> None:
        self.turn = question.turn
        self.is_repeat = question.is_repeat
        self.wants_speech = wants_speech
        self.recording = Recording()
        self.is_sent = False
        self.is_answered = False
        self.may_be_answered = False
        """The last frame was an ending without an id, which can be ours or an earlier turn's."""
        self.question = question
        self._wording = wording(question)
        # Each attempt has its own id, so that an earlier attempt's late frames are ignored.
        self._request = uuid.uuid4().hex
        self._text = ""
        self._has_had_text = False
        self._was_turned_away = False
        self._speech = ""
        self._next_sound = ""
        self._last_status: wire.Code | None = None

    @property
    def may_be_billed(self) -> bool:
        """The server recognises no repeat, so its model would run again."""
        return self.is_sent and not (self.is_answered or self._was_turned_away)

    def inputs(self, visitor_name: str) -> list[Json]:
        """A picture starts no turn: it waits for the text that follows."""
        pictures = [wire.picture_input(self._request, each) for each in self.question.pictures]
        text = with_briefing(self._wording, self.question, visitor_name)
        return [*pictures, wire.text_input(self._request, text, self._wording)]

    def take(self, frame: wire.TurnFrame) -> None:
        """Raises if the frame shows that the attempt has failed."""
        match frame:
            case wire.SoundFollows(speech):
                self._next_sound = speech
            case wire.Sound(data):
                if self.wants_speech and self._is_our_speech(self._next_sound):
                    self.recording.add(data)
                self._next_sound = ""
            case wire.SoundDone(speech) if self._is_our_speech(speech):
                self.recording.is_over = True
            case _ if self.is_answered:
                pass
            case wire.Text(self._request):
                self._add(frame)
            case wire.Discarded(self._request | ""):
                self._start_afresh(frame)
            case wire.Status(code):
                # It may be about speech alone, so it counts only if no text comes.
                self._last_status = code
            case wire.End(self._request, wire.Ending.ABANDONED):
                raise AgentFailed("the turn was abandoned")
            case wire.End(self._request):
                self.finish()
            case wire.End("", wire.Ending.NORMAL):
                self.may_be_answered = bool(self._text.strip())

    def finish(self) -> None:
        if not self._text.strip():
            raise self._failure(self._last_status)
        self.is_answered, self.may_be_answered = True, False

    def reply(self) -> Reply:
        return Reply(self._text.strip(), speech=self.recording.file())

    def _is_our_speech(self, speech: str) -> bool:
        return bool(speech) and speech == self._speech

    def _add(self, frame: wire.Text) -> None:
        gap = "\n\n" if frame.starts_message and self._text else ""
        text = self._text + gap + frame.text
        if len(text) > MAX_REPLY_LENGTH:
            raise AgentFailed("a reply that is too long")
        self._speech, self._has_had_text = frame.speech, True
        self._show(text)

    def _start_afresh(self, frame: wire.Discarded) -> None:
        self._speech, self.recording = "", Recording()
        self._show("")
        # What follows any other final discard is a notice for the server's own user, or nothing.
        if not frame.will_retry and frame.code is not wire.Code.TRUNCATED:
            raise self._failure(frame.code)

    def _show(self, text: str) -> None:
        self._text, self.may_be_answered = text, False
        if self.question.on_progress:
            self.question.on_progress(text)

    def _failure(self, code: wire.Code | None) -> CompanionError:
        is_providers = code is wire.Code.KEY_REJECTED or code in wire.PROVIDER_ERRORS
        self._was_turned_away = is_providers and not self._has_had_text
        if code is wire.Code.KEY_REJECTED:
            return Misconfigured("N.E.K.O's model provider rejects its API key; mend the key there")
        kind = Unavailable if self._was_turned_away else AgentFailed
        return kind(code.value if code else "no reply")
