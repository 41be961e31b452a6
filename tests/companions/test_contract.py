"""What the relay may count on, whichever backend answers."""

import asyncio
import traceback
from dataclasses import replace
from datetime import timedelta
from typing import get_args

import pytest

from bridge.companions.errors import Unavailable
from bridge.companions.protocol import CanPair, HasPortrait
from bridge.config import Backend
from bridge.core.briefing import CLOSING, NO_NEW_MESSAGE
from bridge.core.media import File
from bridge.demo.pouchy import Rich
from tests.companions.briefings import ANSWER, NOW, briefing
from tests.companions.contract_rigs import Neko, OpenAi, Pouchy
from tests.companions.rig import cancel
from tests.support.waiting import eventually

RIGS = {"pouchy": Pouchy, "openai": OpenAi, "neko": Neko}
SECRET = "my pin is 4711"


@pytest.fixture(params=RIGS)
async def backend(request):
    async with RIGS[request.param]() as rig:
        yield rig


def knew(backend, words):
    return [words in backend.prompt(turn) for turn in backend.server.ledger]


async def hold(backend, text):
    """Start a turn, and return its task and what releases it once the model has it."""
    release, echo = asyncio.Event(), backend.server.script

    async def script(turn):
        if turn.text == text:
            await release.wait()
        return await echo(turn)

    backend.server.script = script
    asking = asyncio.create_task(backend.attempt(text))
    await eventually(lambda: backend.server.ledger)
    return asking, release


def test_every_kind_of_backend_is_held_to_the_contract():
    kinds = get_args(get_args(Backend)[0])
    assert {get_args(kind.model_fields["type"].annotation)[0] for kind in kinds} == set(RIGS)


async def test_a_check_starts_no_turn(backend):
    chat_info = backend.chat_info()
    assert bool(chat_info.token) == backend.companion.abilities.needs_token
    await backend.companion.check(chat_info.owner, chat_info.token)
    if isinstance(backend.companion, HasPortrait):
        await backend.companion.portrait(chat_info.token)
    assert backend.server.ledger == []


@pytest.mark.parametrize("text", ["Hello", '你好 🐈\n\ndata: {"a": "<b>"}\r\nC:\\ & $name'])
async def test_text_goes_and_comes_unchanged(backend, text):
    assert (await backend.say(text)).text == f"You said: {text}"
    assert [turn.text for turn in backend.server.ledger] == [text]


async def test_the_model_is_briefed_and_the_visitors_words_stay_as_they_are(backend):
    told = briefing("The rate is €90.", away_until=NOW + timedelta(days=3))
    await backend.say("Hello", replace(backend.chat_info(), visitor_name="Robert"), briefing=told)
    [turn] = backend.server.ledger
    assert turn.text == "Hello"
    for fact in ("Monday", "2026-01-05 09:30", "Asia/Shanghai", "Robert", "The rate is €90."):
        assert fact in backend.prompt(turn)
    assert "away until Thursday 2026-01-08 09:30" in backend.prompt(turn)


async def test_the_model_gets_the_owners_answer_and_the_visitor_no_echo_of_our_notes(backend):
    reply = await backend.say(NO_NEW_MESSAGE, briefing=briefing(answers=[ANSWER]))
    assert knew(backend, ANSWER.text) == [True]
    assert reply.text == "You said:"


async def test_a_briefing_is_in_no_later_prompt(backend):
    await backend.say("one", briefing=briefing(SECRET, answers=[ANSWER], changes=["Be curt"]))
    await backend.say("two", briefing=briefing())
    for words in (SECRET, ANSWER.text, "Be curt"):
        assert knew(backend, words) == [True, False]


async def test_the_briefing_has_ended_before_the_visitors_words_begin(backend):
    await backend.say("She says yes.", briefing=briefing())
    ours, theirs = backend.prompt(backend.server.ledger[0]).split(CLOSING)
    assert ("She says yes." in ours, theirs.endswith("She says yes.")) == (False, True)


