"""One attempt at a turn: from the question to a reply in the outbox, or a failure on record."""

import asyncio
from dataclasses import replace

import structlog

from bridge import metrics
from bridge.companions.errors import CompanionError
from bridge.companions.protocol import Reply
from bridge.core.clock import Clock
from bridge.core.conversations import Exchange
from bridge.core.decide import Leave, Propose, flaw_of_reply
from bridge.core.media import MAX_FILES_PER_REPLY
from bridge.core.names import tidy_name
from bridge.core.rules import Mode
from bridge.matrix.account import Account
from bridge.relay.notices.queue import Notices, visitor_link
from bridge.relay.turns.attachments import Questions
from bridge.relay.turns.failures import Faults
from bridge.relay.turns.finish import Endings
from bridge.relay.turns.gate import Gate
from bridge.relay.turns.plan import Ask
from bridge.relay.turns.previews import Preview
from bridge.relay.turns.replies import marked, render_whole, summary
from bridge.store import Database, StoreUnavailable
from bridge.texts import Phrase

log = structlog.get_logger()


class Asking:
    def __init__(
        self,
        database: Database,
        gate: Gate,
        questions: Questions,
        notices: Notices,
        max_edits: int,
        clock: Clock,
    ) -> None:
        """With `max_edits` above 0, replies are shown as they grow."""
        self._database = database
        self._gate = gate
        self._questions = questions
        self._notices = notices
        self._max_edits = max_edits
        self._clock = clock
        self._faults = Faults(notices, clock)
        self._endings = Endings(notices)

    async def attempt(self, account: Account, ask: Ask, woken: asyncio.Event) -> bool:
        """False if the turn is to be asked again."""
        exchange = ask.exchange
        is_draft = exchange.conversation.mode is Mode.DRAFT
        async with asyncio.TaskGroup() as tasks:
            preview = None
            if self._max_edits and not is_draft and not ask.question.is_repeat:
                preview = Preview(self._database, self._gate, account, ask, self._clock)
                tasks.create_task(preview.run(self._max_edits))
            asking = tasks.create_task(self._ask(account, ask, preview))
            asking.add_done_callback(lambda _: woken.set())
            if not is_draft:
                account.typing.start(exchange.conversation.room.id)
            # An unwanted turn runs to its end, since a backend takes one at a time; but the
            # visitor stops seeing it typed.
            while await woken.wait() and not asking.done():
                woken.clear()
                if not await self._is_on_its_way(account, exchange):
                    account.typing.stop(exchange.conversation.room.id)
        answer = asking.result()
        if isinstance(answer, CompanionError):
            return await self._record_failure(ask, answer)
        await self._store(ask, answer)
        return True

    async def _ask(
        self, account: Account, ask: Ask, preview: Preview | None
    ) -> Reply | CompanionError:
        try:
            question = await self._questions.prepare(account, ask)
            if preview:
                question = replace(question, on_progress=preview.grow)
            return await ask.companion.ask(ask.seat, question)
        except CompanionError as error:
            return error
        finally:
            if preview:
                preview.end()

    async def _is_on_its_way(self, account: Account, exchange: Exchange) -> bool:
        """If the store cannot say, the typing ends, but the turn must go on."""
        try:
            return not isinstance(await self._gate.outlook(account, exchange), Leave | Propose)
        except StoreUnavailable:
            return False

    async def _record_failure(self, ask: Ask, error: CompanionError) -> bool:
        metrics.TURN_FAILURES.labels(error.kind).inc()
        log.warning("turn failed", turn=ask.exchange.turn.id, cause=str(error))
        async with self._database.transaction() as tx:
            outcome = await self._faults.turn_failed(tx, ask.seat, ask.exchange.turn, error)
            if outcome:
                await self._endings.end_turn(tx, ask.exchange, outcome, self._clock())
        return outcome is not None

    async def _store(self, ask: Ask, reply: Reply) -> None:
        exchange, room, text = ask.exchange, ask.exchange.conversation.room, summary(reply)
        flaw = flaw_of_reply(text)
        parts = (
            []
            if flaw
            else marked(await render_whole(reply, ask.label), room.person, exchange.messages)
        )
        async with self._database.transaction() as tx:
            await tx.locks.owner(room.person)
            if flaw:
                await self._endings.end_turn(tx, exchange, flaw, self._clock())
            elif await tx.turns.record_reply(exchange.turn, text):
                await tx.outbox.add_reply(room.key, exchange.turn.id, parts, self._clock())
                if reply.checkpoint:
                    await tx.rooms.save_checkpoint(room.key, reply.checkpoint)
            else:
                return  # The chat has been erased meanwhile.
            if reply.lost_files:
                names = ", ".join(map(tidy_name, reply.lost_files[:MAX_FILES_PER_REPLY]))
                lost = Phrase("aside.lost_files", who=visitor_link(room), names=names)
                await self._notices.tell(tx, room.person, lost, chat=room.key)
