"""Builds the parts, starts them and stops them."""

import asyncio
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, suppress
from datetime import datetime
from importlib.metadata import version
from itertools import count

import structlog

from bridge.admin.budgets import watch_budgets
from bridge.admin.telling import telling
from bridge.admin.watching import Watch
from bridge.calls.call import Surroundings
from bridge.calls.lines import line_for
from bridge.calls.switchboard import Signals, Switchboard
from bridge.calls.voices import open_voice
from bridge.commands.request import Services
from bridge.commands.worker import CommandWorker
from bridge.companions.catalogue import build_companions
from bridge.companions.openai import Transcriber
from bridge.companions.output import OutputFilter
from bridge.config import Config
from bridge.core.backoff import backoff
from bridge.core.failures import innermost
from bridge.core.ids import UserId
from bridge.core.lanes import (
    CallLane,
    CommandLane,
    ConversationLane,
    DigestLane,
    ErasureLane,
    GrantLane,
    Lane,
    MembershipLane,
    NoticeLane,
    SlowCommandLane,
    SyncRequestLane,
    VerificationLane,
)
from bridge.matrix.homeservers import Homeservers, open_homeservers
from bridge.relay.accounts.admission import Admission, keys_of
from bridge.relay.accounts.building import AccountBuilder
from bridge.relay.accounts.freshness import Freshness
from bridge.relay.accounts.grants import Grants
from bridge.relay.accounts.linking import Links
from bridge.relay.accounts.membership import MembershipWorker
from bridge.relay.accounts.running import Accounts
from bridge.relay.accounts.unlinking import Unlinking
from bridge.relay.clock import watch_clock
from bridge.relay.erasing import erase_more
from bridge.relay.intake.typists import Typists
from bridge.relay.knowledge import Knowledge
from bridge.relay.lanes import Lanes, Step
from bridge.relay.large_files import keep_erasing
from bridge.relay.notices.digest import DigestWorker
from bridge.relay.notices.sender import NoticeWorker
from bridge.relay.turns.ask import Asker
from bridge.relay.turns.gate import Gate
from bridge.relay.turns.host import RelayHost
from bridge.relay.turns.plan import Planner
from bridge.relay.turns.questions import Questions
from bridge.relay.turns.speaking import Speakers
from bridge.relay.turns.worker import ConversationWorker
from bridge.relay.upkeep import prune, sweep
from bridge.store import Database, StoreUnavailable, open_database
from bridge.store.places import location_of, secret_key_of
from bridge.tasks import stop
from bridge.web.health import Health
from bridge.web.link import LinkPage
from bridge.web.server import Routes, serving

log = structlog.get_logger()


async def serve(config: Config) -> None:
    """Run until cancelled. Work in flight stays in the store, for the next start."""
    log.info("starting", version=version("dailiao"))
    routes = Routes(Health(config))
    async with AsyncExitStack() as stack:
        # SQLite comes first, so that a second process hears of the first and not of its port.
        database = None
        if not config.database:
            with suppress(StoreUnavailable):
                database = await stack.enter_async_context(store_of(config))
        await stack.enter_async_context(serving(routes.all(), config.http.host, config.http.port))
        homeservers = await stack.enter_async_context(open_homeservers(config))
        await stack.enter_async_context(telling(config, homeservers.own))
        watch = asyncio.create_task(Watch(config, routes.health).run())
        stack.push_async_callback(stop, watch)
        log.info("started", bot=config.matrix.user_id, listen=config.http.listen)
        for failures in count(1):
            try:
                database = database or await stack.enter_async_context(store_of(config))
                # A replica that has lost its lease knows nothing reliable, and begins afresh.
                async with database.membership(config.matrix.user_id) as member:
                    member.language = config.language
                    await _run(config, member, homeservers, routes)
            except* StoreUnavailable as outages:
                log.warning("waiting for the database", cause=repr(innermost(outages)))
            await asyncio.sleep(backoff(failures, longest=3))


