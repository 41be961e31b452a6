"""The bridge as an operator runs it: a process with a config file."""

import asyncio
import json
import sys

import httpx
import yaml

from bridge.demo.ports import ReservedPort
from tests.support.forking import start_process
from tests.support.waiting import PATIENCE, eventually

_reserved = []


def free_port():
    """A port that stays reserved until this process ends."""
    _reserved.append(port := ReservedPort())
    return port.number


class BridgeProcess:
    def __init__(self, directory, config):
        self.directory = directory
        self._port = ReservedPort()
        self.url = f"http://127.0.0.1:{self._port.number}"
        self.config = {
            "data_dir": str(directory / "data"),
            "http": {"listen": self.url.removeprefix("http://")},
            "log": {"level": "debug"},
            **config,
        }
        self.command = [sys.executable, "-m", "bridge"]
        self.log_file = directory / "bridge.log"
        self.process = None

    async def spawn(self):
        file = self.directory / "config.yaml"
        file.write_text(yaml.safe_dump(self.config, sort_keys=False))
        self.process = await start_process([*self.command, "run", "--config", file], self.log_file)

    async def start(self):
        await self.spawn()
        await eventually(self.is_ready)

    async def is_ready(self):
        return await self.status("/readyz") == 200

    async def status(self, path):
        """None while it does not listen."""
        try:
            return (await self.get(path)).status_code
        except httpx.TransportError:
            return None

    async def get(self, path):
        assert self.process.returncode is None, self.log_file.read_text()
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=PATIENCE) as http:
            return await http.get(self.url + path)

    async def metrics(self):
        """Each sample, by its name and labels as they are written."""
        lines = (await self.get("/metrics")).text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    async def kill(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()

    async def stop(self):
        self.process.terminate()
        return await self.exit_status()

    async def exit_status(self):
        return await asyncio.wait_for(self.process.wait(), PATIENCE)

    def logged(self, event, **fields):
        lines = self.log_file.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [each for each in entries if each.items() >= {"event": event, **fields}.items()]
