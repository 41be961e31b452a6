"""A visitor's `!stop` and `!start`."""

from dataclasses import replace

import pytest

from bridge.core.events import ON_BEHALF_OF, Activity, Departure, Locked, Message, Unlocked
from bridge.core.limits import DAY, HOUR
from tests.relay.rig import BOB, CAROL, TOKEN

CONFIRMED = "no AI will read or answer"
HINT = "`!stop`"


@pytest.fixture(autouse=True)
async def with_history_and_recap(rig):
    rig.companion.abilities = replace(rig.companion.abilities, history_length=8000)
    await rig.command("!recap on")


def heard(rig):
    return repr([rig.companion.questions, [each.question for each in rig.companion.history or ()]])


async def test_only_the_first_reply_ends_with_a_line_on_stop(rig, any_chat):
    await any_chat.write("one")
    await rig.restart(after=30 * DAY)
    await any_chat.write("two")
    first, second = any_chat.replies()
    assert HINT in first.body.splitlines()[-1]
    assert "<code>!stop</code>" in first.content["formatted_body"]
    assert HINT not in second.body
    assert HINT not in rig.companion.history[0].reply


async def test_the_line_follows_the_replys_language_and_ends_a_long_one(rig, chat):
    rig.companion.script = lambda _: "你好，我是助理。\n\n" * 2000
    await chat.write("你好")
    *earlier, last = chat.replies()
    assert last.body.endswith("`!停止`。")
    assert earlier
    assert not any("停止" in each.body for each in earlier)


async def test_a_dropped_draft_or_the_owners_own_text_does_not_use_up_the_line(rig, chat):
    await rig.command("!mode draft")
    for text, word in (("one", "!drop"), ("two", "!say 2 me"), ("three", "!send")):
        await chat.write(text)
        await rig.command(word)
    assert [HINT in reply.body for reply in chat.replies()] == [False, True]


@pytest.mark.parametrize("stop", ["!stop", " ！STOP ", "`!stop`", "!stop please"])
async def test_one_labelled_line_confirms_and_the_owner_is_told(rig, any_chat, stop):
    await any_chat.write(stop)
    await any_chat.write(stop)
    await any_chat.write("hello")
    [line] = any_chat.replies()
    assert line.body.startswith("🤖")
    assert CONFIRMED in line.body
    assert ON_BEHALF_OF in line.content
    assert len(rig.notices("wants no AI")) == 1
    assert rig.companion.questions == []
    assert "hello" in await rig.command("!digest")


async def test_it_works_in_chinese(rig, chat):
    await chat.write("！停止")
    await chat.write("！开始")
    await chat.write("在")
    assert "不会再读取" in chat.answers()[0]
    assert chat.answers()[1:] == ["在"]


@pytest.mark.parametrize(
    "rule", ["!off", "!pause", "!block bob", "!mode draft", "!mode watch", "!hours tue 01:00-02:00"]
)
async def test_no_line_goes_where_no_reply_would_but_it_holds(rig, chat, rule):
    await rig.command(rule)
    await chat.write("!stop")
    for undoing in ("!on", "!resume", "!allow bob", "!mode auto", "!hours always"):
        await rig.command(undoing)
    await chat.write("hello")
    assert (chat.replies(), rig.drafts(), rig.companion.questions) == ([], [], [])


async def test_it_outlives_forgetting_and_leaving_and_covers_their_other_chats(rig, chat):
    await chat.write("!stop")
    await rig.command("!forget bob")
    await chat.write("hello")
    await rig.command("!logout")
    await rig.command(f"!login {TOKEN}")
    await (await rig.chat(BOB, is_linked=True)).write("hello")
    await (await rig.chat(CAROL)).write("from Carol")
    assert rig.companion.questions == ["from Carol"]


async def test_the_owner_cannot_type_the_visitors_start(rig, chat):
    await chat.write("!stop")
    await chat.owner_writes("!start")
    await rig.advance(HOUR)
    await chat.write("hello")
    assert rig.companion.questions == []


