import pytest

from bridge.children import ChildFailed
from bridge.commands import documents as commands
from bridge.knowledge.documents import MAX_BYTES, read
from tests.commands.note_rig import edit, heard, kept, last_from_alice, pill
from tests.relay.rig import ALICE, BOB, CAROL, TOKEN
from tests.support.documents import pdf


def uploaded(rig, data=b"rate 80", name="rates.txt", msgtype="m.file"):
    url = f"mxc://hs/{len(rig.accounts.bot.files)}"
    rig.accounts.bot.files[url] = data
    return {"msgtype": msgtype, "filename": name, "url": url}


@pytest.fixture
def meanwhile(rig, monkeypatch):
    """Files are read in this process, which is quicker. It runs the given steps first."""
    steps = []

    async def run(_function, *arguments):
        for step in steps:
            await step()
        return read(*arguments)

    monkeypatch.setattr(commands._READERS, "run", run)
    return steps


async def test_a_captioned_pdf_reaches_only_its_audience_and_without_keys(rig):
    bob, carol = await rig.chat(BOB), await rig.chat(CAROL)
    file = uploaded(rig, pdf(f"标志设计八千元 {TOKEN}", ""), "报价.pdf")
    caption = {"formatted_body": f"!note for {pill(BOB, 'Robert')}"}
    told = await rig.command("!note for Robert", **file, **caption)
    for fragment in (f"Who may hear it: {BOB}", "“报价.pdf”", "left out: 1", "like a key"):
        assert fragment in told
    assert await heard(bob) == ["标志设计八千元 [token removed]"]
    assert await heard(carol) == []


async def test_a_bare_file_gets_a_hint_and_a_reply_keeps_it(rig, chat, meanwhile):
    assert "reply to it with `!note`" in await rig.command("rates.txt", **uploaded(rig))
    assert not await kept(rig)
    await rig.reply(last_from_alice(rig), "!笔记给bob：")
    assert await heard(chat) == ["rate 80"]


async def test_an_edited_caption_replaces_the_document(rig, chat, meanwhile):
    await rig.command("!note", **(file := uploaded(rig)))
    event = last_from_alice(rig).id
    assert await heard(chat) == ["rate 80"]
    assert "number 1, is removed" in await edit(rig, event, f"!note for {CAROL}", **file)
    assert await heard(chat) == []
    assert [note.title for note in await kept(rig)] == ["rates.txt"]


async def test_a_long_text_is_stored_whole_in_pieces(rig, meanwhile):
    text = " ".join(map(str, range(30_000)))
    await rig.command("!note", **uploaded(rig, text.encode()))
    (note,) = await kept(rig)
    async with rig.database.transaction() as tx:
        pieces = [await tx.note_pieces.text(note.id, number) for number in range(3)]
    assert ("".join(pieces), note.length) == (text, len(text))


async def test_a_file_that_cannot_be_kept_gets_its_cause_and_stores_nothing(rig, chat, meanwhile):
    for caption, file, cause in (
        ("!note bob", uploaded(rig), "no other words"),
        ("!note only for bob", uploaded(rig), "no other words"),
        ("!note for bob: rates", uploaded(rig), "no other words"),
        ("!note for", uploaded(rig), "names nobody"),
        ("!note for dave", uploaded(rig), "“dave”"),
        ("!note", uploaded(rig, name="a.png", msgtype="m.image"), "a picture"),
        ("!note", uploaded(rig, b"PK\3\4", "a.docx"), "Save it as PDF"),
        ("!note", uploaded(rig, b"x" * (MAX_BYTES + 1)), "over 5 MB"),
        ("!note", uploaded(rig, pdf("rate 80", is_locked=True), "a.pdf"), "password"),
    ):
        assert cause in await rig.command(caption, **file), caption
    assert not await kept(rig)
    assert "rate 80" not in await rig.stored()


async def test_a_file_that_passes_the_childs_caps_is_refused(rig, meanwhile):
    async def fail():
        raise ChildFailed

    meanwhile.append(fail)
    assert "more time or memory" in await rig.command("!note", **uploaded(rig))


async def test_somebody_elses_file_is_not_kept(rig, meanwhile):
    await rig.say(rig.control, BOB, "rates.txt", **uploaded(rig))
    assert "you yourself" in await rig.reply(rig.control.timeline[-1], "!note")
    assert not await kept(rig)


async def test_a_logout_is_obeyed_while_a_file_is_read_and_leaves_nothing(rig, meanwhile):
    gate = rig.workers.gate()
    gate.close()
    meanwhile.append(gate.go_through)
    await rig.command("!note", **uploaded(rig))
    await rig.command("!logout")
    async with rig.database.transaction() as tx:
        assert await tx.owners.get(ALICE) is None
    gate.open()
    await rig.workers.settle()
    assert "rate 80" not in await rig.stored()


async def test_a_caption_that_is_edited_in_vain_during_the_reading_leaves_no_document(
    rig, meanwhile
):
    meanwhile.append(rig.companion.gate.go_through)
    async with rig.turn_in_flight():
        await rig.command("!note", **(file := uploaded(rig)))
        await edit(rig, last_from_alice(rig).id, "!note for nobody known", **file)
    assert not await kept(rig)
