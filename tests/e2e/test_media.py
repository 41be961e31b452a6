import asyncio
import base64
from io import BytesIO

import pytest
from nio.crypto.attachments import decrypt_attachment, encrypt_attachment
from PIL import Image

from bridge.demo.pouchy import Attachment, Rich
from tests.e2e.rig import bodies, on_both_databases
from tests.support.openai import Answer, OpenAiSimulator
from tests.support.pictures import HEIC, saved


def png(size):
    Image.new("RGBA", size, (255, 0, 0, 255)).save(data := BytesIO(), "PNG")
    return data.getvalue()


def opened(data_url):
    return Image.open(BytesIO(base64.b64decode(data_url.partition(",")[2])))


@pytest.fixture
async def model(rig):
    model = await rig.stack.enter_async_context(OpenAiSimulator())
    rig.bridge.config["backends"]["local"] = {
        "type": "openai",
        "base_url": model.url,
        "model": "m",
    }
    rig.bridge.config["transcription"] = {"base_url": model.url}
    return model


async def local_chat(rig, visitor=None):
    await rig.bridge.start()
    control = await rig.control(await rig.person("Alice"))
    await control.command("!login LOCAL", "is connected")
    return await rig.chat(control, visitor)


async def test_an_encrypted_picture_reaches_the_backend_and_a_file_comes_back(rig):
    await rig.bridge.start()
    control = await rig.enrol(await rig.element("Alice"))
    chat = await rig.chat(control, await rig.element("Bob"))
    await control.command("!voice on", "also spoken")
    menu = Attachment(
        "menu.pdf", "application/pdf", rig.pouchy.publish(b"%PDF menu", "application/pdf")
    )
    elsewhere = Attachment("secret.txt", "text/plain", "ftp://127.0.0.1/secret.txt")
    speech = rig.pouchy.publish(b"ID3 speech", "audio/mpeg")

    async def script(_):
        return Rich("Nice cat", [menu, elsewhere], speech)

    rig.pouchy.script = script
    sealed, keys = encrypt_attachment(png((4000, 2000)))
    file = keys | {"url": await chat.visitor.upload(sealed)}
    await chat.write("my cat", msgtype="m.image", filename="cat.png", file=file)
    await chat.visitor.until(lambda: len(chat.replies()) == 3)
    await control.hears("secret.txt")

    (turn,) = rig.pouchy.ledger
    assert turn.text == "[sent a picture: cat.png] my cat"
    with opened(turn.images[0]) as picture:
        assert (picture.format, picture.size) == ("JPEG", (1568, 784))
    text, document, voice = (reply["content"] for reply in chat.replies())
    assert {reply["wire_type"] for reply in chat.replies()} == {"m.room.encrypted"}
    assert (text["msgtype"], document["filename"]) == ("m.text", "menu.pdf")
    assert "org.matrix.msc3245.voice" in voice
    for content, data in ((document, b"%PDF menu"), (voice, b"ID3 speech")):
        assert content["body"].startswith("🤖")
        file = content["file"]
        sealed = await chat.visitor.download(file["url"])
        assert (
            decrypt_attachment(sealed, file["key"]["k"], file["hashes"]["sha256"], file["iv"])
            == data
        )


async def test_a_gallerys_large_photo_and_encrypted_thumbnail_both_reach_the_backend(rig, chat):
    async def encrypted(data):
        sealed, keys = encrypt_attachment(data)
        return keys | {"url": await chat.visitor.upload(sealed)}

    large = saved(Image.effect_noise((900, 600), 99), "PNG")
    preview = {"mimetype": "image/heic", "thumbnail_file": await encrypted(png((80, 60)))}
    items = [
        {"itemtype": "m.image", "body": "a.png", "file": await encrypted(large)},
        {"itemtype": "m.image", "body": "b.heic", "file": await encrypted(HEIC), "info": preview},
    ]
    await chat.ask("", msgtype="dm.filament.gallery", itemtypes=items)

    (turn,) = rig.pouchy.ledger
    assert turn.text == "[sent a picture: a.png] [sent a picture: b.heic]"
    assert [opened(image).size for image in turn.images] == [(900, 600), (80, 60)]


async def test_a_drafts_file_reaches_the_owner_encrypted_before_the_visitor(rig):
    await rig.bridge.start()
    alice = await rig.element("Alice")
    control = await rig.enrol(alice)
    chat = await rig.chat(control, await rig.element("Bob"))
    await control.command("!mode draft", "Mode: draft")
    address = rig.pouchy.publish(b"%PDF menu", "application/pdf")

    async def script(_):
        return Rich("Here", [Attachment("menu.pdf", "application/pdf", address)])

    rig.pouchy.script = script
    await chat.write("menu?")
    await control.hears("Draft 1:")
    heard = alice.heard(rig.bot, control.room)
    [file] = [event["content"]["file"] for event in heard if "file" in event["content"]]
    keys = file["key"]["k"], file["hashes"]["sha256"], file["iv"]
    assert decrypt_attachment(await alice.download(file["url"]), *keys) == b"%PDF menu"
    assert chat.replies() == []

    await control.command("!send", "Sending draft 1")
    await chat.visitor.until(lambda: len(chat.replies()) == 2)
    assert chat.replies()[1]["content"]["filename"] == "menu.pdf"