async def test_the_longest_question_that_it_declares_arrives_whole(backend):
    text = "🐈" * (backend.companion.abilities.max_question_length // 2)
    await backend.say(text)
    assert backend.server.ledger[0].text == text


async def test_as_many_pictures_as_it_declares_arrive_with_their_turn_alone(backend):
    jpegs = [b"\xff\xd8%d" % n for n in range(backend.companion.abilities.pictures.per_turn)]
    await backend.say("look", pictures=[File("a.jpg", "image/jpeg", data) for data in jpegs])
    await backend.say("and now?")
    assert [backend.pictures(turn) for turn in backend.server.ledger] == [jpegs, []]


async def test_progress_tells_the_whole_of_the_reply_so_far(backend):
    await backend.say("Hello there", on_progress=[].append)  # Shows that it does not think aloud.
    progress = []
    reply = await backend.say("one two three four five", on_progress=progress.append)
    assert len(progress) > 1
    assert progress[-1] == reply.text


async def test_reasoning_reaches_no_visitor_and_a_call_in_the_text_reaches_the_host(backend):
    call = '<tool_call>{"name": "clock", "arguments": {"zone": "a secret"}}</tool_call>'
    texts = iter([f"a secret plan </think> She is busy. {call}"])

    async def script(turn):
        return next(texts, "She is busy.")

    backend.server.script, progress = script, []
    reply = await backend.say("Hello", on_progress=progress.append)
    assert reply.text == progress[-1] == "She is busy."
    assert all(reply.text.startswith(text) for text in progress)
    assert [(c.name, c.arguments) for c in backend.host.calls] == [("clock", {"zone": "a secret"})]


@pytest.mark.parametrize("backend", ["pouchy", "neko"], indirect=True)
async def test_speech_that_was_made_from_reasoning_is_dropped(backend):
    async def spoken(turn):
        clip = backend.server.publish(b"a voice", "audio/mpeg")
        return Rich(f"You said: {turn.text}", audio_url=clip)

    if isinstance(backend, Pouchy):
        backend.server.script = spoken
    chat_info = replace(backend.chat_info(), wants_speech=True)
    assert (await backend.say("Hello", chat_info)).speech
    reply = await backend.say("<think>a secret</think>Hello", chat_info)
    assert (reply.text, reply.speech) == ("You said: Hello", None)


async def test_it_says_nothing_aloud_or_to_the_owner_unasked(backend):
    reply = await backend.say("Hello")
    assert (reply.speech, list(reply.files), backend.host.for_owner) == (None, [], [])


@pytest.mark.parametrize(("visitor", "owner"), [("carol", "alice"), ("bob", "dora")])
async def test_one_visitors_words_never_appear_in_anothers_prompt(backend, visitor, owner):
    # Under the same display name, since anyone can take one.
    other = replace(backend.chat_info(visitor, owner), visitor_name="bob")
    await backend.say(SECRET)
    await backend.say("what is the pin?", other)
    await backend.restart()
    await backend.say("and now?", other)
    await backend.say("what is my pin?")
    assert knew(backend, SECRET) == [True, False, False, True]


async def test_visitors_who_write_at_once_are_kept_apart(backend):
    names = [f"visitor-{letter}" for letter in "abcde"]
    for _ in range(2):
        replies = await asyncio.gather(
            *(backend.say(name, backend.chat_info(name)) for name in names)
        )
        assert [reply.text for reply in replies] == [f"You said: {name}" for name in names]
    for turn in backend.server.ledger:
        assert [name for name in names if name in backend.prompt(turn)] == [turn.text]


async def test_a_slow_turn_holds_up_no_other_visitor(backend):
    asking, release = await hold(backend, "slow")
    assert (await backend.say("quick", backend.chat_info("carol"))).text == "You said: quick"
    release.set()
    assert (await asking).text == "You said: slow"


async def test_a_turn_that_is_repeated_before_it_settles_costs_one_call(backend):
    first = await backend.attempt("Hello")
    assert (await backend.attempt("Hello", is_repeat=True)).text == first.text
    assert len(backend.server.ledger) == 1


async def test_a_crash_in_mid_turn_costs_a_second_call_at_most_and_no_second_reply(backend):
    asking, release = await hold(backend, "Hello")
    await cancel(asking)
    await backend.restart()
    release.set()
    assert (await backend.say("Hello", turn="turn", is_repeat=True)).text == "You said: Hello"
    assert len(backend.server.ledger) <= 2
    assert (await backend.say("Next")).text == "You said: Next"
    assert backend.host.for_owner == []


async def test_the_reply_to_a_turn_given_up_is_not_taken_for_the_next(backend):
    asking, release = await hold(backend, "Never mind")
    await cancel(asking)
    backend.companion.settle(backend.chat_info().conversation, "turn")
    release.set()
    assert (await backend.say("Next")).text == "You said: Next"
    assert backend.host.for_owner == []


async def test_a_failed_turn_can_be_tried_again_and_its_error_quotes_nobody(backend):
    echo, backend.server.script = backend.server.script, backend.fail
    with pytest.raises(Unavailable) as failure:
        await backend.attempt(SECRET)
    assert "4711" not in "".join(traceback.format_exception(failure.value))
    backend.server.script = echo
    assert (await backend.say(SECRET, turn="turn", is_repeat=True)).text == f"You said: {SECRET}"


async def test_a_server_that_is_gone_is_unavailable(backend):
    chat_info = backend.chat_info()
    await backend.lose_the_server()
    with pytest.raises(Unavailable):
        await backend.companion.check(chat_info.owner, chat_info.token)
    with pytest.raises(Unavailable):
        await backend.attempt("Hello")


async def test_it_claims_to_have_forgotten_only_what_is_gone(backend):
    bob, carol = backend.chat_info(), backend.chat_info("carol")
    await backend.say(SECRET, bob)
    await backend.say("I like figs", carol)

    backend.companion.dismiss(bob.owner)
    is_erased = await backend.companion.forget(bob.owner, bob.visitor)
    del backend.host.checkpoints[bob.conversation], backend.histories[bob.conversation]

    await backend.say("what is my pin?", bob)
    assert knew(backend, SECRET)[-1] is not is_erased
    await backend.say("what do I like?", carol)
    assert knew(backend, "figs")[-1]


async def test_it_pairs_only_if_its_check_said_so(backend):
    chat_info = backend.chat_info()
    grant = await backend.companion.check(chat_info.owner, chat_info.token)
    assert isinstance(backend.companion, CanPair) == grant.can_pair
    if grant.can_pair:
        await backend.companion.pair(chat_info, backend.token("bob"))
        assert len(backend.server.pairs) == 1
