"""The intake hands a call's keys on, and stores none."""

from dataclasses import replace

from bridge.core.events import Activity, Signal
from bridge.matrix.events import CALL_KEYS
from tests.relay.rig import ALICE, BOB, _batch


async def test_a_key_is_handed_on_after_the_rooms_signals_or_with_no_other_news(rig):
    room = (await rig.chat(is_linked=True)).room
    told = []
    intake = replace(dict(rig._intakes)[ALICE], on_signal=lambda *news: told.append(news))
    event = Signal("$1", BOB, rig.clock(), "m.rtc.decline", {})
    key = Signal("", BOB, rig.clock(), CALL_KEYS, {"key": "sesame"}, True, None, "curve")
    activity = Activity(room.id, room.roster, [event], state_changed=False)
    await intake.receive(_batch(signals=[(room.id, key)], activities=[activity]))
    await intake.receive(_batch(signals=[(room.id, key)], has_events=False))
    assert told == [(ALICE, room.id, each) for each in (event, key, key)]
    assert "sesame" not in await rig.stored()
