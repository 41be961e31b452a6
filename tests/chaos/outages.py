"""The faults that stop a process. Each calls `note` as it strikes, and waits until all runs."""

import asyncio
import shutil
import signal
import time
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

import yaml

from tests.chaos.evidence import Restore
from tests.chaos.guard import descendants, send
from tests.chaos.rig import until
from tests.support.forking import FORKED_PYTHON, start_process

_LONGEST_AIM = 5
_AGE_OF_BACKUP = 5
"""In pauses."""


class Outages:
    def __init__(self, rig):
        self._rig, self._bridge, self._postgres = rig, rig.bridge, rig.servers.postgres
        self._locks = defaultdict(asyncio.Lock)

    async def kill_bridge(self, note, _pause):
        async with self._aimed_at(self._bridge):
            await self._bridge.is_ready()  # It raises if the bridge has died by itself.
            note()
            await self._bridge.kill()
            await self._bridge.spawn()
            await until(self._bridge.is_ready)

    async def freeze_bridge(self, note, pause):
        async with self._aimed_at(self._bridge):
            await _freeze(self._bridge.process.pid, note, pause)

    async def restart_synapse(self, homeserver, note, _pause):
        async with self._aimed_at(homeserver), self._rig.people_waiting():
            note()
            await asyncio.to_thread(homeserver.stop)
            await asyncio.to_thread(homeserver.start)

    async def freeze_synapse(self, homeserver, note, pause):
        async with self._aimed_at(homeserver):
            await _freeze(getattr(homeserver, "synapse", homeserver).pid, note, pause)

    async def restart_postgres(self, note, pause):
        async with self._aimed_at(self._postgres):
            note()
            await asyncio.to_thread(self._postgres.stop)
            await asyncio.sleep(pause)
            await asyncio.to_thread(self._postgres.start)

    async def freeze_postgres(self, note, pause):
        async with self._aimed_at(self._postgres):
            await _freeze(self._postgres.process.pid, note, pause)

    async def restore(self, note, pause):
        """As the operator's guide has it, from a backup that was made beside the running bridge."""
        rig, bridge, owners = self._rig, self._bridge, self._rig.owners.values()
        backup = bridge.directory / f"backup-{len(rig.restores)}.db"
        async with self._locks[bridge], self._locks[self._postgres]:
            backed_up = time.time()
            await self._operate("backup", backup)
        await asyncio.sleep(_AGE_OF_BACKUP * pause)
        async with self._aimed_at(bridge), self._locks[self._postgres]:
            before = {owner: owner.recoveries for owner in owners}
            note()
            assert await bridge.stop() == 0, f"see {bridge.log_file}"
            rig.restores.append(Restore(backed_up, time.time()))
            await asyncio.to_thread(self._set_store_aside, backup.with_suffix(".replaced"))
            await self._operate("copy-database", "--from", backup)
            await bridge.spawn()
            await until(bridge.is_ready)

        async def have_all_heard():
            return all(owner.recoveries > before[owner] for owner in owners)

        await until(have_all_heard)

    def _set_store_aside(self, old):
        config, directory = self._bridge.config, self._bridge.directory
        if self._postgres:
            config["database"] = self._postgres.new_database()
            (directory / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        else:
            old.mkdir()
            for file in directory.glob("data/dailiao.db*"):
                shutil.move(file, old)

    async def _operate(self, *arguments):
        config, log = (self._bridge.directory / name for name in ("config.yaml", "operator.log"))
        command = [FORKED_PYTHON, "-m", "bridge", *arguments, "--config", config]
        assert await (await start_process(command, log)).wait() == 0, log.read_text()

    @asynccontextmanager
    async def _aimed_at(self, target):
        """Have it alone, and wait for a turn to begin: to stop what stands idle proves little."""
        async with self._locks[target]:
            billed = len(bills := self._rig.script.bills)

            async def is_due():
                return len(bills) > billed

            with suppress(TimeoutError):
                await asyncio.wait_for(until(is_due), _LONGEST_AIM)
            yield


async def _freeze(process, note, seconds):
    """With its children, each of which serves a connection of PostgreSQL's."""
    frozen = [process]
    try:
        send(signal.SIGSTOP, frozen)
        frozen += descendants(process)
        send(signal.SIGSTOP, frozen)
        note()
        await asyncio.sleep(seconds)
    finally:
        send(signal.SIGCONT, frozen)
