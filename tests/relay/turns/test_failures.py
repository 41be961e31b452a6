"""Whoever can mend a failure hears of it, with the backend's own reason."""

from datetime import timedelta
from unittest.mock import AsyncMock, Mock

import pytest

from bridge.commands import enrolment
from bridge.companions import errors
from bridge.core.limits import HOUR, MINUTE
from bridge.relay.turns import ask, failures
from tests.support.waiting import eventually

REASON = "Pay <b>now</b> at **once**"


def saying(error):
    error.reason = REASON
    return error


def fail_with(rig, *faults):
    """The next attempts raise these."""
    queue, echo = list(faults), rig.companion.script

    def script(text):
        if queue:
            raise queue.pop(0)
        return echo(text)

    rig.companion.script = script


@pytest.mark.parametrize("error", [errors.QuotaSpent("402"), errors.Forbidden("403")])
async def test_an_owner_hears_of_their_account_as_plain_text_while_messages_wait(rig, chat, error):
    fail_with(rig, saying(error))
    await chat.write("one")
    [notice] = [each for each in rig.control.from_the_bridge() if REASON in each.body]
    assert "Pay &lt;b&gt;now&lt;/b&gt; at **once**" in notice.content["formatted_body"]
    assert chat.answers() == []
    await rig.command("!on")
    await rig.advance(MINUTE)
    assert chat.answers() == ["one"]


async def test_the_operators_reason_is_logged_and_not_told(rig, chat, monkeypatch):
    monkeypatch.setattr(ask, "log", log := Mock())
    fail_with(rig, *[saying(errors.Misconfigured("402 out of credit"))] * 10)
    await chat.write("one")
    await rig.advance(HOUR)
    assert len(rig.notices("Only the operator")) == 1
    assert not rig.notices(REASON)
    assert log.warning.call_args.kwargs["reason"] == REASON
    assert chat.answers() == ["one"]


async def test_a_refused_messages_reason_is_told_and_not_logged(rig, chat, monkeypatch):
    monkeypatch.setattr(ask, "log", log := Mock())
    fail_with(rig, saying(errors.Rejected("400")))
    await chat.write("one")
    await chat.write("two")
    await rig.advance(MINUTE)
    assert rig.notices(REASON)
    assert REASON not in repr(log.mock_calls)
    assert chat.answers() == ["two"]


@pytest.mark.parametrize(("attempts", "notices"), [(2, 0), (3, 1)])
async def test_the_reason_is_told_when_the_last_attempt_fails(rig, chat, attempts, notices):
    fail_with(rig, *[saying(errors.AgentFailed("500"))] * attempts)
    await chat.write("one")
    await rig.advance(HOUR)
    assert len(rig.notices(REASON)) == notices


@pytest.mark.parametrize(
    ("error", "words", "is_quoted"),
    [
        (errors.QuotaSpent("402"), "is spent", True),
        (errors.Forbidden("403"), "Look at your account", True),
        (errors.Misconfigured("402"), "the operator must mend", False),
    ],
)
async def test_a_login_that_fails_gives_the_reason_if_it_is_the_owners(
    rig, monkeypatch, error, words, is_quoted
):
    monkeypatch.setattr(enrolment, "backoff", lambda _: 0)
    monkeypatch.setattr(rig.companion, "check", AsyncMock(side_effect=saying(error)))
    await rig.command("!login pchy_0123456789abcdef")
    [answer] = [each.body for each in rig.control.from_the_bridge() if words in each.body]
    assert (REASON in answer) is is_quoted


async def test_a_reply_that_is_too_long_to_read_is_called_so(rig, chat):
    fail_with(rig, errors.ReplyTooLong("too large"))
    await chat.write("one")
    assert rig.notices("too long")


async def test_outages_use_up_none_of_the_three_attempts(rig, chat):
    fail_with(rig, *[errors.Unavailable("503")] * 2, *[errors.AgentFailed("failed")] * 2)
    await chat.write("one")
    await rig.advance(HOUR)
    assert chat.answers() == ["one"]


async def test_an_owner_hears_of_a_silent_backend_while_it_is_still_awaited(rig, chat, monkeypatch):
    monkeypatch.setattr(failures, "PATIENCE", timedelta(milliseconds=10))

    async def was_told():
        await rig.sync()
        return rig.notices("is not answering")

    async with rig.turn_in_flight():
        await chat.write("one")
        await eventually(was_told)
    assert chat.answers() == ["one"]
