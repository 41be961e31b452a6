import math

import pytest

from bridge.demo.pouchy import Blocked, Failed
from tests.e2e.rig import UNSENT
from tests.support.proxy import error
from tests.support.waiting import eventually


async def test_a_backends_429_503_lost_answer_and_expired_session_are_survived(rig, chat):
    pouchy = rig.pouchy
    pouchy.fail("input", status=429, code="rate_limited", retry_after=1)
    await chat.ask("429")
    pouchy.fail("input", status=503, code="unavailable", times=2)
    await chat.ask("503")
    pouchy.fail("input", status=502, html=True, after_effect=True)
    await chat.ask("lost")
    pouchy.expire_sessions()
    await chat.ask("expired")

    assert chat.answers() == rig.questions() == ["429", "503", "lost", "expired"]
    assert len(rig.bridge.logged("turn failed")) >= 3


async def test_a_revoked_token_holds_messages_and_its_owner_hears_once(rig, chat):
    await chat.ask("one")
    rig.pouchy.revoke(chat.control.token)
    await chat.write("two")
    await chat.control.hears("was revoked")
    last = await chat.write("three")
    await chat.taken_in(last)
    assert chat.answers() == ["one"]

    await chat.control.command(f"!login {rig.pouchy.issue_token()}", "is connected")
    await chat.reply_to(last)

    assert chat.answers() == ["one", "two", "three"]
    assert len(chat.control.notices("was revoked")) == 1


async def test_a_spent_quota_is_not_retried_until_the_owner_says(rig, chat):
    rig.pouchy.fail("input", status=402, code="quota_exhausted", times=math.inf)
    await chat.write("one")
    await chat.control.hears("quota or credit is spent")
    last = await chat.write("two")
    await chat.taken_in(last)
    assert rig.pouchy.requests.count("input") == 1

    rig.pouchy.heal()
    await chat.control.command("!on", "Answering is on")
    await chat.reply_to(last)

    assert chat.answers() == ["one", "two"]


@pytest.mark.parametrize(
    ("outcome", "notice"),
    [(Failed(), "failed to answer"), (Blocked(), "moderation refused")],
)
async def test_a_failed_turn_is_told_to_the_owner_and_not_the_visitor(rig, chat, outcome, notice):
    async def script(turn):
        return outcome if turn.text == "bad" else "fine"

    rig.pouchy.script = script
    await chat.write("bad")
    await chat.control.hears(notice)
    await chat.ask("good")

    assert chat.answers() == ["🤖 Alice's AI companion: fine"]


async def test_a_homeservers_429_and_5xx_are_retried_under_one_transaction_id(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    await chat.control.flush()
    proxy.paths.clear()
    proxy.on("/send/", error(429, "M_LIMIT_EXCEEDED", retry_after_ms=200))
    proxy.on("/send/", error(429, "M_LIMIT_EXCEEDED", {"Retry-After": "1"}))
    proxy.on("/send/", error(502, "M_UNKNOWN"))
    await chat.ask("one")

    sends = [path for path in proxy.paths if "/send/" in path]
    assert (len(sends), len(set(sends))) == (4, 1)
    assert chat.answers() == ["one"]


async def test_a_reply_that_the_homeserver_refuses_is_reported(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    proxy.on(f"{chat.room}/send/", error(413, "M_TOO_LARGE"))
    await chat.write("one")
    await chat.control.hears("would not take")
    await chat.ask("two")

    assert (rig.questions()[-1], chat.answers()) == (f"{UNSENT}\ntwo", ["two"])


async def test_a_failing_sync_shows_in_readyz_and_recovers(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    proxy.on("/sync", error(503, "M_UNKNOWN"), times=math.inf)
    await chat.owner.send(chat.control.room, "org.example.nudge", {})

    async def is_unready():
        return not await rig.bridge.is_ready()

    await eventually(is_unready)
    question = await chat.write("one")
    proxy.heal()
    await chat.reply_to(question)

    assert await rig.bridge.is_ready()


async def test_a_soft_logout_signs_in_again_on_the_same_device(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    proxy.on("/sync", error(401, "M_UNKNOWN_TOKEN", soft_logout=True))
    await chat.ask("one")
    await chat.ask("two")

    assert len(rig.bridge.logged("signed in")) == 2
    assert len({each["device"] for each in rig.bridge.logged("signed in")}) == 1


async def test_the_minute_limit_holds_and_the_daily_limit_leaves(rig):
    rig.bridge.config["limits"] = {
        "turns_per_visitor_per_minute": 1,
        "turns_per_owner_per_day": 2,
    }
    chat = await rig.chat()
    other = await rig.chat(chat.control, await rig.person("Carol"))
    await chat.ask("one")
    await chat.write("held")
    await eventually(lambda: rig.bridge.logged("messages held", reason="minute_limit"))
    await other.ask("two")
    await other.write("left")
    await chat.control.hears("daily limit")

    assert rig.questions() == ["one", "two"]
