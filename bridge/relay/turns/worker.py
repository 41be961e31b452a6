"""A conversation's worker: plan in the store, and act outside it.

    [ plan ] ─► ask ─► [ record the result, plan ] ─► send ─► [ record the event, finish ]

What came of each act is recorded in the transaction that plans the next.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import structlog
from structlog.contextvars import bound_contextvars

from bridge import metrics
from bridge.companions.protocol import Companion
from bridge.core.conversations import Conversation
from bridge.core.ids import RoomKey, TurnId
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster
from bridge.core.turns import Turn
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, MatrixError, RateLimited
from bridge.matrix.login import DEVICE_NAME
from bridge.matrix.sync_requests import SyncTimes
from bridge.relay.accounts.running import Accounts
from bridge.relay.large_files import made_whole
from bridge.relay.turns.ask import Asker
from bridge.relay.turns.finish import finish_turn
from bridge.relay.turns.gate import Gate, NotNow
from bridge.relay.turns.plan import Ask, Plan, Rest, Retract, Send
from bridge.relay.turns.previews import retract
from bridge.relay.turns.replies import as_edit
from bridge.relay.turns.restarts import MOST_RESTARTS, Restarts
from bridge.relay.turns.results import record_result
from bridge.relay.turns.unsent import record_unsent
from bridge.store import Database, Transaction

log = structlog.get_logger()

Record = Callable[[Transaction], Awaitable[object]]


@dataclass(frozen=True, slots=True)
class ConversationWorker:
    database: Database
    accounts: Accounts
    companions: Mapping[str, Companion]
    asker: Asker
    gate: Gate
    restarts: Restarts = field(default_factory=Restarts)
    _unsettled: dict[RoomKey, TurnId] = field(default_factory=dict)
    """The turns that a backend keeps a session for. An erasure leaves no other trace of them."""

    async def step(self, lane: ConversationLane, woken: asyncio.Event) -> datetime | None:
        account: Account | None = None
        record, asked, is_alone = None, None, False
        async with AsyncExitStack() as stack:
            while True:
                woken.clear()
                async with self.database.transaction() as tx:
                    await tx.locks.rooms(lane.room)
                    # The syncs that were stored before the reading are those that it rests on.
                    basis = self.gate.freshness.heard(account) if account else None
                    if callable(record):
                        await record(tx)
                    stored = await tx.conversations.get(lane.room)
                    account = self.accounts.get(stored.room.account) if stored else None
                    if stored is None and lane.room in self._unsettled:
                        self._release(lane.room, self._unsettled[lane.room])
                    if stored is None or account is None:
                        return None
                    stack.enter_context(self.accounts.using(account.user))
                    roster = self._current_roster(account, stored.room)
                    must_wait = roster and self.restarts.of(stored.turn) and not is_alone
                    plan = None if must_wait else await self._plan(tx, stored, roster)
                if must_wait:
                    await stack.enter_async_context(self.restarts.alone())
                    record, is_alone = None, True
                    continue
                self._settle(asked or stored.turn, stored, plan)
                asked = plan.turn if isinstance(plan, Ask) else None
                try:
                    if not isinstance(plan, Ask | Send):
                        return await self._wait(account, stored.room, plan)
                    with bound_contextvars(messages=[m.event for m in plan.conversation.messages]):
                        record = await self._act(account, plan, basis, woken)
                    if isinstance(record, Rest):
                        return await self._wait(account, stored.room, record)
                except NotNow:
                    return self.database.clock()
                except BaseException:
                    account.typing.stop(stored.room.id)
                    raise

    async def _plan(
        self, tx: Transaction, stored: Conversation, roster: Roster | None
    ) -> Plan | None:
        if roster is None:
            return None
        if stored.turn and self.restarts.of(stored.turn) >= MOST_RESTARTS:
            log.error("a turn is given up, since no process has outlived it", turn=stored.turn.id)
            room = await finish_turn(tx, stored, Reason.INTERRUPTED)
            return Rest(room, tx.now, has_ended_turn=True)
        plan = await self.gate.planner.plan(tx, stored, roster)
        if isinstance(plan, Ask | Send):
            await self.restarts.note(tx, plan.turn, is_new=stored.turn is None)
        return plan

    def _current_roster(self, account: Account, room: Room) -> Roster | None:
        """Plans rest on current facts alone: no event of the room, and no `!off`, may be unread."""
        if account.is_caught_up and self.accounts.hears_commands and not account.has_gap(room.id):
            return account.rosters.known(room.id)
        return None

    def _settle(self, turn: Turn | None, stored: Conversation, plan: Plan | None) -> None:
        """Tell the backends of a turn that they will not be asked again."""
        if stored.owner is None:  # An operator's command may have removed them.
            for companion in self.companions.values():
                companion.dismiss(stored.room.person, stored.visitor)
        is_awaited = (
            turn and stored.turn and stored.turn.id == turn.id and not stored.turn.has_reply
        )
        if turn and (not is_awaited or (isinstance(plan, Rest) and plan.has_ended_turn)):
            self._release(turn.room, turn.id)

    def _release(self, room: RoomKey, turn: TurnId) -> None:
        self._unsettled.pop(room, None)
        for companion in self.companions.values():  # The owner may have changed theirs since.
            companion.settle(room, turn)

    async def _act(
        self, account: Account, plan: Ask | Send, basis: SyncTimes | None, woken: asyncio.Event
    ) -> Record | Rest:
        """Gives what is to be recorded, or a rest if the turn is over. Raises `NotNow`."""
        if isinstance(plan, Ask):
            self._unsettled[plan.turn.room] = plan.turn.id
            await self._set_profile(account, plan.conversation)
            return partial(record_result, plan, await self.asker.attempt(account, plan, woken))
        conversation, outgoing = plan.conversation, plan.outgoing
        content = outgoing.content
        if outgoing.replaces:
            content = as_edit(content, outgoing.replaces)

        async def last_check() -> None:
            await self.gate.check(account, conversation, None if woken.is_set() else basis)

        try:
            whole = made_whole(self.database, content)
            event = await account.send(conversation.room.id, await whole, outgoing.part, last_check)
        except MatrixError as error:
            log.warning("reply not sent", turn=plan.turn.id, cause=str(error))
            return partial(record_unsent, plan, error)
        if outgoing.is_first:
            waited = self.database.clock() - conversation.messages[0].sent_at
            metrics.REPLY_LATENCY.observe(waited.total_seconds())
        log.info("reply sent", turn=plan.turn.id, reply=event)
        if not outgoing.is_last:
            return lambda tx: tx.outbox.finish(outgoing.part, event, tx.now)
        async with self.database.transaction() as tx:  # Nothing is left to decide, or to read.
            await tx.locks.rooms(conversation.room.key)
            await tx.outbox.finish(outgoing.part, event, tx.now)
            room = await finish_turn(tx, conversation, Reason.ANSWERED)
        has_more = conversation.is_overtaken or woken.is_set()
        return Rest(room, tx.now if has_more else None, has_ended_turn=True)

    async def _wait(
        self, account: Account, room: Room, plan: Rest | Retract | None
    ) -> datetime | None:
        """Do what is left when there is nothing to ask or send, and say when to plan again."""
        match plan:
            case Rest(until=until) if not (until and plan.has_ended_turn):
                account.typing.stop(room.id)
                if plan.room.unread_since:
                    await self._mark_unread(account, room)
                return until
            case Retract():
                await retract(self.database, account, room, plan)
            case None if account.has_gap(room.id):
                account.typing.stop(room.id)
                return None  # Reading the room wakes us.
            case None:
                if not (account.is_caught_up and self.accounts.hears_commands):
                    account.typing.stop(room.id)
                await self.accounts.commands_heard()
                await account.caught_up()
                await account.rosters.get(room.id)
        return self.database.clock()

    async def _set_profile(self, account: Account, conversation: Conversation) -> None:
        """Give the bot the companion's name and portrait in this room. An owner keeps their own."""
        room, owner = conversation.room, conversation.owner
        if room.is_linked or owner is None or not (owner.companion_name or room.profile):
            return
        name = f"{owner.companion_name or DEVICE_NAME} 🤖"
        profile = f"{name} {owner.portrait_url}"
        if room.profile != profile and account.has_sends_to_spare:
            try:
                await account.set_room_profile(room.id, name, owner.portrait_url)
            except MatrixError as error:  # It is a nicety, and gets one try that counts.
                if isinstance(error, RateLimited):
                    return
            async with self.database.transaction() as tx:
                await tx.rooms.change(room, profile=profile)

    async def _mark_unread(self, account: Account, room: Room) -> None:
        """A failure must not hold up the chat's next reply, so the retry is left to the sweep."""
        try:
            await account.mark_unread(room.id)
        except MatrixError as error:
            log.warning("chat not marked unread", room=room.key, cause=str(error))
            if not isinstance(error, Denied):
                return
        async with self.database.transaction() as tx:
            await tx.rooms.change(room, unread_since=None)
