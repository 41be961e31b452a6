"""A store that has come back from a backup obeys nothing again, and answers nothing old."""

import shutil

import pytest

from tests.e2e.rig import APPSERVICE_TOKEN, on_both_databases, on_postgresql
from tests.e2e.test_check import dailiao
from tests.support.waiting import eventually

RESTORED = "restored from a backup"


class Backups:
    """Made with `dailiao backup`, or behind the bridge's back, as a snapshot of a volume is."""

    def __init__(self, rig, way):
        self._rig, self._way = rig, way
        self._data = rig.bridge.directory / "data"
        self._backup = rig.bridge.directory / "backup"

    async def make(self):
        if self._way == "backup":
            await dailiao(self._rig, "backup", self._backup)
        else:
            await self._rig.bridge.stop()
            shutil.copytree(self._data, self._backup)
            await self._rig.bridge.start()

    async def restore(self):
        await self._rig.bridge.kill()
        shutil.move(self._data, self._data.with_name("lost"))
        if self._way == "backup":
            await dailiao(self._rig, "copy-database", "--from", self._backup)
        else:
            shutil.copytree(self._backup, self._data)
        await self._rig.bridge.start()


@pytest.fixture(params=["backup", "snapshot"])
def backups(rig, request):
    rig.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
    return Backups(rig, request.param)


async def devices_of(person):
    listed = (await person.call("GET", "/devices"))["devices"]
    return [each["device_id"] for each in listed if each["device_id"].startswith("DAILIAO")]


async def test_a_rejected_draft_is_not_sent_after_a_restore(rig, backups):
    chat = await rig.chat()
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
    assert rig.questions() == ["one", "two", "three"]
    assert len(control.notices(RESTORED)) == len(control.notices("Mode: draft")) == 1


async def test_a_number_from_before_a_restore_names_no_other_card(rig, backups):
    bob = await rig.chat()
    control = bob.control
    eve = await rig.chat(control, await rig.person("Eve"))
    await control.command("!mode draft", "Mode: draft")
    await backups.make()
    await bob.write("one")
    await control.hears("Draft 1:")
    await backups.restore()
    await control.hears(RESTORED)
    await control.command("!on", "Answering is on")
    await eve.write("two")
    await control.hears("You said: two")

    assert "No such draft" in await control.command("!send 1", "draft")


async def test_an_old_logout_erases_nobody(rig, backups):
    await rig.bridge.start()
    control = await rig.enrol(await rig.person("Alice"))
    await backups.make()
    await control.command("!logout", "I have erased")
    await control.command(f"!login {control.token}", "is connected")
    await backups.restore()

    assert "!logout" in await control.hears(RESTORED)
    await control.command("!on", "Answering is on")
    assert len(control.notices("I have erased")) == 1


async def test_someone_who_was_removed_is_not_signed_in_again(rig, backups):
    await rig.bridge.start()
    control = await rig.enrol(await rig.person("Alice"))
    chat = await rig.direct_chat(control, await rig.person("Bob"))
    await backups.make()
    await control.command("!link", "Linked.")
    await dailiao(rig, "owners", "remove", control.person.id, "--yes")
    await backups.restore()
    await control.hears(RESTORED)
    await chat.write("one")
    await control.command("!status", "Not linked")

    assert await devices_of(control.person) == rig.questions() == []


async def test_a_device_that_was_linked_after_the_backup_is_named(rig, backups):
    await rig.bridge.start()
    control = await rig.enrol(await rig.person("Alice"))
    await backups.make()
    await control.command("!link", "Linked.")
    await backups.restore()

    (device,) = await devices_of(control.person)
    assert device in await control.hears(RESTORED)
    await control.command("!link", "Linked.")
    assert device in await control.command("!unlink", "Unlinked")
    assert await devices_of(control.person) == [device]


async def test_someone_who_enrolled_after_the_backup_is_told_too(rig, backups):
    await rig.bridge.start()
    await backups.make()
    control = await rig.enrol(await rig.person("Alice"))
    await control.command("!off", "Answering is off")
    await backups.restore()

    assert "!off" in await control.hears(RESTORED)
    await control.command("!status", "not connected a companion")


async def test_a_backup_counts_as_restored_though_nothing_has_happened_since(rig, chat):
    backups = Backups(rig, "backup")
    await rig.bridge.stop()
    await backups.make()
    await backups.restore()

    assert await chat.control.hears(RESTORED)


@on_both_databases
async def test_a_kill_and_an_erasure_are_no_restore(rig, chat):
    other = await rig.enrol(await rig.person("Ann"))
    for number in range(3):
        await chat.ask(str(number))
        await other.command("!logout", "I have erased")
        await other.person.say(other.room, f"!login {other.token}")
        await rig.bridge.kill()
        await rig.bridge.start()
    await dailiao(rig, "owners", "remove", chat.owner.id, "--yes")
    await rig.bridge.kill()
    await rig.bridge.start()
    await other.flush()

    assert not other.notices(RESTORED)


@on_postgresql
async def test_a_failover_is_no_restore(rig, chat):
    replica = await rig.replica()
    await chat.ask("one")
    await rig.bridge.stop()
    await eventually(lambda: replica.logged("connection changed", state="syncing"))
    await chat.ask("two")

    assert not chat.control.notices(RESTORED)
