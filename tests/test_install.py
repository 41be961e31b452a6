"""dailiao as an operator gets it: installed, and run far from the checkout."""

import asyncio
import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from bridge.store.tables import metadata
from tests.support.process import BridgeProcess
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[1]
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
WHERE = "import bridge.store.schema as s; print(s.__file__); print(s.MIGRATIONS)"


def run(*command, cwd=None, status=0):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def wheel(source):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    [built] = (source / "dist").iterdir()
    return built


def git_url(source):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", *author, "commit", "--no-gpg-sign", "--message", "All", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def installed(request, tmp_path, monkeypatch):
    """Only dailiao itself is installed afresh; its dependencies are the ones already here."""
    source, target = tmp_path / "source", tmp_path / "installed"
    for directory in ("bridge", "migrations"):
        shutil.copytree(ROOT / directory, source / directory)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, source)
    run(*PIP, "install", "--no-deps", "--no-compile", "--target", target, request.param(source))
    shutil.rmtree(source)
    monkeypatch.setenv("PYTHONPATH", str(target))
    monkeypatch.chdir(tmp_path)
    return target


@pytest.fixture
def absent_homeserver():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


async def test_an_installed_dailiao_migrates_a_fresh_store(installed, absent_homeserver, tmp_path):
    places = (await asyncio.to_thread(run, sys.executable, "-c", WHERE)).stdout.splitlines()
    assert [Path(place).is_relative_to(installed) for place in places] == [True, True]

    matrix = {"homeserver": absent_homeserver, "user_id": "@bot:localhost", "password": "secret"}
    backends = {"pouchy": {"base_url": absent_homeserver}}
    bridge = BridgeProcess(tmp_path, {"matrix": matrix, "backends": backends})
    bridge.command = [installed / "bin/dailiao"]
    await bridge.spawn()
    try:
        await eventually(lambda: bridge.process.returncode or bridge.logged("sync failed"))
        assert bridge.process.returncode is None, bridge.log_file.read_text()
        assert await bridge.stop() == 0
    finally:
        await bridge.kill()

    assert json.loads(bridge.log_file.read_text().partition("\n")[0])["version"] == VERSION
    said = await asyncio.to_thread(run, *bridge.command, "--version")
    assert said.stdout == f"dailiao {VERSION}\n"
    with closing(sqlite3.connect(tmp_path / "data/dailiao.db")) as store:
        tables = {name for (name,) in store.execute("SELECT name FROM sqlite_master")}
    assert tables >= {"alembic_version", *metadata.tables}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("matrix:\n  user_id: @bot:localhost\n", "quotes"), (None, "config.yaml")],
    ids=["unquoted id", "no file"],
)
def test_a_bad_config_exits_2_without_a_traceback(tmp_path, text, complaint):
    file = tmp_path / "config.yaml"
    if text:
        file.write_text(text)
    said = run(sys.executable, "-m", "bridge", "run", "--config", file, cwd=ROOT, status=2).stderr
    assert complaint in said
    assert "Traceback" not in said
