"""The companion asks its owner, and passes the answer on."""

from dataclasses import replace

import pytest

from bridge.core.briefing import NO_NEW_MESSAGE, OwnersAnswer
from bridge.core.events import ANSWERS
from bridge.core.limits import DAY, HOUR, MINUTE
from bridge.relay.tools.ask_owner import MOST_OPEN_QUESTIONS
from tests.relay.rig import ALICE, BOB, CAROL

QUESTION = "Can you start in March?"


@pytest.fixture(autouse=True)
def passing_on(rig):
    def script(text):
        answers = [answer.text for answer in rig.companion.briefing.answers]
        return f"You said: {' '.join(answers) if answers else text}"

    rig.companion.script = script
    rig.companion.abilities = replace(rig.companion.abilities, history_length=8000)


def shown(rig, fragment):
    return [event for event in rig.control.from_the_bridge() if fragment in event.body]


async def ask(chat, question=QUESTION, tool="ask_owner", **content):
    chat.rig.companion.calls = [(tool, {"question": question})]
    await chat.write("march", **content)
    return shown(chat.rig, question)[-1]


async def test_an_answer_days_and_a_restart_later_gives_one_reply(rig, any_chat):
    card = await ask(any_chat)
    assert BOB in card.body
    await rig.restart(after=3 * DAY)
    async with rig.down():
        await rig.reply(card, "Yes, from the 9th")
    await rig.restart()
    assert any_chat.answers() == ["march", "Yes, from the 9th"]
    assert rig.companion.briefing.answers == [OwnersAnswer(QUESTION, "Yes, from the 9th")]
    assert rig.companion.questions[-1] == NO_NEW_MESSAGE
    assert any_chat.replies()[-1].content[ANSWERS] == []
    assert "already" in await rig.reply(card, "No, wait")
    assert len(any_chat.replies()) == 2


async def test_a_crash_during_the_answers_turn_gives_one_reply(rig, chat):
    card = await ask(chat)
    async with rig.turn_in_flight():
        await rig.reply(card, "Yes")
        await rig.restart()
    assert chat.answers() == ["march", "Yes"]
    assert len(rig.notices("Shall I keep")) == 1


async def test_the_reply_enters_the_history_and_the_owners_own_words_do_not(rig, chat):
    await rig.command("!recap on")
    card = await ask(chat)
    rig.companion.script = lambda _: "She can."
    await rig.reply(card, "yes, sigh")
    await chat.write("great")
    assert [each.reply for each in rig.companion.history] == ["You said: march", "She can."]
    told = [*rig.companion.questions, *(each.question for each in rig.companion.history)]
    assert "sigh" not in "".join(told)
    assert rig.companion.briefing.answers == []


@pytest.mark.parametrize("rule", ["!hours mon 00:00-01:00", "!mode away 10m"])
async def test_an_answer_ignores_the_hours_and_the_away_modes_wait(rig, chat, rule):
    card = await ask(chat)
    await rig.command(rule)
    await rig.reply(card, "Yes")
    assert chat.answers() == ["march", "Yes"]


async def test_an_answer_does_not_wait_behind_a_message_in_its_grace_period(rig, chat):
    card = await ask(chat)
    await rig.command("!mode away 10m")
    await chat.write("well")
    await rig.reply(card, "Yes")
    assert chat.answers() == ["march", "Yes"]
    assert rig.companion.questions[-1] == "well"


@pytest.mark.parametrize(
    ("no", "why", "yes"),
    [
        ("!off", "answering was off", "!on"),
        ("!pause bob", "paused", "!resume bob"),
        ("!block bob", "blocked", "!unlist bob"),
        ("!mode watch", "watch", "!mode auto"),
    ],
)
async def test_the_owner_hears_why_an_answer_is_not_sent_and_can_repeat_it(rig, chat, no, why, yes):
    card = await ask(chat)
    await rig.command(no)
    assert why in (await rig.reply(card, "Yes")).partition("has not got your word")[2]
    await rig.command(yes)
    assert chat.answers() == ["march"]
    await rig.reply(card, "Yes")
    assert chat.answers() == ["march", "Yes"]


async def test_in_draft_mode_an_answer_makes_a_draft(rig, chat):
    card = await ask(chat)
    await rig.command("!mode draft")
    await rig.reply(card, "Yes")
    assert chat.answers() == ["march"]
    await chat.write("any news")
    await rig.react(rig.drafts()[-1], "👍")
    assert chat.answers() == ["march", "Yes"]


async def test_a_card_closes_when_the_owner_writes_in_the_chat(rig, chat):
    card = await ask(chat)
    await chat.owner_writes("I can")
    await rig.advance(HOUR)
    assert "you wrote in the chat" in await rig.reply(card, "Yes")
    assert chat.answers() == ["march"]


async def test_an_answer_in_flight_yields_to_the_owner_who_hears_of_it(rig, chat):
    card = await ask(chat)
    async with rig.turn_in_flight():
        await rig.reply(card, "Yes")
        await chat.owner_writes("Actually, no")
    assert chat.answers() == ["march"]
    assert rig.notices("has not got your word")


