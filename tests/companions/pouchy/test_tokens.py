"""Checking an owner's token, and pairing with a visitor's."""

import pytest

from bridge.companions import errors
from bridge.companions.protocol import Grant
from bridge.core.ids import visitor_id
from tests.companions.rig import OWNER, VISITOR

REQUIRED = {"chat", "events.subscribe", "represent"}


async def test_a_check_is_a_representative_handshake_on_its_own_surface(rig, pouchy, either_format):
    assert await rig.companion.check(OWNER, rig.token) == Grant(can_pair=True)

    [handshake] = pouchy.handshakes
    assert handshake["visitor"]["id"] == visitor_id(OWNER)
    assert not handshake["surface"].startswith("matrix:")


async def test_the_required_scopes_are_enough_to_answer_but_not_to_pair(rig, pouchy):
    token = pouchy.issue_token(REQUIRED)

    assert await rig.companion.check(OWNER, token) == Grant(can_pair=False)
    assert await rig.say("hi", token=token) == "You said: hi"


@pytest.mark.parametrize(
    "missing", [{"chat"}, {"represent"}, {"chat", "events.subscribe"}, REQUIRED]
)
async def test_a_check_names_every_missing_scope(rig, pouchy, missing):
    with pytest.raises(errors.MissingScopes) as raised:
        await rig.companion.check(OWNER, pouchy.issue_token(REQUIRED - missing))

    assert set(raised.value.scopes) == missing
    assert pouchy.ledger == []


async def test_a_revoked_token_is_refused(rig, pouchy):
    pouchy.revoke(rig.token)

    with pytest.raises(errors.BadToken):
        await rig.companion.check(OWNER, rig.token)


@pytest.mark.parametrize(
    ("token", "error"),
    [
        ("pchy_sk_12345", errors.NotPersonalToken),
        ("pchy_admin_12345", errors.NotPersonalToken),
        ("pchy_two\r\nlines", errors.BadToken),
        ("pchy_口令", errors.BadToken),
        ("", errors.BadToken),
    ],
)
async def test_what_is_no_personal_token_is_never_sent(rig, pouchy, token, error):
    with pytest.raises(error):
        await rig.companion.check(OWNER, token)

    assert pouchy.requests == []


async def test_a_server_that_ignores_the_visitor_is_never_spoken_to(rig, pouchy):
    pouchy.settings.knows_visitors = False

    with pytest.raises(errors.NotRepresentative):
        await rig.companion.check(OWNER, rig.token)
    with pytest.raises(errors.NotRepresentative):
        await rig.ask("hi")

    assert set(pouchy.requests) == {"session"}


async def test_pairing_introduces_the_visitors_token(rig, pouchy):
    token = pouchy.issue_token(["social.message"])

    await rig.companion.pair(rig.chat_info(), token)

    [pair] = pouchy.pairs
    assert (pair.owner_token, pair.visitor_token) == (rig.token, token)
    assert pair.visitor_id == visitor_id(VISITOR)


async def test_pairing_blames_the_visitor_for_their_token(rig, pouchy):
    for token in ("pchy_unknown", "pchy_sk_12345", pouchy.issue_token(["chat"]), rig.token):
        with pytest.raises(errors.VisitorTokenRejected):
            await rig.companion.pair(rig.chat_info(), token)


async def test_pairing_blames_the_owner_for_theirs_and_keeps_the_visitors_back(rig, pouchy):
    with pytest.raises(errors.BadToken):
        await rig.companion.pair(rig.chat_info(token="pchy_unknown"), pouchy.issue_token())
    with pytest.raises(errors.MissingScopes, match="represent:pair"):
        await rig.companion.pair(
            rig.chat_info(token=pouchy.issue_token(REQUIRED)), pouchy.issue_token()
        )

    assert "pair" not in pouchy.requests


async def test_pairing_blames_nobody_for_an_outage(rig, pouchy):
    pouchy.fail("pair")

    with pytest.raises(errors.Unavailable):
        await rig.companion.pair(rig.chat_info(), pouchy.issue_token())