def store_of(config: Config) -> AbstractAsyncContextManager[Database]:
    return open_database(location_of(config), secret_key_of(config))


async def _run(
    config: Config, database: Database, homeservers: Homeservers, routes: Routes
) -> None:
    knowledge, typists, signals = Knowledge(config, database), Typists(), Signals()
    companions = build_companions(config, RelayHost(database, knowledge))
    builder = AccountBuilder(config, database, homeservers, typists, signals.add)
    unlinking = Unlinking(database, homeservers)
    bot, restores = builder.bot()

    def dismiss(owner: UserId) -> None:
        for companion in companions.values():
            companion.dismiss(owner)

    accounts = Accounts(database, bot, builder.linked, unlinking.signed_out, dismiss)
    links, freshness = Links(database, homeservers, accounts), Freshness(database, accounts)
    services = Services(
        config, database, homeservers, bot, links, unlinking, companions, restores, knowledge
    )
    step, switchboard = lane_workers(services, accounts, freshness, typists, signals)
    lanes = Lanes(step, database.clock)
    database.on_work(lanes.wake)
    admission = Admission(config, database, unlinking)
    await admission.review()
    with routes.backed_by(database, accounts, LinkPage(config, database, homeservers, links)):
        async with aclosing(knowledge.notes), asyncio.TaskGroup() as tasks:
            for companion in companions.values():
                tasks.create_task(companion.run())
            tasks.create_task(database.run(lambda: bot.connection.state))
            for part in (accounts, lanes, switchboard, freshness, restores, admission):
                tasks.create_task(part.run())
            tasks.create_task(sweep(database))
            tasks.create_task(keep_erasing(database))
            tasks.create_task(watch_budgets(config, database))
            tasks.create_task(watch_clock(database))
            tasks.create_task(prune(database, config.retention))
            tasks.create_task(routes.health.watch_event_loop())


def lane_workers(
    services: Services, accounts: Accounts, freshness: Freshness, typists: Typists, signals: Signals
) -> tuple[Step, Switchboard]:
    """The table of lanes: which worker takes a step in each. Calls share their rules and turns."""
    config, database, companions = services.config, services.database, services.companions
    speakers: Speakers = {}
    planner, knowledge = Planner(config, companions, typists, speakers), services.knowledge
    gate = Gate(database, planner, freshness)
    around = Surroundings(
        config, database, accounts, freshness, planner, companions, knowledge, speakers, open_voice
    )
    switchboard = Switchboard(around, signals, line_for)
    transcription, streaming = config.transcription, config.streaming
    transcribe = Transcriber(transcription).transcribe if transcription.base_url else None
    asker = Asker(
        gate,
        Questions(database, keys_of(config), knowledge, transcribe),
        OutputFilter(RelayHost(database, knowledge)),
        streaming.max_edits if streaming.enabled else 0,
        speakers,
        config.speech,
    )
    conversations = ConversationWorker(database, accounts, companions, asker, gate)

    async def step(lane: Lane, woken: asyncio.Event) -> datetime | None:
        match lane:
            case ConversationLane():
                return await conversations.step(lane, woken)
            case CallLane(room):
                await switchboard.report_lost(room)
            case MembershipLane(room):
                return await MembershipWorker(database, accounts).step(room)
            case VerificationLane(owner):
                await services.links.verify(owner)
            case _ if not accounts.holds_bot:  # The lanes below run where the bot does.
                pass
            case SyncRequestLane():
                await freshness.listen_for_others()
            case GrantLane(owner):
                return await Grants(config, database, services.links).step(owner)
            case CommandLane(person):
                return await CommandWorker(services).step(person)
            case SlowCommandLane(person):
                return await CommandWorker(services, is_slow=True).step(person)
            case NoticeLane(person):
                return await NoticeWorker(database, accounts.bot).step(person)
            case ErasureLane(person):
                return await erase_more(database, person)
            case DigestLane(person):
                return await DigestWorker(database, accounts.bot).step(person)
        return None

    return step, switchboard