async def test_a_card_closes_at_retention_and_keeps_no_text(rig, chat):
    await ask(chat, "canary")
    await rig.advance(8 * DAY)
    async with rig.database.transaction() as tx:
        await tx.upkeep.prune(finished_before=tx.now - 7 * DAY, now=tx.now)
    assert "no longer waiting" in await rig.command("!answer 1 Yes")
    assert "canary" not in await rig.stored()


@pytest.mark.parametrize("erasure", ["!forget bob", "!logout"])
async def test_an_erasure_takes_the_question(rig, chat, erasure):
    card = await ask(chat, "canary")
    await rig.command(erasure)
    assert "canary" not in await rig.stored()
    await rig.reply(card, "Yes")
    assert chat.answers() == ["march"]


async def test_a_question_about_a_deleted_message_is_not_repeated(rig, chat):
    card = await ask(chat)
    await chat.delete(chat.room.timeline[0].id)
    await rig.reply(card, "Yes")
    assert rig.companion.briefing.answers == [OwnersAnswer("", "Yes")]


@pytest.mark.parametrize("command", ["!answer 2 Yes", "！答复2 Yes", "!ANSWER #2: Yes"])
async def test_a_number_picks_the_question(rig, chat, command):
    await ask(chat)
    await ask(carol := await rig.chat(CAROL))
    await rig.command(command)
    assert (chat.answers(), carol.answers()) == (["march"], ["march", "Yes"])


@pytest.mark.parametrize("command", ["!answer", "!answer Yes", "!answer 1", "!answer 7 Yes"])
async def test_an_answer_to_nothing_sends_nothing(rig, chat, command):
    await ask(chat)
    assert await rig.command(command)
    assert chat.answers() == ["march"]


async def test_a_thumb_is_no_answer_and_one_down_drops_the_question(rig, chat):
    card = await ask(chat)
    await rig.react(card, "👍")
    assert rig.notices("I have sent nothing")
    await rig.react(card, "👎")
    await rig.reply(card, "Yes")
    assert chat.answers() == ["march"]


async def test_an_answer_stays_in_the_thread_of_its_question(rig, chat):
    card = await ask(chat, **{"m.relates_to": {"rel_type": "m.thread", "event_id": "$root"}})
    await rig.reply(card, "Yes")
    relation = chat.replies()[-1].content["m.relates_to"]
    assert (relation["event_id"], relation["m.in_reply_to"]) == ("$root", {"event_id": "$root"})


async def test_the_offered_note_has_the_question_and_is_for_that_visitor_alone(rig, chat):
    await rig.reply(await ask(chat), "Yes")
    await rig.react(shown(rig, "Shall I keep")[0], "👍")
    await chat.write("again")
    assert [each.text for each in rig.companion.briefing.passages] == [
        f"Question: {QUESTION}\nAnswer: Yes"
    ]
    await (await rig.chat(CAROL)).write("again")
    assert not rig.companion.briefing.passages


async def test_one_question_is_asked_once_and_only_a_few_are_open(rig, chat):
    await ask(chat)
    await ask(chat)
    assert len(rig.notices(QUESTION)) == 1
    for number in range(MOST_OPEN_QUESTIONS):
        await rig.advance(HOUR + MINUTE)
        rig.companion.calls = [("ask_owner", {"question": f"And {number}?"})]
        await chat.write("more")
    assert len(rig.notices("❓")) == MOST_OPEN_QUESTIONS
    assert not rig.companion.results[-1].ok


async def test_a_reply_to_a_notification_makes_only_a_draft(rig, chat):
    card = await ask(chat, "Bob is at the door", tool="notify_owner")
    await rig.reply(card, "ugh, ten minutes")
    assert chat.answers() == ["march"]
    await rig.react(rig.drafts()[-1], "👍")
    assert chat.answers() == ["march", "ugh, ten minutes"]
    assert not rig.notices("Shall I keep")


async def test_the_dropped_draft_of_a_remark_is_not_quoted_to_the_next_turn(rig, chat):
    rig.companion.abilities = replace(rig.companion.abilities, history_length=None)
    await rig.command("!recap on")
    await rig.reply(await ask(chat, tool="notify_owner"), "canary")
    await rig.command("!drop")
    await chat.write("more")
    assert "never delivered" in rig.companion.questions[-1]
    assert "canary" not in rig.companion.questions[-1]


async def test_an_answer_that_names_one_question_and_replies_to_another_is_refused(rig, chat):
    await ask(chat)
    card = await ask(carol := await rig.chat(CAROL))
    assert "names number 1" in await rig.reply(card, "!answer 1 For you, half price")
    assert (chat.answers(), carol.answers()) == (["march"], ["march"])
    await rig.reply(card, "!answer 9 days")
    assert carol.answers() == ["march", "9 days"]


async def test_an_answer_follows_an_upgraded_chat(rig, any_chat):
    old, card = any_chat.room, await ask(any_chat)
    await any_chat.change(successor="!new")
    new = await rig.chat(BOB, is_linked=old.reader == ALICE, name="!new", predecessor=old.id)
    async with rig.turn_in_flight():
        await rig.reply(card, "No")
        await rig.command("!off")
    await rig.command("!on")
    await rig.reply(card, "Yes")
    assert (any_chat.answers(), new.answers()) == (["march"], ["Yes"])
    assert rig.companion.briefing.answers == [OwnersAnswer(QUESTION, "Yes")]
