"""Builds the parts, starts them and stops them."""

import asyncio
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from datetime import datetime
from importlib.metadata import version
from itertools import count

import aiohttp
import structlog

from bridge import http
from bridge.commands.request import Services
from bridge.commands.worker import CommandWorker
from bridge.companions.catalogue import build_companions
from bridge.companions.openai import Transcriber
from bridge.config import Config
from bridge.core.backoff import backoff
from bridge.core.clock import Clock, system_clock
from bridge.core.failures import innermost
from bridge.core.ids import UserId
from bridge.core.lanes import (
    CommandLane,
    ConversationLane,
    DigestLane,
    Lane,
    MembershipLane,
    NoticeLane,
    SyncRequestLane,
    VerificationLane,
)
from bridge.core.limits import Limits
from bridge.matrix.login import Login
from bridge.relay.accounts.admission import Admission, keys_of
from bridge.relay.accounts.building import AccountBuilder
from bridge.relay.accounts.freshness import Freshness
from bridge.relay.accounts.linking import Links
from bridge.relay.accounts.membership import MembershipWorker
from bridge.relay.accounts.running import Accounts
from bridge.relay.accounts.unlinking import Unlinking
from bridge.relay.intake.bot_roles import BotRoles
from bridge.relay.intake.events import Sorting
from bridge.relay.intake.typists import Typists
from bridge.relay.lanes import Lanes
from bridge.relay.notices.digest import DigestWorker
from bridge.relay.notices.queue import Notices
from bridge.relay.notices.sender import NoticeWorker
from bridge.relay.turns.ask import Asking
from bridge.relay.turns.attachments import Questions
from bridge.relay.turns.failures import Faults
from bridge.relay.turns.gate import Gate
from bridge.relay.turns.host import RelayHost
from bridge.relay.turns.plan import Planner
from bridge.relay.turns.worker import ConversationWorker
from bridge.relay.upkeep import prune, sweep
from bridge.store import Database, StoreUnavailable, open_database
from bridge.store.places import location_of, secret_key_of
from bridge.web.health import Health
from bridge.web.link import LinkPage
from bridge.web.server import Front, serving

log = structlog.get_logger()


async def serve(config: Config, clock: Clock = system_clock) -> None:
    """Run until cancelled. Lane in flight stays parked in the store, for the next start."""
    log.info("starting", version=version("dailiao"))
    front = Front(Health(clock))
    async with AsyncExitStack() as stack:
        # SQLite comes first, so that a second process hears of the first and not of its port.
        database = None
        if not config.database:
            with suppress(StoreUnavailable):
                database = await stack.enter_async_context(store_of(config))
        await stack.enter_async_context(serving(front.routes(), config.http.host, config.http.port))
        pool = await stack.enter_async_context(http.session())
        log.info("started", bot=config.matrix.user_id, listen=config.http.listen)
        for failures in count(1):
            try:
                database = database or await stack.enter_async_context(store_of(config))
                # A replica that has lost its lease knows nothing reliable, and begins afresh.
                async with database.membership(config.matrix.user_id) as member:
                    await Bridge(config, member, pool, clock).run(front)
            except* StoreUnavailable as outages:
                log.warning("waiting for the database", cause=repr(innermost(outages)))
            await asyncio.sleep(backoff(failures, longest=3))


def store_of(config: Config) -> AbstractAsyncContextManager[Database]:
    return open_database(location_of(config), secret_key_of(config))


class Bridge:
    def __init__(
        self, config: Config, database: Database, pool: aiohttp.ClientSession, clock: Clock
    ) -> None:
        self._config, self._database, self._clock = config, database, clock
        notices, typists = Notices(config.language, clock), Typists()
        hosting = RelayHost(database, notices, Faults(notices, clock), clock)
        self._companions = companions = build_companions(config, hosting)

        login = Login(config.matrix, pool)
        roles = BotRoles(config.matrix.user_id, config.may_enrol, notices, clock)
        sorting = Sorting(keys_of(config), typists, notices, clock)
        assembly = AccountBuilder(config, database, login, sorting, notices, clock)
        bot, self._restores = assembly.bot(roles)
        unlinking = Unlinking(database, login, notices, clock)
        self._admission = Admission(config, database, unlinking, notices, clock)
        self._accounts = accounts = Accounts(
            database, bot, assembly.linked, unlinking.signed_out, self._dismiss
        )
        self._links = links = Links(database, login, accounts, notices, clock)
        self._link_page = LinkPage(config, database, login, links, notices, clock)

        planner = Planner(companions, _limits(config), config, typists, notices)
        self._freshness = Freshness(database, accounts)
        gate = Gate(database, planner, self._freshness, clock)
        transcription, streaming = config.transcription, config.streaming
        transcribe = Transcriber(transcription).transcribe if transcription.base_url else None
        max_edits = streaming.max_edits if streaming.enabled else 0
        questions = Questions(database, keys_of(config), transcribe)
        asking = Asking(database, gate, questions, notices, max_edits, clock)
        self._answering = ConversationWorker(
            database, accounts, companions, planner, asking, gate, notices, clock
        )
        self._attendance = MembershipWorker(database, accounts)
        self._herald = NoticeWorker(database, bot, roles, notices, clock)
        self._digests = DigestWorker(database, bot, notices, clock)
        services = Services(
            config, database, login, bot, links, unlinking, companions, notices, self._restores
        )
        self._runner = CommandWorker(services, clock)
        self._lanes = Lanes(self._step, clock)
        database.on_work(self._lanes.wake)

    async def run(self, front: Front) -> None:
        await self._admission.review()
        with front.showing(self._database, self._accounts, self._link_page):
            async with asyncio.TaskGroup() as tasks:
                for companion in self._companions.values():
                    tasks.create_task(companion.run())
                tasks.create_task(self._database.run(lambda: self._accounts.bot.connection.state))
                tasks.create_task(self._accounts.run())
                tasks.create_task(self._lanes.run())
                tasks.create_task(self._freshness.run())
                tasks.create_task(self._restores.run())
                tasks.create_task(self._admission.run())
                tasks.create_task(sweep(self._database))
                tasks.create_task(prune(self._database, self._config.retention, self._clock))
                tasks.create_task(front.health.watch_event_loop())

    async def _step(self, work: Lane, woken: asyncio.Event) -> datetime | None:
        match work:
            case ConversationLane(room):
                return await self._answering.step(room, woken)
            case MembershipLane(room):
                await self._attendance.step(room)
            case VerificationLane(owner):
                await self._links.run_errand(owner)
            case _ if not self._accounts.holds_bot:
                pass
            case SyncRequestLane():
                await self._freshness.listen_for_others()
            case CommandLane(person):
                return await self._runner.step(person)
            case NoticeLane(person):
                return await self._herald.step(person)
            case DigestLane(person):
                return await self._digests.step(person)
        return None

    def _dismiss(self, owner: UserId) -> None:
        for companion in self._companions.values():
            companion.dismiss(owner)


def _limits(config: Config) -> Limits:
    return Limits(
        visitor_per_minute=config.limits.turns_per_visitor_per_minute,
        visitor_per_day=config.limits.turns_per_visitor_per_day,
        owner_per_day=config.limits.turns_per_owner_per_day,
        max_age=config.limits.max_message_age,
        draft_lifetime=config.limits.max_draft_age,
    )
