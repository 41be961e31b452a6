"""`dailiao check`: trying all that the bridge depends on, and changing none of it."""

import asyncio
from collections.abc import Callable

from bridge.companions.catalogue import standalone_companions
from bridge.config import Config
from bridge.matrix.homeservers import open_homeservers
from bridge.operating.check import findings
from bridge.operating.check.admin_room import try_admin_room
from bridge.operating.check.backends import (
    try_backend,
    try_embeddings,
    try_speech,
    try_transcription,
)
from bridge.operating.check.calls import may_take_calls, try_calls
from bridge.operating.check.database import StoredBot, try_database, try_integrity
from bridge.operating.check.findings import Finding, Verdict
from bridge.operating.check.homeserver import MatrixTrial, try_listed_server


async def check(config: Config, report: Callable[[str, Finding], None]) -> None:
    """Reports in a fixed order. The backends are tried meanwhile, so their waits do not add up."""
    async with (
        standalone_companions(config) as companions,
        open_homeservers(config) as homeservers,
        asyncio.TaskGroup() as tasks,
    ):
        later = {
            f"backend {name}": tasks.create_task(
                try_backend(backend, companions[name], config.matrix.user_id)
            )
            for name, backend in config.backends.items()
        }
        for name, login in homeservers.listed.items():
            if not login.server.is_own:
                later[f"server {name}"] = tasks.create_task(try_listed_server(login))
        if config.transcription.base_url:
            later["transcription"] = tasks.create_task(try_transcription(config.transcription))
        if config.speech.base_url:
            later["speech"] = tasks.create_task(try_speech(config.speech))
        if may_take_calls(config):
            later["calls"] = tasks.create_task(try_calls(config))
        if config.embeddings.base_url:
            later["embeddings"] = tasks.create_task(try_embeddings(config.embeddings))
        if config.admin.user_id:
            later["admin room"] = tasks.create_task(try_admin_room(config.admin, homeservers.own))
        bot, mend = StoredBot(), "Check that it runs, and that nothing has it locked."
        database = await findings.within(findings.DEADLINE, try_database(config, bot), mend)
        if database.verdict is not Verdict.FAILED:
            database = await try_integrity(config) or database
        report("database", database)
        async for subject, finding in MatrixTrial(config, homeservers.own, bot).run():
            report(subject, finding)
        for subject, task in later.items():
            report(subject, await task)
