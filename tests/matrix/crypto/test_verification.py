import pytest

from bridge.matrix.crypto.verification import PREFIX, Cancelled, Verification
from tests.matrix.crypto.rig import ALICE, KeyServer

READY = ("ready", {"methods": ["m.sas.v1"]})


@pytest.mark.parametrize(
    ("steps", "causes"),
    [
        ([("cancel", {"code": "m.user"})] * 2, [Cancelled.DECLINED]),
        ([("cancel", {"code": "m.unknown_method"})], []),
        ([("ready", {"methods": ["m.qr_code.show.v1"]})], [Cancelled.UNSUPPORTED]),
        ([READY, ("cancel", {"code": "m.unknown_method"})], [Cancelled.UNSUPPORTED]),
        ([READY, ("accept", {"message_authentication_code": "other"})], [Cancelled.UNSUPPORTED]),
        ([READY, ("cancel", {"code": "m.timeout"})], [Cancelled.TIMED_OUT]),
        ([READY, ("cancel", {"code": "m.key_match"})], [Cancelled.MISMATCH]),
    ],
)
async def test_the_owner_hears_why_a_verification_has_ended(steps, causes):
    server, shown = KeyServer(), []
    ours, phone = server.add(ALICE, "BRIDGE"), server.add(ALICE, "PHONE")

    async def show(news):
        shown.append(news)

    verification = Verification(ours.olm, ours.peers, show, server.clock)
    await verification.request()
    known = {"transaction_id": phone.inbox[0]["content"]["transaction_id"], "from_device": "PHONE"}
    for step, content in steps:
        event = {"sender": ALICE, "type": PREFIX + step, "content": known | content}
        await verification.receive(event)

    assert shown == causes
