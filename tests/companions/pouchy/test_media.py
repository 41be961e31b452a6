import pytest

from bridge.companions.errors import BadToken, MissingScopes
from bridge.companions.pouchy.failures import REQUIRED_SCOPES
from bridge.companions.pouchy.pictures import UNSEEN
from bridge.companions.protocol import Portrait
from bridge.core.media import MAX_FILES_PER_REPLY, File
from bridge.demo.pouchy import Attachment, Rich
from tests.companions.rig import until

PICTURE = File("cat.jpg", "image/jpeg", b"\xff\xd8\xff")
FOR_EVER = 3600


def attachment(pouchy, name):
    return Attachment(name, "text/csv", pouchy.publish(name.encode(), "application/octet-stream"))


def spoken(pouchy, text):
    return Rich(text, audio_url=pouchy.publish(text.encode(), "audio/mpeg"))


async def test_a_picture_goes_as_a_data_url(rig, pouchy, either_format):
    await rig.say("look", pictures=[PICTURE])

    [turn] = pouchy.ledger
    assert (turn.text, turn.images) == ("look", ["data:image/jpeg;base64,/9j/"])


async def test_a_token_without_files_sends_even_the_longest_text_with_a_note(rig, pouchy):
    rig.token = pouchy.issue_token(REQUIRED_SCOPES)
    text = "a" * rig.companion.abilities.max_question_length

    await rig.say(text, pictures=[PICTURE])

    [turn] = pouchy.ledger
    assert (turn.text, turn.images) == (text + UNSEEN, ())
    assert pouchy.requests.count("input") == 1


@pytest.mark.parametrize("status", [400, 403, 413])
async def test_a_refused_picture_does_not_cost_the_reply(rig, pouchy, either_format, status):
    pouchy.fail("input", status)

    assert await rig.say("look", pictures=[PICTURE]) == f"You said: look{UNSEEN}"


async def test_a_picture_does_not_hide_a_lost_chat_scope(rig, pouchy):
    await rig.warm_up()
    pouchy.issue_token(["events.subscribe", "represent"], rig.token)

    with pytest.raises(MissingScopes, match="chat"):
        await rig.ask("look", pictures=[PICTURE])


@pytest.mark.parametrize("text", ["here", ""])
async def test_attachments_come_as_files_with_or_without_text(rig, pouchy, either_format, text):
    rig.answer_once_with(Rich(text, [attachment(pouchy, "a.csv")]))

    reply = await rig.ask("hi")

    assert (reply.text, reply.lost_files) == (text, ())
    assert reply.files == (File("a.csv", "text/csv", b"a.csv"),)


async def test_attachments_are_found_again_after_a_crash(rig, pouchy, either_format):
    rig.answer_once_with(Rich("", [attachment(pouchy, "a.csv")]))
    first = await rig.ask("hi")
    await rig.restart()

    assert (await rig.ask("hi", is_repeat=True)).files == first.files
    assert len(pouchy.ledger) == 1


async def test_attachments_that_fail_or_are_too_many_are_named(rig, pouchy):
    bad = [Attachment("gone", "", f"{pouchy.url}/files/gone"), Attachment("nowhere", "", "")]
    good = [attachment(pouchy, str(n)) for n in range(MAX_FILES_PER_REPLY - 1)]
    rig.answer_once_with(Rich("here", bad + good))

    reply = await rig.ask("hi")

    assert [file.name for file in reply.files] == [it.name for it in good[:-1]]
    assert reply.lost_files == ("gone", "nowhere", good[-1].name)


async def test_an_unprompted_attachment_is_named_to_the_owner(rig, pouchy):
    await rig.warm_up()

    pouchy.emit("companion.message", {"attachments": [{"fileName": "plan.pdf"}, 7]})

    assert await rig.for_owner() == ["📎 plan.pdf"]


