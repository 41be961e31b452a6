"""`dailiao check`, but for what takes a homeserver: tests/e2e/test_check.py has that."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import LargeBinary, type_coerce, update

from bridge.demo.pouchy import Simulator
from bridge.operating.check import check, findings
from bridge.operating.check.findings import Verdict
from bridge.store.places import location_of
from bridge.store.tables import inbox
from tests.cli.rig import dailiao
from tests.support import providers
from tests.support.neko import NekoSimulator
from tests.support.openai import OpenAiSimulator


def database_line(status=1):
    said = dailiao("check", status=status)
    assert "canary" not in said
    return " ".join(said.splitlines()[1].split())


async def findings_at(rig):
    found = {}
    await check(rig.config, found.__setitem__)
    return found


def test_before_the_first_run_each_part_has_a_line_and_nothing_is_created(rig):
    rig.configure(secret_key=None)
    lines = dailiao("check", status=1).splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["ok", "config"],
        ["ok", "database"],
        ["FAILED", "homeserver"],
        ["-", "login"],
        ["-", "cross-signing"],
        ["-", "appservice"],
        ["FAILED", "backend"],
    ]
    assert "(no connection). Check that it runs" in lines[2]
    assert list(rig.directory.iterdir()) == [rig.file]


def test_a_mistake_in_the_config_exits_2(rig):
    rig.configure(langauge="en")
    assert "Did you mean language?" in dailiao("check", status=2)


def test_a_store_is_read_and_left_as_it_was(filled):
    before = filled.files()
    assert database_line().startswith("ok database The secret key opens")
    assert filled.files() == before
    filled.configure(secret_key="x" * 32)
    assert database_line().startswith("FAILED database This secret_key is not the one")
    filled.configure(secret_key=None)
    assert "secret_key is missing" in database_line()


def test_a_damaged_value_is_counted_and_a_restore_is_advised(filled):
    async def damage(database):
        garbled = update(inbox).values(text=type_coerce(b"\1garbled", LargeBinary))
        async with database.engine.begin() as connection:
            await connection.execute(garbled.where(inbox.c.number == 7))

    filled.in_store(damage)
    line = database_line()
    assert line.startswith("FAILED database The store has damaged values (message: 1)")
    assert "restore a backup" in line


@pytest.mark.parametrize("name", ["inbox", "turns_by_owner_started_at"])
def test_a_zeroed_page_is_found_and_a_restore_is_advised(rig, name):
    file = location_of(rig.fill().config).file
    with closing(sqlite3.connect(file)) as store:
        query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = store.execute(query, [name]).fetchone()
    with file.open("r+b") as pages:
        pages.seek((page - 1) * size)
        pages.write(bytes(size))
    line = database_line()
    assert line.startswith("FAILED database")
    assert "restore a backup" in line


def test_a_sqlite_that_is_too_old_is_named(rig, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "needs 3.35 or later" in database_line()


def test_each_fault_of_postgresql_has_its_mend(rig, postgres):
    url = postgres.new_database()
    postgres.query(url, "CREATE ROLE guest LOGIN")
    for address, words in {
        url: "ok database No store was found in PostgreSQL",
        postgres.url("absent"): '"absent" does not exist',
        url.replace("dailiao@", "guest@"): "may not create tables",
        url.replace("dailiao@", "dailiao:canary/x@"): "percent-encoded",
        rig.nowhere.replace("http://", "postgresql://u:canary@"): "that it runs",
    }.items():
        rig.configure(database=address)
        assert words in database_line()
    assert postgres.query(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_a_data_dir_that_cannot_be_made_fails(rig):
    rig.configure(data_dir="config.yaml/data")
    assert "config.yaml is not a directory" in database_line()


async def test_servers_that_never_answer_are_given_up(rig, monkeypatch):
    monkeypatch.setattr(findings, "DEADLINE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        rig.configure(
            matrix=rig.keys["matrix"] | {"homeserver": f"http://{address}"},
            backends={"pouchy": {"base_url": f"http://{address}"}},
            database=f"postgresql://u@{address}/d",
        )
        found = await findings_at(rig)
    for subject in ("database", "homeserver", "backend pouchy"):
        assert found[subject].text.startswith("No answer within 0.2 s")


async def test_each_backend_is_tried_in_its_own_way(rig):
    async with Simulator() as pouchy, OpenAiSimulator() as openai, NekoSimulator() as neko:
        openai.keys, openai.models = {"good"}, ["m"]
        model = {"type": "openai", "base_url": openai.url, "model": "m", "api_key": "good"}
        cat = {"type": "neko", "base_url": neko.url, "template": neko.template}
        cases = {
            "pouchy": ({"base_url": pouchy.url}, Verdict.OK, "answers"),
            "astray": ({"type": "pouchy", "base_url": openai.url}, Verdict.FAILED, "base_url"),
            "model": (model, Verdict.OK, "with m"),
            "keyless": (model | {"api_key": None}, Verdict.NOTE, "each owner brings"),
            "bad-key": (model | {"api_key": "canary"}, Verdict.FAILED, "check api_key"),
            "no-model": (model | {"model": "absent"}, Verdict.FAILED, "check model"),
            "neko": (cat, Verdict.OK, "answers"),
            "no-cat": (cat | {"template": "absent"}, Verdict.FAILED, "create it there"),
        }
        rig.configure(
            backends={name: keys for name, (keys, _, _) in cases.items()},
            access={"owners": ["@ann:hs"]},
            transcription={"base_url": openai.url, "api_key": "good"},
        )
        found = await findings_at(rig)

    for name, (_, verdict, words) in cases.items():
        finding = found[f"backend {name}"]
        assert (finding.verdict, words in finding.text) == (verdict, True), finding
    assert found["transcription"].verdict is Verdict.OK
    assert (pouchy.ledger, openai.ledger, neko.ledger) == ([], [], [])
    assert "canary" not in repr(found)


@pytest.mark.parametrize(
    ("traits", "verdict", "words"),
    [
        ({}, Verdict.OK, "Streaming works. Tools work. Pictures work."),
        ({"quirk": providers.RULES["openai: no streaming"]}, Verdict.NOTE, "does not stream"),
        ({"quirk": providers.RULES["gemma: no system role"]}, Verdict.OK, "no system role"),
        ({"has_tools": False}, Verdict.NOTE, "Tools are declined (m does not support tools)"),
        ({"has_vision": False}, Verdict.NOTE, "Pictures are declined (image input"),
        ({"quirk": lambda _: "Hello."}, Verdict.NOTE, "Tools do not work"),
        ({"quirk": lambda _: "Hello."}, Verdict.NOTE, "Pictures do not work"),
        ({"quirk": lambda _: " "}, Verdict.FAILED, "an empty reply"),
        ({"quirk": providers.NO_CREDIT["anthropic"]}, Verdict.FAILED, "says: Your credit balance"),
        ({"quirk": providers.refusing(400, "No top_z here")}, Verdict.FAILED, "No top_z here"),
    ],
)
async def test_a_model_is_asked_as_a_turn_would_ask(rig, traits, verdict, words):
    async with OpenAiSimulator() as server:
        vars(server).update(traits)
        rig.configure(backends={"m": {"type": "openai", "base_url": server.url, "model": "m"}})
        finding = (await findings_at(rig))["backend m"]
    assert (finding.verdict, words in finding.text) == (verdict, True), finding


def test_a_store_that_is_not_there_is_named_with_its_whole_path(rig):
    rig.configure(data_dir="data")
    assert f"No store was found in {rig.directory / 'data'}" in database_line()


def test_a_reader_that_has_had_enough_ends_it_quietly(rig):
    command = [sys.executable, "-m", "bridge", "check"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as checking:
        checking.stdout.readline()
        checking.stdout.close()
        assert checking.stderr.read() == b""