async def test_a_voice_note_is_transcribed_and_the_rest_described(rig, model):
    chat = await local_chat(rig)
    sound = await chat.visitor.upload(b"OggS sound")
    await chat.ask("voice.ogg", msgtype="m.audio", url=sound, info={"mimetype": "audio/ogg"})
    await chat.ask("broken.png", msgtype="m.image", url=sound)
    await chat.ask("gone.png", msgtype="m.image", url="mxc://localhost/missing")
    await chat.ask("The park", msgtype="m.location", geo_uri="geo:1,2")

    assert model.sounds[0].data == b"OggS sound"
    assert [request.text for request in model.ledger] == [
        f"[sent a voice message or audio file: voice.ogg] [It says:] {model.transcript}",
        "[sent a picture: broken.png] [You cannot see this picture.]",
        "[sent a picture: gone.png] [You cannot see this picture.]",
        "[sent a location: The park geo:1,2]",
    ]


async def test_each_visitor_has_a_history_of_their_own_until_forgotten(rig, model):
    bob = await local_chat(rig)
    carol = await rig.chat(bob.control, await rig.person("Carol"))
    await bob.control.command("!persona I am in Lisbon", "may tell it")
    await bob.ask("bobs-secret")
    await carol.ask("hello")
    await rig.bridge.kill()
    await rig.bridge.start()
    await bob.ask("remember?")
    await bob.control.command("!forget Bob", "memory of it is gone")
    await bob.ask("and now?")

    assert ["bobs-secret" in each.prompt for each in model.ledger] == [True, False, True, False]
    assert all("I am in Lisbon" in each.prompt for each in model.ledger)


async def test_owners_get_only_their_backends_and_no_token_goes_astray(rig, model):
    alice, carol = await rig.person("Alice"), await rig.person("Carol")
    rig.bridge.config["backends"]["local"]["owners"] = [alice.id]
    await rig.bridge.start()
    allowed, other = await rig.control(alice), await rig.control(carol)

    assert "!login local" in await allowed.command("!backends", "!login pouchy <token>")
    assert "local" not in await other.command("!backends", "!login pouchy <token>")
    await other.command("!login local", "fits none of your backends")
    await allowed.command(f"!login local {rig.pouchy.issue_token()}", "fits none")
    assert model.probes == []


async def test_a_thread_is_answered_in_it_and_a_quotation_is_passed_on(rig, chat):
    root = await chat.write("one")
    first = await chat.reply_to(root)
    thread = {"rel_type": "m.thread", "event_id": root, "m.in_reply_to": {"event_id": root}}
    reply = await chat.ask("two", **{"m.relates_to": thread | {"is_falling_back": True}})
    await chat.ask("why?", **{"m.relates_to": {"m.in_reply_to": {"event_id": first["event_id"]}}})
    await chat.ask("> <@b> one\n\nthis", **{"m.relates_to": {"m.in_reply_to": {"event_id": root}}})

    relation = reply["content"]["m.relates_to"]
    assert (relation["rel_type"], relation["event_id"]) == ("m.thread", root)
    assert rig.questions()[1:] == [
        "two",
        '[In reply to your message: "You said: one"]\nwhy?',
        '[In reply to their own message: "one"]\nthis',
    ]


async def test_the_companions_name_goes_on_the_label_and_the_bot_but_not_the_owner(rig):
    rig.pouchy.companion_name = "Momo"
    control = await rig.linked(await rig.person("Alice"))
    invited = await rig.chat(control)
    linked = await rig.direct_chat(control, invited.visitor)
    replies = [await chat.ask("hello") for chat in (invited, linked)]

    async def name_in(room, user):
        member = await invited.visitor.call("GET", f"/rooms/{room}/state/m.room.member/{user}")
        return member["displayname"]

    assert set(bodies(replies)) == {"🤖 Momo, Alice's AI companion: You said: hello"}
    assert await name_in(invited.room, rig.bot) == "Momo 🤖"
    assert await name_in(linked.room, control.person.id) == "Alice"


@on_both_databases
@pytest.mark.parametrize("is_interrupted", [False, True], ids=["finished", "taken over"])
async def test_a_streamed_reply_is_one_message_that_ends_whole_or_is_retracted(
    rig, model, is_interrupted
):
    rig.bridge.config["streaming"] = {"enabled": True}
    chat = await local_chat(rig)
    await chat.ask("hello")  # Which shows that the model does not think aloud.
    go_on, release = asyncio.Event(), asyncio.Event()
    model.play(Answer(["Half of it ", go_on.wait, "and more ", release.wait, "and the rest."]))

    def events_with(key):
        return [event for event in chat.visitor.timelines[chat.room] if key in event["content"]]

    preview = await chat.ask("tell me")
    assert preview["content"]["body"].endswith("…")
    go_on.set()
    (edit,) = await chat.visitor.until(lambda: events_with("m.new_content"))
    if is_interrupted:
        await chat.taken_in(await chat.owner.say(chat.room, "Here I am"))
    release.set()

    if is_interrupted:
        await chat.visitor.until(lambda: len(events_with("redacts")) == 2)
        for event in (preview, edit):
            now = await chat.visitor.call("GET", f"/rooms/{chat.room}/event/{event['event_id']}")
            assert now["content"] == {}
    else:
        (last,) = await chat.visitor.until(lambda: events_with("m.new_content")[1:])
        assert last["content"]["m.relates_to"]["event_id"] == preview["event_id"]
        assert last["content"]["m.new_content"]["body"].endswith("and more and the rest.")
