"""A conversation's worker: plan in the store, act outside it, record what came of it."""

import asyncio
from collections.abc import Mapping
from datetime import datetime, timedelta

import structlog

from bridge.companions.errors import CompanionError
from bridge.companions.protocol import Companion, Reply
from bridge.core.backoff import backoff
from bridge.core.clock import Clock
from bridge.core.conversations import Exchange
from bridge.core.decide import flaw_of_reply
from bridge.core.ids import RoomKey, TurnId
from bridge.core.reasons import Reason
from bridge.core.rooms import Role, Room, Roster
from bridge.core.rules import Mode
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, MatrixError, Unreachable
from bridge.relay.accounts import Accounts
from bridge.relay.endings import Endings
from bridge.relay.faults import Faults
from bridge.relay.notices import Notices
from bridge.relay.planning import Ask, Plan, Planner, Rest, Send, Settle
from bridge.relay.replies import marked, render
from bridge.store import Database, Transaction

log = structlog.get_logger()

_STARTING = timedelta(seconds=1)


class Answering:
    def __init__(
        self,
        database: Database,
        accounts: Accounts,
        companions: Mapping[str, Companion],
        planner: Planner,
        faults: Faults,
        notices: Notices,
        clock: Clock,
    ) -> None:
        self._database = database
        self._accounts = accounts
        self._companions = companions
        self._planner = planner
        self._faults = faults
        self._endings = Endings(notices)
        self._clock = clock

    async def step(self, key: RoomKey, woken: asyncio.Event) -> datetime | None:
        async with self._database.transaction() as tx:
            room = await tx.rooms.get(key)
            if room is None or room.role is not Role.CONVERSATION:
                return None
            account = self._accounts.get(room.account)
            roster = await _current_roster(tx, room, account)
            plan = await self._planner.plan(tx, room, roster, self._clock()) if roster else None
        if isinstance(plan, Settle):
            self._settle(key, plan.turn.id)
        elif account is None:
            return plan.until if isinstance(plan, Rest) else self._clock() + _STARTING
        else:
            try:
                return await self._act(account, room, plan, woken)
            except BaseException:
                account.typing.stop(room.id)
                raise
        return self._clock()

    async def _act(
        self, account: Account, room: Room, plan: Plan | None, woken: asyncio.Event
    ) -> datetime | None:
        match plan:
            case None:
                if not account.is_caught_up:
                    account.typing.stop(room.id)
                await account.caught_up()
                await account.rosters.get(room.id)
            case Rest(until):
                account.typing.stop(room.id)
                return until
            case Ask():
                if plan.exchange.conversation.mode is not Mode.DRAFT:
                    account.typing.start(room.id)
                await self._ask(account, plan, woken)
            case Send():
                await self._send(account, plan)
        return self._clock()

    async def _ask(self, account: Account, ask: Ask, woken: asyncio.Event) -> None:
        exchange = ask.exchange
        asking = asyncio.create_task(ask.companion.ask(ask.seat, ask.question))
        asking.add_done_callback(lambda _: woken.set())
        try:
            # An unwanted turn runs to its end, since a backend takes one at a time; but the
            # visitor stops seeing it typed.
            while await woken.wait() and not asking.done():
                woken.clear()
                if not await self._is_on_its_way(account, exchange):
                    account.typing.stop(exchange.conversation.room.id)
            reply = asking.result()
        except CompanionError as error:
            log.warning("turn failed", turn=exchange.turn.id, cause=str(error))
            async with self._database.transaction() as tx:
                outcome = await self._faults.turn_failed(tx, ask.seat, exchange.turn, error)
                if outcome is None:
                    return
                await self._endings.end_turn(tx, exchange, outcome, self._clock())
        else:
            await self._store_reply(ask, reply)
        finally:
            asking.cancel()
        self._settle(ask.seat.conversation, exchange.turn.id)

    async def _is_on_its_way(self, account: Account, exchange: Exchange) -> bool:
        known = exchange.conversation
        async with self._database.transaction() as tx:
            room = await tx.rooms.get(known.room.key) or known.room
            roster = account.rosters.known(room.id) or known.roster
            return await self._planner.is_on_its_way(tx, room, roster, exchange.turn, self._clock())

    async def _store_reply(self, ask: Ask, reply: Reply) -> None:
        exchange, room = ask.exchange, ask.exchange.conversation.room
        flaw = flaw_of_reply(reply.text)
        parts = (
            []
            if flaw
            else marked(await render(reply.text, ask.label), room.person, exchange.messages)
        )
        async with self._database.transaction() as tx:
            if flaw:
                await self._endings.end_turn(tx, exchange, flaw, self._clock())
            elif await tx.turns.record_reply(exchange.turn, reply.text):
                await tx.outbox.add_reply(room.key, exchange.turn.id, parts, self._clock())
            if reply.checkpoint:
                await tx.rooms.save_checkpoint(room.key, reply.checkpoint)

    async def _send(self, account: Account, send: Send) -> None:
        exchange, part = send.exchange, send.outgoing.part
        try:
            event = await account.send(exchange.conversation.room.id, send.outgoing.content, part)
        except MatrixError as error:
            log.warning("reply not sent", turn=exchange.turn.id, cause=str(error))
            requested = error.wait if isinstance(error, Unreachable) else None
            wait = timedelta(seconds=requested or backoff(exchange.turn.failures + 1))
            async with self._database.transaction() as tx:
                if isinstance(error, Denied):
                    await self._endings.end_turn(tx, exchange, Reason.UNDELIVERABLE, self._clock())
                else:
                    await tx.turns.record_failure(exchange.turn, self._clock() + wait)
        else:
            log.info("reply sent", turn=exchange.turn.id, reply=event)
            async with self._database.transaction() as tx:
                await tx.outbox.finish(part, event, self._clock())

    def _settle(self, key: RoomKey, turn: TurnId) -> None:
        for companion in self._companions.values():  # The owner may have changed theirs since.
            companion.settle(key, turn)


async def _current_roster(tx: Transaction, room: Room, account: Account | None) -> Roster | None:
    """Plans rest on current facts alone: None until the sync has caught up and the roster is in."""
    if account:
        return account.rosters.known(room.id) if account.is_caught_up else None
    device = await tx.accounts.device(room.account)
    return None if device and device.access_token else Roster()  # Starting, or else unlinked.
