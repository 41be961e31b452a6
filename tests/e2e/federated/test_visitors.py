import time

from tests.support.federation import SKEW


async def test_a_visitor_on_a_server_whose_clock_is_wrong_is_answered(rig, far):
    chat = await rig.chat(visitor=await rig.person("Bob", far))
    await chat.ask("hello from afar")
    assert chat.answers() == ["hello from afar"]
    (written,) = chat.visitor.heard(chat.visitor.id, chat.room)
    assert abs(written["origin_server_ts"] / 1000 - time.time() - SKEW.total_seconds()) < 600
