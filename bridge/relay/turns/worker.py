"""A conversation's worker: plan in the store, act outside it, record what came of it."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta
from functools import partial

import structlog

from bridge import metrics
from bridge.companions.protocol import Companion
from bridge.core.backoff import backoff
from bridge.core.clock import Clock
from bridge.core.conversations import Conversation
from bridge.core.ids import EventId, RoomKey, TurnId
from bridge.core.reasons import Reason
from bridge.core.rooms import Role, Room, Roster
from bridge.matrix.account import Account
from bridge.matrix.connection import SyncTimes
from bridge.matrix.errors import Denied, MatrixError, Unreachable
from bridge.matrix.login import DEVICE_NAME
from bridge.relay.accounts.running import Accounts
from bridge.relay.notices.queue import Notices, visitor_link
from bridge.relay.turns.ask import Asking
from bridge.relay.turns.finish import Endings
from bridge.relay.turns.gate import Gate, NotNow
from bridge.relay.turns.plan import Ask, Plan, Planner, Rest, Retract, Send, Settle
from bridge.relay.turns.previews import retract
from bridge.relay.turns.replies import as_edit
from bridge.relay.turns.unread import mark_unread
from bridge.store import Database
from bridge.texts import Phrase

log = structlog.get_logger()

_SEND_FAILURES_BORNE = 10
"""About two minutes of them, after which the owner hears of it."""


class ConversationWorker:
    def __init__(
        self,
        database: Database,
        accounts: Accounts,
        companions: Mapping[str, Companion],
        planner: Planner,
        asking: Asking,
        gate: Gate,
        notices: Notices,
        clock: Clock,
    ) -> None:
        self._database = database
        self._accounts = accounts
        self._companions = companions
        self._planner = planner
        self._asking = asking
        self._gate = gate
        self._notices = notices
        self._endings = Endings(notices)
        self._clock = clock

    async def step(
        self, key: RoomKey, woken: asyncio.Event, sent: tuple[str, EventId] | None = None
    ) -> datetime | None:
        """`sent` is a part that has just gone out. It shares a commit with what follows from it."""
        with ExitStack() as stack:
            async with self._database.transaction() as tx:
                await tx.locks.rooms(key)
                if sent:
                    await tx.outbox.finish(*sent, self._clock())
                room = await tx.rooms.get(key)
                account = self._accounts.get(room.account) if room else None
                if room is None or account is None or room.role is not Role.CONVERSATION:
                    return None
                stack.enter_context(self._accounts.using(room.account))
                roster, basis = self._current_roster(account, room), self._gate.heard(account)
                plan = await self._planner.plan(tx, room, roster, self._clock()) if roster else None
            if isinstance(plan, Ask | Send):
                events = [message.event for message in plan.exchange.messages]
                stack.enter_context(structlog.contextvars.bound_contextvars(messages=events))
            try:
                return await self._act(account, room, plan, basis, woken)
            except BaseException:
                account.typing.stop(room.id)
                raise

    def _current_roster(self, account: Account, room: Room) -> Roster | None:
        """Plans rest on current facts alone: no event of the room, and no `!off`, may be unread."""
        if account.is_caught_up and self._accounts.hears_commands and not account.has_gap(room.id):
            return account.rosters.known(room.id)
        return None

    async def _act(
        self,
        account: Account,
        room: Room,
        plan: Plan | None,
        basis: SyncTimes,
        woken: asyncio.Event,
    ) -> datetime | None:
        match plan:
            case None if account.has_gap(room.id):
                account.typing.stop(room.id)
                return None  # Reading the room wakes us.
            case None:
                if not (account.is_caught_up and self._accounts.hears_commands):
                    account.typing.stop(room.id)
                await self._accounts.commands_heard()
                await account.caught_up()
                await account.rosters.get(room.id)
            case Rest(until):
                account.typing.stop(room.id)
                if room.unread_since:
                    await mark_unread(self._database, account, room)
                return until
            case Ask():
                await self._dress(account, plan.exchange.conversation)
                if await self._asking.attempt(account, plan, woken):
                    self._settle(room.key, plan.exchange.turn.id)
            case Send():
                if event := await self._send(account, plan, basis):
                    return await self.step(room.key, woken, (plan.outgoing.part, event))
            case Settle(turn):
                self._settle(room.key, turn.id)
            case Retract():
                await retract(self._database, account, room, plan)
        return self._clock()

    async def _dress(self, account: Account, conversation: Conversation) -> None:
        """Give the bot the companion's name and portrait in this room. An owner keeps their own."""
        room, owner = conversation.room, conversation.owner
        if room.is_linked or owner is None or not (owner.companion_name or room.profile):
            return
        name = f"{owner.companion_name or DEVICE_NAME} 🤖"
        if room.profile != (profile := f"{name} {owner.portrait_url}"):
            with suppress(MatrixError):  # It is a nicety, and gets one try.
                await account.set_room_profile(room.id, name, owner.portrait_url)
            async with self._database.transaction() as tx:
                await tx.rooms.change(room, profile=profile)

    async def _send(self, account: Account, send: Send, basis: SyncTimes) -> EventId | None:
        exchange, part, content = send.exchange, send.outgoing.part, send.outgoing.content
        if send.replaces:
            content = as_edit(content, send.replaces)
        room = exchange.conversation.room
        try:
            last_check = partial(self._gate.check, account, exchange, basis)
            event = await account.send(room.id, content, part, last_check)
        except NotNow:
            return None
        except MatrixError as error:
            log.warning("reply not sent", turn=exchange.turn.id, cause=str(error))
            requested = error.wait if isinstance(error, Unreachable) else None
            wait = timedelta(seconds=requested or backoff(exchange.turn.failures + 1))
            async with self._database.transaction() as tx:
                if isinstance(error, Denied):
                    await self._endings.end_turn(tx, exchange, Reason.UNDELIVERABLE, self._clock())
                else:
                    await tx.turns.record_failure(exchange.turn, self._clock() + wait)
                    if exchange.turn.failures == _SEND_FAILURES_BORNE:
                        stuck = Phrase("fault.unsent", who=visitor_link(room), cause=str(error))
                        await self._notices.tell_once(tx, room.person, f"unsent:{room.key}", stuck)
            return None
        if send.outgoing.is_first:
            waited = self._clock() - exchange.messages[0].sent_at
            metrics.REPLY_LATENCY.observe(waited.total_seconds())
        log.info("reply sent", turn=exchange.turn.id, reply=event)
        return event

    def _settle(self, key: RoomKey, turn: TurnId) -> None:
        for companion in self._companions.values():  # The owner may have changed theirs since.
            companion.settle(key, turn)
