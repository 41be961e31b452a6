import io
import wave

import pytest

from bridge.core.media import MAX_FILE_BYTES, File
from tests.companions.neko.rig import chat_info
from tests.support.neko.turn import SOUND

LISTENER = chat_info(wants_speech=True)
PICTURES = [File("a.jpg", "image/jpeg", b"\xff\xd8a"), File("b.jpg", "image/jpeg", b"\xff\xd8b")]


def speaking(*chunks):
    async def script(turn):
        await turn.say("Hello")
        await turn.end()
        await turn.speak(*chunks)
        await turn.finish_speaking()

    return script


def samples(speech):
    with wave.open(io.BytesIO(speech.data)) as wav:
        assert (wav.getnchannels(), wav.getsampwidth(), wav.getframerate()) == (1, 2, 48_000)
        return wav.readframes(wav.getnframes())


@pytest.mark.parametrize("caption", ["look", ""])
async def test_pictures_go_with_their_own_turn(neko, rig, caption):
    await rig.ask(caption, pictures=PICTURES)
    await rig.ask("and now?")
    assert [turn.images for turn in neko.ledger] == [[b"\xff\xd8a", b"\xff\xd8b"], []]


async def test_speech_is_kept_only_where_it_is_wanted(rig):
    assert (await rig.ask("hello")).speech is None


@pytest.mark.parametrize("voice", ["soft", ""])
async def test_a_character_that_is_heard_has_the_templates_voice(neko, rig, voice):
    neko.characters[neko.template].voice = voice
    await rig.ask("hello", LISTENER)
    assert neko.ledger[0].speaker.session_voice == voice


async def test_a_character_has_a_voice_only_while_speech_is_wanted(neko, rig):
    for chat, voice in [(chat_info(), ""), (LISTENER, "soft"), (chat_info(), "")]:
        await rig.ask("hello", chat)
        assert neko.ledger[-1].speaker.session_voice == voice
    assert neko.ledger[-1].speaker.history.count("hello") == 3


async def test_a_character_without_a_voice_is_not_changed_at_its_next_session(neko, rig):
    await rig.ask("hello")
    await neko.drop_sockets()
    methods = set()
    neko.intercept = lambda request: methods.add(request.method)
    await rig.ask("again")
    assert methods == {"GET"}


async def test_a_voice_that_the_provider_lacks_stops_neither_a_creation_nor_a_rewrite(neko, start):
    neko.voices.remove("soft")
    for name in ("Olivia", "Liv"):
        rig = start()
        await rig.ask("hello", chat_info(owner_name=name, wants_speech=True))
        await rig.stop()
        assert f"assistant of {name}" in neko.ledger[-1].prompt


async def test_raw_sound_becomes_a_wav(neko, rig):
    neko.script = speaking(SOUND, SOUND + b"\x01")
    speech = (await rig.ask("hello", LISTENER)).speech
    assert (speech.mime, speech.seconds, samples(speech)) == ("audio/wav", 0.2, SOUND * 2)


async def test_ogg_stays_ogg(neko, rig):
    neko.script = speaking(b"OggS one", b"OggS two")
    speech = (await rig.ask("hello", LISTENER)).speech
    assert (speech.mime, speech.data) == ("audio/ogg", b"OggS oneOggS two")


async def test_silence_ends_the_speech_of_an_older_server(neko, start):
    neko.marks_end_of_speech = False
    assert samples((await start({"quiet": 0.01}).ask("hello", LISTENER)).speech) == SOUND


async def test_discarded_and_foreign_speech_is_left_out(neko, rig):
    async def muddle(turn):
        await turn.say("Wrong")
        await turn.speak(b"no")
        await turn.retry()
        await turn.say("Right")
        await turn.speak(b"no", speech_id="another")
        return "."

    neko.script = muddle
    assert samples((await rig.ask("hello", LISTENER)).speech) == SOUND


async def test_speech_that_is_too_long_costs_only_the_speech(neko, rig):
    neko.script = speaking(*[bytes(MAX_FILE_BYTES // 10)] * 10)
    reply = await rig.ask("hello", LISTENER)
    assert (reply.text, reply.speech) == ("Hello", None)


async def test_speech_that_breaks_off_costs_only_the_speech(neko, rig):
    async def crash(turn):
        await turn.say("Hello")
        await turn.end()
        await turn.speak()
        await neko.drop_sockets()

    neko.script = crash
    reply = await rig.ask("hello", LISTENER)
    assert (reply.text, reply.speech) == ("Hello", None)


@pytest.mark.parametrize("deadline", ["first_sound", "speech"])
async def test_speech_that_never_comes_costs_only_the_speech(neko, start, deadline):
    async def mute(turn):
        await turn.say("Hello")
        await turn.end()

    neko.script = mute
    reply = await start({deadline: 0.01}).ask("hello", LISTENER)
    assert (reply.text, reply.speech) == ("Hello", None)
