import asyncio
import os

import httpx
import pytest

from tests.e2e.conftest import homeserver, rig
from tests.support.process import free_port
from tests.support.waiting import eventually

__all__ = ["homeserver", "rig"]


class LlamaServer:
    def __init__(self, process, port, log_file):
        self.process = process
        self.url = f"http://127.0.0.1:{port}/v1"
        self.log_file = log_file

    async def is_ready(self):
        assert self.process.returncode is None, self.log_file.read_text()
        try:
            async with httpx.AsyncClient(trust_env=False) as http:
                return (await http.get(f"{self.url}/health")).is_success
        except httpx.TransportError:
            return False


@pytest.fixture
async def llama(tmp_path):
    """With one slot, so that both visitors pass through the same cache."""
    port, log_file = free_port(), tmp_path / "llama.log"
    with log_file.open("wb") as log:
        process = await asyncio.create_subprocess_exec(
            *("llama-server", "--model", os.environ["MODEL_FILE"], "--jinja"),
            *("--host", "127.0.0.1", "--port", str(port), "--parallel", "1", "--threads", "1"),
            *("--ctx-size", "2048", "--temp", "0", "--repeat-penalty", "1.1"),
            stdout=log,
            stderr=log,
        )
    try:
        server = LlamaServer(process, port, log_file)
        await eventually(server.is_ready)
        yield server
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
