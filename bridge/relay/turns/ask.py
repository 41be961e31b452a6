"""One attempt at a turn, from its question to its result."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import structlog

from bridge import metrics
from bridge.companions.errors import CompanionError, Misconfigured, RateLimited
from bridge.companions.output import OutputFilter
from bridge.companions.protocol import Reply
from bridge.config.models import Speech
from bridge.core.decide import Leave, Propose, flaw_of_reply, needs_approval
from bridge.core.languages import language_shown_by
from bridge.core.turns import Cause
from bridge.matrix.account import Account
from bridge.relay.large_files import set_aside
from bridge.relay.turns.failures import (
    patience_left,
    record_silence,
)
from bridge.relay.turns.gate import Gate
from bridge.relay.turns.plan import Ask
from bridge.relay.turns.previews import Preview
from bridge.relay.turns.questions import Questions
from bridge.relay.turns.replies import marked, render_whole, summary, with_word_on_stop
from bridge.relay.turns.results import Answer, Result, Spoken
from bridge.relay.turns.speaking import Speakers
from bridge.relay.turns.voice_messages import with_voice_message
from bridge.store import StoreUnavailable

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Asker:
    gate: Gate
    questions: Questions
    filter: OutputFilter
    max_edits: int
    """Above 0, replies are shown as they grow."""
    speakers: Speakers
    speech: Speech

    async def attempt(self, account: Account, plan: Ask, woken: asyncio.Event) -> Result:
        """Meanwhile the visitor sees the reply typed, or growing."""
        conversation, room = plan.conversation, plan.conversation.room
        if plan.turn.cause is Cause.SPEECH:
            return await self._speak(account, plan, woken)
        is_draft = needs_approval(plan.turn, conversation)
        async with asyncio.TaskGroup() as tasks:
            preview = None
            if self.max_edits and not is_draft and not plan.is_repeat:
                preview = Preview(self.gate, account, plan)
                tasks.create_task(preview.run(self.max_edits))
            asking = tasks.create_task(
                self._reply(account, plan, preview.grow if preview else None)
            )
            if preview:
                asking.add_done_callback(lambda _: preview.end())
            asking.add_done_callback(lambda _: woken.set())
            tasks.create_task(self._report_silence(plan, asking))
            if not is_draft:
                account.typing.start(room.id)
            # An unwanted turn runs to its end, since a backend takes one at a time; but the
            # visitor stops seeing it typed.
            while await woken.wait() and not asking.done():
                woken.clear()
                if not await self._is_on_its_way(account, plan):
                    account.typing.stop(room.id)
        if isinstance(reply := asking.result(), CompanionError):
            metrics.TURN_FAILURES.labels(reply.kind).inc()
            # Other reasons are about the request, and may hold what the model wrote.
            is_logged = reply.reason and isinstance(reply, Misconfigured | RateLimited)
            said = {"reason": reply.reason} if is_logged else {}
            log.warning("turn failed", turn=plan.turn.id, cause=str(reply), **said)
            return reply
        parts = [] if flaw_of_reply(summary(reply)) else await render_whole(reply, plan.label)
        if parts and not room.knows_of_stop:
            parts = with_word_on_stop(parts, language_shown_by(reply.text) or plan.language)
        parts = [await set_aside(self.gate.database, plan.turn.id, part) for part in parts]
        return Answer(reply, marked(parts, room.person, conversation.messages))

    async def _speak(self, account: Account, plan: Ask, woken: asyncio.Event) -> Spoken:
        speaker = self.speakers.get(plan.turn.room)
        if speaker is None:
            _note_failure(plan, may_be_billed=False)
            return Spoken("")
        utterance = speaker.begin()

        async def ask_and_speak() -> Spoken:
            reply = await self._reply(account, plan, utterance.grow)
            failure = reply if isinstance(reply, CompanionError) else flaw_of_reply(reply.text)
            is_wanted = await self._is_on_its_way(account, plan)
            if is_wanted and isinstance(reply, Reply) and not failure:
                return Spoken(await utterance.finish(reply.text), checkpoint=reply.checkpoint)
            utterance.abandon()
            if is_wanted:
                speaker.fail()
            return Spoken(await utterance.finish(""), failure if is_wanted else None)

        async with asyncio.TaskGroup() as tasks:
            speaking = tasks.create_task(ask_and_speak())
            speaking.add_done_callback(lambda _: woken.set())
            while await woken.wait() and not speaking.done():
                woken.clear()
                if not await self._is_on_its_way(account, plan):
                    utterance.abandon()
        return speaking.result()

    async def _reply(
        self, account: Account, plan: Ask, on_progress: Callable[[str], None] | None
    ) -> Reply | CompanionError:
        try:
            if (question := await self.questions.prepare(account, plan)) is None:
                _note_failure(plan, may_be_billed=False)
                return Reply("")
            question = replace(question, on_progress=on_progress, meter=plan.meter)
            reply = await self.filter.ask(plan.companion, plan.chat, question)
        except CompanionError as error:
            _note_failure(plan, may_be_billed=error.may_be_billed)
            return error
        needs_voice = plan.chat.wants_speech and not plan.companion.abilities.can_speak
        return await with_voice_message(reply, self.speech) if needs_voice else reply

    async def _report_silence(self, plan: Ask, asking: asyncio.Task[object]) -> None:
        database = self.gate.database
        patience = patience_left(plan.turn, database.clock())
        await asyncio.wait([asking], timeout=patience.total_seconds())
        if not asking.done():
            with suppress(StoreUnavailable):
                async with database.transaction() as tx:
                    await tx.locks.rooms(plan.chat.conversation)
                    await record_silence(tx, plan.chat)

    async def _is_on_its_way(self, account: Account, plan: Ask) -> bool:
        """If the store cannot say, the typing ends, but the turn must go on."""
        try:
            outlook = await self.gate.outlook(account, plan.conversation)
        except StoreUnavailable:
            return False
        return not isinstance(outlook, Leave | Propose)


def _note_failure(plan: Ask, *, may_be_billed: bool) -> None:
    """Where a repeat is free, the ledger has the turn only once, and so must keep it."""
    if not plan.companion.abilities.remembers_turns:
        plan.meter.note_failure(may_be_billed=may_be_billed)
