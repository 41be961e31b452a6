"""A caller is told that it is an AI, whatever the owner's name and however soon the call ends."""

import pytest

from bridge.texts import Phrase
from tests.relay.rig import ALICE


async def test_an_owners_name_cannot_hide_the_rest_of_the_greeting(phone, backend, realtime):
    await phone.start(backend, realtime, has_speech=True)
    await phone.chat.change(names={**phone.chat.room.roster.names, ALICE: "Al ```"})
    await phone.connect()
    assert "AI companion" in phone.audio.said[0]
    assert "transcript" in phone.audio.said[0]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_farewell_says_it_too_since_it_may_cut_the_greeting_short(language):
    assert "AI" in Phrase("call.farewell", owner="Bo").plain(language)
