"""A store that has come back from a backup obeys nothing again, and answers nothing old."""

import shutil

import pytest

from tests.e2e.test_check import dailiao
from tests.support.stage import APPSERVICE_TOKEN, on_both_databases, on_postgresql
from tests.support.waiting import eventually

RESTORED = "restored from a backup"


class Backups:
    """Made with `dailiao backup`, or behind the bridge's back, as a snapshot of a volume is."""

    def __init__(self, stage, way):
        self._stage, self._way = stage, way
        self._data = stage.bridge.directory / "data"
        self._backup = stage.bridge.directory / "backup"

    async def make(self):
        if self._way == "backup":
            await dailiao(self._stage, "backup", self._backup)
        else:
            await self._stage.bridge.stop()
            shutil.copytree(self._data, self._backup)
            await self._stage.bridge.start()

    async def restore(self):
        await self._stage.bridge.kill()
        shutil.move(self._data, self._data.with_name("lost"))
        if self._way == "backup":
            await dailiao(self._stage, "copy-database", "--from", self._backup)
        else:
            shutil.copytree(self._backup, self._data)
        await self._stage.bridge.start()


@pytest.fixture(params=["backup", "snapshot"])
def backups(stage, request):
    stage.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
    return Backups(stage, request.param)


async def devices_of(person):
    listed = (await person.call("GET", "/devices"))["devices"]
    return [each["device_id"] for each in listed if each["device_id"].startswith("DAILIAO")]


async def test_a_rejected_draft_is_not_sent_after_a_restore(stage, backups):
    chat = await stage.chat()
    control = chat.control
    await backups.make()
    await chat.ask("one")
    await control.command("!mode draft", "Mode: draft")
    await chat.write("two")
    await control.hears("Draft 1")
    await control.command("!drop", "Dropped")
    await control.command("!mode auto", "Mode: auto")
    await backups.restore()

    notice = await control.hears(RESTORED)
    await control.command("!status", "Answering is off")
    await control.command("!on", "Answering is on")
    await chat.ask("three")
    assert "• !mode draft\n• !drop\n• !mode auto" in notice
    assert chat.answers() == ["one", "three"]
    assert stage.questions() == ["one", "two", "three"]
    assert len(control.notices(RESTORED)) == len(control.notices("Mode: draft")) == 1


async def test_an_old_logout_erases_nobody(stage, backups):
    await stage.bridge.start()
    control = await stage.enrol(await stage.person("Alice"))
    await backups.make()
    await control.command("!logout", "I have erased")
    await control.command(f"!login {control.token}", "is connected")
    await backups.restore()

    assert "!logout" in await control.hears(RESTORED)
    await control.command("!on", "Answering is on")
    assert len(control.notices("I have erased")) == 1


async def test_someone_who_was_removed_is_not_signed_in_again(stage, backups):
    await stage.bridge.start()
    control = await stage.enrol(await stage.person("Alice"))
    chat = await stage.direct_chat(control, await stage.person("Bob"))
    await backups.make()
    await control.command("!link", "Linked.")
    await dailiao(stage, "owners", "remove", control.person.id, "--yes")
    await backups.restore()
    await control.hears(RESTORED)
    await chat.write("one")
    await control.command("!status", "Not linked")

    assert await devices_of(control.person) == stage.questions() == []


async def test_a_device_that_was_linked_after_the_backup_is_named(stage, backups):
    await stage.bridge.start()
    control = await stage.enrol(await stage.person("Alice"))
    await backups.make()
    await control.command("!link", "Linked.")
    await backups.restore()

    (device,) = await devices_of(control.person)
    assert device in await control.hears(RESTORED)
    await control.command("!link", "Linked.")
    assert device in await control.command("!unlink", "Unlinked")
    assert await devices_of(control.person) == [device]


async def test_someone_who_enrolled_after_the_backup_is_told_too(stage, backups):
    await stage.bridge.start()
    await backups.make()
    control = await stage.enrol(await stage.person("Alice"))
    await control.command("!off", "Answering is off")
    await backups.restore()

    assert "!off" in await control.hears(RESTORED)
    await control.command("!status", "not connected a companion")


async def test_a_backup_counts_as_restored_though_nothing_has_happened_since(stage, chat):
    backups = Backups(stage, "backup")
    await stage.bridge.stop()
    await backups.make()
    await backups.restore()

    assert await chat.control.hears(RESTORED)


@on_both_databases
async def test_a_kill_and_an_erasure_are_no_restore(stage, chat):
    other = await stage.enrol(await stage.person("Ann"))
    for number in range(3):
        await chat.ask(str(number))
        await other.command("!logout", "I have erased")
        await other.person.say(other.room, f"!login {other.token}")
        await stage.bridge.kill()
        await stage.bridge.start()
    await dailiao(stage, "owners", "remove", chat.owner.id, "--yes")
    await stage.bridge.kill()
    await stage.bridge.start()
    await other.flush()

    assert not other.notices(RESTORED)


@on_postgresql
async def test_a_failover_is_no_restore(stage, chat):
    replica = await stage.replica()
    await chat.ask("one")
    await stage.bridge.stop()
    await eventually(lambda: replica.logged("connection changed", state="syncing"))
    await chat.ask("two")

    assert not chat.control.notices(RESTORED)
