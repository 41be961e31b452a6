"""What an operator sees: outages, signals, health, metrics and the log."""

import math
import os
import resource
import signal

from tests.e2e.rig import SECRET_KEY, on_both_databases, on_postgresql
from tests.e2e.test_check import dailiao
from tests.e2e.test_encryption import encrypted_chat
from tests.support.postgres import Postgres
from tests.support.proxy import error
from tests.support.waiting import eventually


async def alive_but_not_ready(bridge):
    async def is_so():
        return await bridge.status("/readyz") == 503

    await eventually(is_so)
    assert await bridge.status("/healthz") == 200


async def test_a_database_and_a_homeserver_that_are_down_are_waited_for(rig):
    bridge, proxy = rig.bridge, await rig.proxy()
    proxy.on("/", error(502, "M_UNKNOWN"), times=math.inf)
    with Postgres() as postgres:
        bridge.config |= {"database": postgres.new_database(), "secret_key": SECRET_KEY}
        postgres.stop()
        await bridge.spawn()
        await alive_but_not_ready(bridge)
        postgres.start()
        await eventually(lambda: proxy.cued)
        await alive_but_not_ready(bridge)
        proxy.heal()
        await eventually(bridge.is_ready)
        chat = await rig.chat()

        release = rig.hold_turns()
        await chat.write("one")
        await rig.asked()
        postgres.stop()
        release.set()
        question = await chat.write("two")
        await alive_but_not_ready(bridge)
        postgres.start()
        await chat.reply_to(question)
        assert await bridge.stop() == 0

    assert chat.answers() == rig.questions() == ["one", "two"]


async def test_a_full_disk_loses_nothing(rig, chat):
    """A limit on the size of files stands in for it. It stops the log's writes too."""
    release = rig.hold_turns()
    await chat.write("one")
    await rig.asked()
    process, unlimited = rig.bridge.process.pid, resource.RLIM_INFINITY
    resource.prlimit(process, resource.RLIMIT_FSIZE, (0, unlimited))
    release.set()
    question = await chat.write("two")
    await alive_but_not_ready(rig.bridge)
    assert chat.answers() == []

    resource.prlimit(process, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    await chat.reply_to(question)
    assert chat.answers() == rig.questions() == ["one", "two"]


async def test_a_disk_that_is_full_at_the_start_is_waited_for(rig):
    bridge, unlimited = rig.bridge, resource.RLIM_INFINITY
    await bridge.spawn()
    resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, (8192, unlimited))
    await alive_but_not_ready(bridge)
    assert (await bridge.get("/readyz")).text == "waiting for the database\n"
    resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    await eventually(bridge.is_ready)


@on_both_databases
async def test_sigterm_parks_a_turn_in_flight_for_the_next_start(rig, chat):
    release = rig.hold_turns()
    question = await chat.write("one")
    await rig.asked()
    assert await rig.bridge.stop() == 0
    release.set()
    await rig.bridge.start()
    await chat.reply_to(question)

    assert chat.answers() == rig.questions() == ["one"]


@on_postgresql
async def test_sigterm_does_not_wait_for_a_database_that_hangs(rig, postgres):
    await rig.bridge.start()
    own = "application_name LIKE 'dailiao%' AND datname = current_database()"
    query = f"SELECT pid FROM pg_stat_activity WHERE {own}"
    servers = [int(pid) for pid in postgres.query(rig.bridge.config["database"], query)]
    try:
        for server in servers:
            os.kill(server, signal.SIGSTOP)
        assert await rig.bridge.stop() == 0
    finally:
        for server in servers:
            os.kill(server, signal.SIGCONT)


async def test_a_message_can_be_followed_in_the_log_and_counted_without_a_name(rig, chat):
    release = rig.hold_turns()
    question = await chat.write("one")
    await rig.asked()
    waiting = await rig.bridge.metrics()
    release.set()
    await eventually(lambda: rig.bridge.logged("messages finished", messages=[question]))
    await chat.control.flush()
    done = await rig.bridge.metrics()

    depth = 'dailiao_queue_depth{queue="inbox"}'
    assert (waiting[depth], done[depth]) == (1, 0)
    assert waiting['dailiao_queue_age_seconds{queue="inbox"}'] > 0
    assert done['dailiao_messages_total{decision="answered"}'] == 1
    assert done['dailiao_turns_total{outcome="answered"}'] == 1
    assert done["dailiao_reply_latency_seconds_count"] == done["dailiao_ready"] == 1
    assert all(name.startswith("dailiao_") and "localhost" not in name for name in done)
    assert rig.bridge.logged("message received", message=question)
    for step in ("turn started", "reply sent"):
        assert rig.bridge.logged(step, messages=[question])


async def test_a_restored_backup_carries_on_an_encrypted_conversation(rig, tmp_path):
    """Both sides share new room keys after the backup, which winds its Olm session back."""
    chat, backup = await encrypted_chat(rig), tmp_path / "backup.db"
    await chat.ask("one")
    await dailiao(rig, "backup", backup)
    await rig.bridge.stop()
    await rig.bridge.start()
    await chat.visitor.rotate_key(chat.room)
    await chat.ask("two")
    await rig.bridge.stop()

    for file in (tmp_path / "data").glob("dailiao.db*"):
        file.unlink()
    await dailiao(rig, "copy-database", "--from", backup)
    await rig.bridge.start()
    await chat.control.hears("restored from a backup")
    await chat.control.command("!on", "Answering is on")
    await chat.ask("three")

    assert chat.answers() == rig.questions() == ["one", "two", "three"]
