"""matrix-js-sdk in Chromium places legacy calls, which the bridge answers through coturn."""

import pytest

from tests.calls.whole import homeserver, rig, store, taking_calls, with_cascade  # noqa: F401
from tests.support.element import ENCRYPTION
from tests.support.softphone import softphones
from tests.support.waiting import eventually

QUESTION = "Could you tell me whether the parcel has come?"


class Scene:
    def __init__(self, rig, model, sign_in):  # noqa: F811
        self.rig, self.model, self.sign_in = rig, model, sign_in

    async def open(self, *, wait="0s", is_encrypted=False):
        self.owner, visitor = await self.rig.person("Alice"), await self.rig.person("Bob")
        self.control = await taking_calls(self.rig, self.owner, wait)
        self.caller = await self.sign_in(visitor)
        options = {"initial_state": [ENCRYPTION] * is_encrypted}
        self.room = (await self.rig.direct_chat(self.control, visitor, **options)).room

    async def ring(self, **options):
        await self.caller.ring(self.room, self.owner.id, **options)

    async def is_answered(self, words):
        def replies():
            return len(self.rig.bridge.logged("messages finished", outcome="answered"))

        before, self.model.transcript = replies(), words
        await self.caller.say(words)
        await self.caller.hears_sound()
        await eventually(lambda: replies() > before)

    def our_events(self):
        timeline = self.owner.timelines[self.room]
        return [each["type"] for each in timeline if "dailiao.on_behalf_of" in each["content"]]

    async def ending(self):
        return (await eventually(lambda: self.rig.bridge.logged("call ended")))[0]["ending"]


@pytest.fixture
async def scene(rig):  # noqa: F811
    model = await with_cascade(rig)
    async with softphones(rig.homeserver.url) as sign_in:
        yield Scene(rig, model, sign_in)


@pytest.mark.parametrize("is_encrypted", [False, True])
async def test_a_call_has_sound_both_ways_and_the_owners_phone_stops_ringing(scene, is_encrypted):
    await scene.open(wait="5s", is_encrypted=is_encrypted)
    phone = await scene.sign_in(scene.owner)
    await scene.ring()
    await phone.comes_to(state="ringing")
    await scene.caller.hears_sound()
    await phone.comes_to(state="ended", hangup_reason="answered_elsewhere")

    await scene.is_answered(QUESTION)
    await scene.caller.do("hangUp")

    report = await scene.control.hears("took a call")
    assert f"Caller: {QUESTION}" in report
    assert "They hung up." in report
    assert scene.our_events() == ["m.room.encrypted" if is_encrypted else "m.call.answer"]


async def test_we_stay_out_of_a_call_that_the_owner_answers(scene):
    await scene.open(wait="30s", is_encrypted=True)
    phone = await scene.sign_in(scene.owner)
    await scene.ring()
    await phone.comes_to(state="ringing")
    await phone.do("answer")

    assert await scene.ending() == "owner_came"
    await scene.caller.comes_to(state="connected")
    await scene.control.flush()
    assert not scene.our_events()
    assert not scene.control.notices("a call from")


async def test_a_video_call_gets_sound_alone_outlasts_a_hold_and_ends_when_the_owner_writes(scene):
    await scene.open()
    await scene.ring(with_video=True)
    await scene.caller.hears_sound()
    await scene.caller.do("hold", True)
    await scene.caller.comes_to(direction="sendonly")
    await scene.caller.do("hold", False)
    await scene.caller.comes_to(direction="sendrecv")

    await scene.is_answered(QUESTION)
    assert await scene.caller.status("video_bytes_sent") == 0

    await scene.owner.say(scene.room, "I am here now.")
    await scene.caller.comes_to(state="ended")
    assert await scene.ending() == "owner_came"
