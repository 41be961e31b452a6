"""What the admin room is to hear. tests/e2e/test_admin_room.py has the room itself."""

import shutil
import time
from types import SimpleNamespace

import pytest
from nio import Api

from bridge import troubles
from bridge.admin.watching import LOW_DISK_BYTES, PATIENCE_SECONDS, Watch
from bridge.companions.errors import CompanionError
from bridge.companions.openai import Transcriber
from bridge.config import Config
from bridge.config.models import Admin, Transcription
from bridge.core.media import File
from bridge.matrix.admin_room import AdminRoom
from tests.relay.rig import MATRIX
from tests.support.openai import OpenAiSimulator


@pytest.fixture(autouse=True)
def untold(monkeypatch):
    monkeypatch.setattr(troubles, "UNTOLD", {})


def told():
    return [each.phrase.plain() for each in troubles.UNTOLD.values()]


def test_a_short_outage_is_borne_and_a_long_one_is_told():
    health = SimpleNamespace(state="retrying")
    watch, now = Watch(Config(matrix=MATRIX, database="postgresql://db"), health), time.monotonic()
    for state in ("retrying", "syncing", "retrying"):
        health.state = state
        watch.look(now := now + PATIENCE_SECONDS - 1)
    assert told() == []
    watch.look(now + 2)
    assert told() == [
        "🚨 The bridge has not been ready for two minutes: retrying. Its log says why."
    ]


@pytest.mark.parametrize(("free", "count"), [(LOW_DISK_BYTES, 0), (LOW_DISK_BYTES - 1, 1)])
def test_a_disk_is_told_of_before_it_is_full(tmp_path, monkeypatch, free, count):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    Watch(Config(matrix=MATRIX, data_dir=tmp_path), SimpleNamespace(state="syncing")).look(0)
    assert ["has 199 MB left" in each for each in told()] == [True] * count


async def test_a_key_that_the_transcription_server_refuses_is_told_and_not_shown():
    async with OpenAiSimulator() as server:
        server.keys = {"another"}
        transcriber = Transcriber(Transcription(base_url=server.url, api_key="canary"))
        with pytest.raises(CompanionError):
            await transcriber.transcribe(File("voice.ogg", "audio/ogg", b"OggS"))
    [trouble] = told()
    assert ("`transcription` needs you" in trouble, "canary" in trouble) == (True, False)


class SlowToMakeRooms:
    """The admin account's client. A rival replica records its room while this one's is made."""

    user_id, access_token = "@alerts:hs", "token"

    def __init__(self):
        self.record, self.joined = {}, set()

    async def account_data(self, _kind):
        return self.record

    async def set_account_data(self, _kind, content):
        self.record = content

    async def call(self, request, *arguments, **_):
        if request is Api.room_create:
            self.record = {"room": "!rivals", "told": {"welcome": 1}}
            self.joined |= {"!rivals", "!own"}
        elif request is Api.room_leave:
            self.joined -= {*arguments}
        return {"room_id": "!own", "joined_rooms": self.joined, "chunk": [{}]}


async def test_a_replica_whose_room_is_made_late_takes_its_rivals(monkeypatch):
    monkeypatch.setattr("bridge.matrix.admin_room._RIVALS_SECONDS", 0)
    client = SlowToMakeRooms()
    config = Admin(invite=["@olga:hs"], user_id=client.user_id, password="x")
    room = AdminRoom(config, SimpleNamespace(client=lambda **_: client))
    assert await room.open() == ("!rivals", {"welcome": 1})
    assert client.joined == {"!rivals"}


def test_a_bot_that_stops_with_the_bridge_is_not_said_to_be_signed_out():
    config = Config(matrix=MATRIX, database="postgresql://db")
    Watch(config, SimpleNamespace(state="stopped")).look(time.monotonic())
    assert told() == []