async def test_a_reply_in_flight_and_a_waiting_draft_are_not_sent(rig, chat):
    other = await rig.chat(BOB, is_linked=True)
    await rig.command("!mode draft")
    await other.write("drafted")
    await rig.command("!mode auto")
    async with rig.turn_in_flight():
        await chat.write("in flight")
        await chat.write("!stop")
    await rig.react(rig.drafts()[0], "👍")
    assert other.replies() == []
    assert [CONFIRMED in each for each in chat.answers()] == [True]


async def test_what_was_written_meanwhile_reaches_no_backend_by_any_way(rig, chat):
    before = await chat.write("before")
    await chat.write("!stop")
    meanwhile = await chat.write("canary one")
    await chat.edit(before, "canary two")
    await chat.edit(meanwhile, "canary three")
    assert "canary three" in await rig.command("!digest")
    await chat.write("!start")
    await chat.write("after", **{"m.relates_to": {"m.in_reply_to": {"event_id": meanwhile}}})
    await chat.write("and after")
    assert chat.answers()[-1] == "and after"
    assert "canary" not in heard(rig)


@pytest.mark.parametrize("owner_writes", [False, True])
async def test_so_it_is_if_all_of_it_came_during_an_outage(rig, chat, owner_writes):
    await rig.command("!takeover off")
    async with rig.down():
        await chat.write("!stop")
        await chat.write("canary")
        if owner_writes:
            await chat.owner_writes("fine")
        await chat.write("!start")
        await chat.write("after")
    assert [each.rpartition("\n")[2] for each in chat.answers()] == ["after"]
    assert "canary" not in heard(rig)


async def test_a_stop_whose_key_comes_late_covers_what_followed_it(rig, chat):
    def news(*events):
        return {"activities": [Activity(chat.room.id, chat.room.roster, events, False)]}

    sent_at = rig.clock()
    await rig.receive(**news(Locked("$stop", BOB, sent_at, "key", is_talk=True)))
    await chat.write("canary")
    stop = Message("$stop", BOB, "!stop", sent_at, was_encrypted=True)
    await rig.receive(**news(Unlocked("$stop", stop)))
    assert rig.companion.questions == []
    assert CONFIRMED in chat.answers()[0]


async def test_a_plain_start_in_an_encrypted_chat_could_be_anyones(rig):
    chat = await rig.chat(is_encrypted=True)
    await chat.write("!stop")
    await chat.write("!start")
    await chat.write("hello")
    assert rig.companion.questions == []


async def test_an_owners_answer_is_not_passed_on_either(rig, chat):
    rig.companion.calls = [("ask_owner", {"question": "When?"})]
    await chat.write("when")
    await chat.write("!stop")
    assert "they want no AI" in await rig.command("!answer 1 Soon")
    assert len(rig.companion.turns) == 1


async def test_a_stop_counts_while_a_third_person_is_in_the_chat(rig, any_chat):
    private = any_chat.room.roster.joined
    await any_chat.change(joined=private | {CAROL})
    await any_chat.write("!stop")
    await any_chat.change(joined=private)
    await any_chat.write("hello")
    assert rig.companion.questions == []


async def test_so_it_does_if_that_person_has_left_before_it_is_read(rig, chat):
    events = [Message("$stop", BOB, "!stop", rig.clock()), Departure(CAROL)]
    await rig.receive(activities=[Activity(chat.room.id, chat.room.roster, events, False)])
    await chat.write("hello")
    assert rig.companion.questions == []


async def test_the_line_waits_as_a_reply_would_while_the_owner_may_answer(rig, chat):
    await rig.command("!mode away 10m")
    await chat.write("!stop")
    assert chat.replies() == []
    await rig.advance(HOUR)
    assert [CONFIRMED in each for each in chat.answers()] == [True]