async def test_each_reply_gets_its_own_speech(rig, pouchy, either_format):
    pouchy.settings.poll_latency = 0.02
    for text in ("one", "two"):
        rig.answer_once_with(spoken(pouchy, text))

        reply = await rig.ask("hi", text, wants_speech=True)

        assert reply.speech == File("speech.mp3", "audio/mpeg", text.encode())


async def test_wanting_speech_takes_effect_in_a_warm_session(rig, pouchy):
    await rig.warm_up()
    await rig.for_owner()
    rig.answer_once_with(spoken(pouchy, "hello"))

    assert (await rig.ask("hi", wants_speech=True)).speech.data == b"hello"


@pytest.mark.parametrize(("is_wanted", "scopes"), [(False, ["voice"]), (True, [])])
async def test_speech_is_awaited_only_if_wanted_and_granted(rig, pouchy, is_wanted, scopes):
    await rig.restart(speech=FOR_EVER)
    rig.token = pouchy.issue_token([*REQUIRED_SCOPES, *scopes])
    rig.answer_once_with(spoken(pouchy, "hello"))

    assert (await rig.ask("hi", wants_speech=is_wanted)).speech is None
    assert ("voice" in pouchy.handshakes[0]["modalities"]) == is_wanted


async def test_a_clip_that_never_comes_does_not_cost_the_text(rig):
    await rig.restart(speech=0.05)

    reply = await rig.ask("hi", wants_speech=True)

    assert (reply.text, reply.speech) == ("You said: hi", None)


@pytest.mark.parametrize("speaks_first", [True, False])
async def test_a_clip_that_may_be_the_owners_is_not_played(rig, pouchy, speaks_first):
    await rig.restart(speech=FOR_EVER)
    release = rig.hold_turns()
    asking = await rig.start_turn("hi", wants_speech=True)

    if speaks_first:
        rig.speak_unprompted("psst")
    release.set()
    await until(lambda: pouchy.ledger[0].reply)
    if not speaks_first:
        rig.speak_unprompted("psst")
    pouchy.emit("companion.audio", {"url": pouchy.publish(b"psst", "audio/mpeg")})

    assert (await asking).speech is None
    assert "file" not in pouchy.requests


async def test_a_late_clip_is_not_the_next_replys(rig, pouchy):
    await rig.restart(speech=0.05)
    await rig.say("one", wants_speech=True)
    rig.answer_once_with(Rich("two", audio_url=pouchy.publish(b"one", "audio/mpeg")))

    assert (await rig.ask("hi", wants_speech=True)).speech is None


async def test_a_stream_that_is_refused_costs_only_the_speech(rig, pouchy):
    await rig.restart(speech=FOR_EVER)
    pouchy.fail("stream", 403)

    assert await rig.say("hi", wants_speech=True) == "You said: hi"


async def test_progress_follows_deltas_and_resets(rig):
    rig.answer_once_with("abcd")
    progress = []

    await rig.ask("hi", on_progress=progress.append)

    assert progress == ["Let me think.", "", "ab", "abcd"]


async def test_the_portrait_has_a_name_and_a_picture(rig, pouchy):
    pouchy.portrait_url = pouchy.publish(b"png", "image/png")

    portrait = await rig.companion.portrait(rig.token)

    assert portrait == Portrait("Momo", File("portrait", "image/png", b"png"))


async def test_a_portrait_without_a_usable_picture_keeps_its_name(rig, pouchy):
    for url in (None, "/files/gone", pouchy.publish(b"<p>", "text/html")):
        pouchy.portrait_url = url
        assert await rig.companion.portrait(rig.token) == Portrait("Momo")


async def test_a_server_without_avatars_gives_an_empty_portrait(rig, pouchy):
    pouchy.fail("avatar", 404)

    assert await rig.companion.portrait(rig.token) == Portrait()


async def test_a_portrait_needs_a_good_token(rig):
    with pytest.raises(BadToken):
        await rig.companion.portrait("pchy_unknown")
