"""llama.cpp and Ollama, each serving `MODEL_FILE` on loopback and calling nobody.

Each has one slot, so that all visitors pass through the same cache.
"""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import httpx

from tests.support.process import free_port
from tests.support.waiting import eventually

MODEL = "smol"
CONTEXT = 2048
THREADS = 2
HERE = Path(__file__).parent


@contextlib.asynccontextmanager
async def llama(directory):
    port = free_port()
    command = [
        *("llama-server", "--model", os.environ["MODEL_FILE"], "--alias", MODEL, "--offline"),
        *("--jinja", "--chat-template-file", HERE / "template.jinja"),
        *("--host", "127.0.0.1", "--port", port, "--parallel", 1),
        *("--ctx-size", CONTEXT, "--threads", THREADS),
    ]
    async with serving(command, {}, port, directory) as url:
        yield url


@contextlib.asynccontextmanager
async def ollama(directory):
    port = free_port()
    settings = {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(directory / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NUM_PARALLEL": "1",
    }
    modelfile = directory / "Modelfile"
    modelfile.write_text(
        f'FROM "{os.environ["MODEL_FILE"]}"\n'
        f'TEMPLATE """{(HERE / "template.gotmpl").read_text()}"""\n'
        f"PARAMETER num_ctx {CONTEXT}\n"
        f"PARAMETER num_thread {THREADS}\n"
    )
    async with serving(["ollama", "serve"], settings, port, directory) as url:
        with started(["ollama", "create", MODEL, "-f", modelfile], settings, directory) as importer:
            assert importer.wait() == 0, log_of(directory)
        yield url


@contextlib.asynccontextmanager
async def serving(command, settings, port, directory):
    url = f"http://127.0.0.1:{port}/v1"

    async def is_ready():
        assert process.poll() is None, log_of(directory)
        with contextlib.suppress(httpx.TransportError):
            async with httpx.AsyncClient(trust_env=False) as http:
                return (await http.get(f"{url}/models")).is_success

    with started(command, settings, directory) as process:
        await eventually(is_ready)
        yield url


@contextlib.contextmanager
def started(command, settings, directory):
    """With a home of its own, so that it neither reads nor changes the developer's settings."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(directory), **settings}
    with (
        (directory / "server.log").open("ab") as log,
        subprocess.Popen(
            [*map(str, command)], env=environment, stdout=log, stderr=log, process_group=0
        ) as process,
    ):
        try:
            yield process
        finally:
            if process.poll() is None:  # The whole group, since Ollama runs a model in a child.
                os.killpg(process.pid, signal.SIGKILL)


def log_of(directory):
    return (directory / "server.log").read_text()
