"""Builds the parts, starts them and stops them."""

import asyncio
from contextlib import AsyncExitStack
from datetime import datetime

import aiohttp
import structlog

from bridge.commands.request import Services
from bridge.commands.runner import Runner
from bridge.companions.catalogue import build_companions
from bridge.companions.openai import Transcriber
from bridge.config import Config
from bridge.core.clock import Clock, system_clock
from bridge.core.limits import Limits
from bridge.core.work import Attend, Converse, Digest, Notify, Obey, Work
from bridge.matrix.client import connection_pool
from bridge.matrix.doorway import Doorway
from bridge.relay.accounts import Accounts
from bridge.relay.answering import Answering
from bridge.relay.asking import Asking
from bridge.relay.attendance import Attendance
from bridge.relay.digests import DailyDigests
from bridge.relay.faults import Faults
from bridge.relay.herald import Herald
from bridge.relay.hosting import Hosting
from bridge.relay.lanes import Lanes
from bridge.relay.notices import Notices
from bridge.relay.planning import Planner
from bridge.relay.questions import Questions
from bridge.relay.roles import Roles
from bridge.relay.sorting import Sorting
from bridge.relay.typists import Typists
from bridge.relay.upkeep import keep_up
from bridge.store import Database, open_database
from bridge.web.health import health_routes
from bridge.web.link import LinkPage
from bridge.web.server import serving

log = structlog.get_logger()


async def serve(config: Config, clock: Clock = system_clock) -> None:
    """Run the bridge until cancelled. Work in flight stays in the store, for the next start."""
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(
            open_database(
                config.data_dir,
                url=config.database.get_secret_value() if config.database else None,
                secret_key=config.secret_key.get_secret_value() if config.secret_key else None,
            )
        )
        pool = await stack.enter_async_context(connection_pool())
        bridge = Bridge(config, database, pool, clock)
        await stack.enter_async_context(serving(bridge.routes, config.http.host, config.http.port))
        log.info("started", bot=config.matrix.user_id, listen=config.http.listen)
        await bridge.run()


class Bridge:
    def __init__(
        self, config: Config, database: Database, pool: aiohttp.ClientSession, clock: Clock
    ) -> None:
        self._config, self._database, self._clock = config, database, clock
        notices = Notices(config.language, clock)
        typists = Typists()
        sorting = Sorting(typists, notices, clock)
        faults = Faults(notices, clock)
        doorway = Doorway(config.matrix, pool)
        roles = Roles(config.matrix.user_id, config.may_enrol, notices, clock)
        self._accounts = accounts = Accounts(
            config, database, doorway, roles, sorting, notices, clock
        )
        self._companions = build_companions(config, Hosting(database, notices, faults, clock))
        planner = Planner(self._companions, _limits(config), config.backends_for, typists, notices)

        link_page = LinkPage(config, database, doorway, accounts, notices, clock)
        self.routes = health_routes(accounts.bot) + link_page.routes()

        transcribe = (
            Transcriber(config.transcription).transcribe if config.transcription.base_url else None
        )
        max_edits = config.streaming.max_edits if config.streaming.enabled else 0
        asking = Asking(
            database, planner, Questions(database, transcribe), notices, max_edits, clock
        )
        self._answering = Answering(
            database, accounts, self._companions, planner, asking, notices, clock
        )
        self._digests = DailyDigests(database, accounts.bot, notices, clock)
        self._attendance = Attendance(database, accounts)
        self._herald = Herald(database, accounts.bot, roles, clock)
        services = Services(config, database, doorway, accounts, self._companions, notices)
        self._runner = Runner(services, clock)
        self._lanes = Lanes(self._step, clock)
        database.on_work(self._lanes.wake)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for companion in self._companions.values():
                tasks.create_task(companion.run())
            tasks.create_task(self._accounts.run())
            tasks.create_task(self._lanes.run())
            tasks.create_task(keep_up(self._database, self._config.retention, self._clock))

    async def _step(self, work: Work, woken: asyncio.Event) -> datetime | None:
        match work:
            case Converse(room):
                return await self._answering.step(room, woken)
            case Obey(person):
                return await self._runner.step(person)
            case Notify(person):
                return await self._herald.step(person)
            case Digest(person):
                return await self._digests.step(person)
            case Attend(room):
                await self._attendance.step(room)
                return None


def _limits(config: Config) -> Limits:
    return Limits(
        visitor_per_minute=config.limits.turns_per_visitor_per_minute,
        visitor_per_day=config.limits.turns_per_visitor_per_day,
        owner_per_day=config.limits.turns_per_owner_per_day,
        max_age=config.limits.max_message_age,
        draft_lifetime=config.limits.max_draft_age,
    )
