from tests.companions.neko.conftest import neko, start
from tests.support.metrics import since_now
from tests.support.waiting import eventually

__all__ = ["neko", "start"]


async def test_pouchys_streams_are_counted_and_so_is_each_that_broke(pouchy, rig):
    streams, reconnects = since_now("streams"), since_now("reconnects_total", peer="pouchy")
    await rig.say("hello", room=1)
    await rig.say("hello", room=2)
    await eventually(lambda: streams() == 2)
    assert reconnects() == 0

    pouchy.cut_streams()
    await eventually(lambda: (streams(), reconnects()) == (2, 2))
    await rig.stop()
    assert streams() == 0


async def test_nekos_sockets_are_counted_and_so_is_each_that_is_opened_again(neko, start):
    streams, reconnects = since_now("streams"), since_now("reconnects_total", peer="neko")
    rig = start()
    await rig.ask("one")
    await rig.ask("two")
    assert (streams(), reconnects()) == (1, 0)

    await neko.drop_sockets()
    await eventually(lambda: streams() == 0)
    await rig.ask("three")
    assert (streams(), reconnects()) == (1, 1)
    await rig.stop()
    assert streams() == 0
