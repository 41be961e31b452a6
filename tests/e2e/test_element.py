"""The matrix-js-sdk driver against itself, so that a failure elsewhere is the bridge's."""

from functools import partial

import pytest

from tests.e2e.rig import PASSWORD, bodies
from tests.support.element import Element
from tests.support.waiting import eventually


@pytest.fixture
def sign_in(rig):
    def sign_in(user, **options):
        element = Element(rig.homeserver.url, user, PASSWORD, **options)
        return rig.stack.enter_async_context(element)

    return sign_in


async def test_a_message_is_unreadable_until_its_withheld_key_arrives(rig, sign_in):
    alice = await sign_in(rig.register("Alice"))
    bob = await sign_in(rig.register("Bob"))
    room = await alice.open_room(bob.id)
    await bob.say(room, "hello")
    [hello] = await alice.until(lambda: alice.heard(bob.id))
    assert (hello["wire_type"], hello["shield"]) == ("m.room.encrypted", 0)
    assert await alice.call("GET", f"/user/{alice.id}/account_data/m.direct") == {bob.id: [room]}

    await bob.rotate_key(room)
    await bob.withhold_keys()
    await bob.say(room, "late")
    [late] = await alice.until(
        lambda: [event for event in alice.timelines[room] if event["decryption_failure"]]
    )
    assert bodies(alice.heard(bob.id)) == ["hello"]

    await bob.release_keys()
    await alice.until(lambda: not late["decryption_failure"])
    assert bodies(alice.heard(bob.id)) == ["hello", "late"]


async def test_a_device_is_signed_only_once_its_emoji_are_confirmed(rig, sign_in):
    old = await sign_in(rig.register("Alice"))
    new = await sign_in(old.id, cross_signing=False)
    assert await old.devices(old.id) == {old.device_id, new.device_id}
    new.starts_sas = True

    await new.request_verification(old.device_id)
    await new.emoji()
    await old.reject_emoji()
    assert await old.verification_ended() == "cancelled:m.mismatched_sas"
    assert await new.verification_ended() == "cancelled:m.mismatched_sas"
    assert not await old.is_signed(old.id, new.device_id)

    await old.request_verification(new.device_id)
    assert len(await old.emoji()) == 7
    assert await old.emoji() == await new.emoji()
    await old.confirm_emoji()
    await new.confirm_emoji()
    assert await old.verification_ended() == await new.verification_ended() == "done"
    await eventually(partial(old.is_signed, old.id, new.device_id))


async def test_the_recovery_key_signs_a_further_device(rig, sign_in):
    first = await sign_in(rig.register("Alice"))
    second = await sign_in(first.id, recovery_key=first.recovery_key)

    assert second.master_key == first.master_key
    assert await first.is_signed(first.id, second.device_id)
