"""Builds the parts, starts them and stops them."""

import asyncio
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from datetime import datetime
from importlib.metadata import version
from itertools import count

import aiohttp
import structlog

from bridge.commands.request import Services
from bridge.commands.runner import Runner
from bridge.companions.catalogue import build_companions
from bridge.companions.openai import Transcriber
from bridge.config import Config
from bridge.core.backoff import backoff
from bridge.core.clock import Clock, system_clock
from bridge.core.failures import innermost
from bridge.core.ids import UserId
from bridge.core.limits import Limits
from bridge.core.work import Attend, Converse, Digest, Errand, Listen, Notify, Obey, Work
from bridge.matrix.client import connection_pool
from bridge.matrix.login import Login
from bridge.relay.accounts import Accounts
from bridge.relay.admission import Admission, keys_of
from bridge.relay.answering import Answering
from bridge.relay.asking import Asking
from bridge.relay.assembly import Assembly
from bridge.relay.attendance import Attendance
from bridge.relay.digests import DailyDigests
from bridge.relay.faults import Faults
from bridge.relay.freshness import Freshness
from bridge.relay.gate import Gate
from bridge.relay.herald import Herald
from bridge.relay.hosting import Hosting
from bridge.relay.lanes import Lanes
from bridge.relay.links import Links
from bridge.relay.notices import Notices
from bridge.relay.planning import Planner
from bridge.relay.questions import Questions
from bridge.relay.roles import Roles
from bridge.relay.sorting import Sorting
from bridge.relay.typists import Typists
from bridge.relay.unlinking import Unlinking
from bridge.relay.upkeep import prune, sweep
from bridge.store import Database, StoreUnavailable, open_database
from bridge.store.places import location_of, secret_key_of
from bridge.web.health import Health
from bridge.web.link import LinkPage
from bridge.web.server import Front, serving

log = structlog.get_logger()


async def serve(config: Config, clock: Clock = system_clock) -> None:
    """Run until cancelled. Work in flight stays parked in the store, for the next start."""
    log.info("starting", version=version("dailiao"))
    front = Front(Health(clock))
    async with AsyncExitStack() as stack:
        # SQLite comes first, so that a second process hears of the first and not of its port.
        database = None
        if not config.database:
            with suppress(StoreUnavailable):
                database = await stack.enter_async_context(store_of(config))
        await stack.enter_async_context(serving(front.routes(), config.http.host, config.http.port))
        pool = await stack.enter_async_context(connection_pool())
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
        hosting = Hosting(database, notices, Faults(notices, clock), clock)
        self._companions = companions = build_companions(config, hosting)

        login = Login(config.matrix, pool)
        roles = Roles(config.matrix.user_id, config.may_enrol, notices, clock)
        sorting = Sorting(keys_of(config), typists, notices, clock)
        assembly = Assembly(config, database, login, sorting, notices, clock)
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
        self._answering = Answering(
            database, accounts, companions, planner, asking, gate, notices, clock
        )
        self._attendance = Attendance(database, accounts)
        self._herald = Herald(database, bot, roles, notices, clock)
        self._digests = DailyDigests(database, bot, notices, clock)
        services = Services(
            config, database, login, bot, links, unlinking, companions, notices, self._restores
        )
        self._runner = Runner(services, clock)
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

    async def _step(self, work: Work, woken: asyncio.Event) -> datetime | None:
        match work:
            case Converse(room):
                return await self._answering.step(room, woken)
            case Attend(room):
                await self._attendance.step(room)
            case Errand(owner):
                await self._links.run_errand(owner)
            case _ if not self._accounts.holds_bot:
                pass
            case Listen():
                await self._freshness.listen_for_others()
            case Obey(person):
                return await self._runner.step(person)
            case Notify(person):
                return await self._herald.step(person)
            case Digest(person):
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
