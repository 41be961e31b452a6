import pytest

from bridge.commands import keeping
from bridge.core.audience import EVERYONE, Audience
from bridge.core.cards import CardKind
from bridge.core.rooms import Role
from bridge.relay import notices
from bridge.store.queries.transcripts import Transcripts
from bridge.texts import Phrase
from tests.commands.note_rig import edit, heard, kept, last_from_alice, pill
from tests.relay.rig import ALICE, BOB, CAROL, TOKEN

WANG = "@wang:hs:8448"


@pytest.fixture
async def chats(rig):
    bob, carol, wang = [await rig.chat(visitor) for visitor in (BOB, CAROL, WANG)]
    await wang.change(names={WANG: "王和平"})
    return bob, carol, wang


def only(*people):
    return Audience(people=frozenset(people))


async def test_each_visitor_hears_only_their_own_notes(rig, chats):
    bob, carol, _ = chats
    assert "note 1. Who may hear it: everyone" in await rig.command("!note I open at 9:30")
    assert f"note 2. Who may hear it: {BOB}" in await rig.command("!note for Bob: rate: 80")
    assert await heard(bob) == ["I open at 9:30", "rate: 80"]
    assert await heard(carol) == ["I open at 9:30"]


async def test_an_audience_is_read_as_people_write_it(rig, chats):
    for command, audience in {
        "!NOTE FOR BOB:x": only(BOB),
        "`!note for bob: x`": only(BOB),
        "!note `for bob:` x": only(BOB),
        "!note for @BOB:HS: x": only(BOB),
        "!note for @bob: x": only(BOB),
        "!note for ｂｏｂ ：\r\nx": only(BOB),
        f"!note for {WANG}: x": only(WANG),
        "!note for @New:Example.org:x": only("@new:example.org"),
        "!note for https://matrix.to/#/%40bob%3Ahs?via=hs: x": only(BOB),
        "!note for https://matrix.to/#/@bob:hs: x": only(BOB),
        f"!note for bob, {WANG}, and Carol: x": only(BOB, CAROL, WANG),
        f"!note for {BOB} {CAROL}: x": only(BOB, CAROL),
        "！笔记给王和平：x": only(WANG),
        "!筆記 給王和平、bob和carol：x": only(BOB, CAROL, WANG),
        "!笔记给@carol：example.org：x": only(CAROL),
        "!note for everyone: x": EVERYONE,
        "!笔记给所有人：x": EVERYONE,
    }.items():
        await rig.command(command)
        assert [(note.audience, note.title) for note in await kept(rig)] == [(audience, "x")], (
            command
        )
        await rig.command(f"!unnote {(await kept(rig))[0].number}")


async def test_a_note_whose_audience_is_in_doubt_is_not_kept(rig, chats):
    await rig.command("!circle clients add bob")
    for words in (
        *("for bob 80", "For: 80", "for bob:", "for : 80", "for dave: 80", "for bob\nrate: 80"),
        *("for @bob:hs 80", "for bob and dave: 80", "for everyone except bob: 80", "for ,: 80"),
        *("for everyone, bob: 80", "给王和平八十", "給：80", "ｆｏｒ bob 80", "forbob: 80"),
        *("only for bob: 80", "Only for Dave: 80", "to bob: 80", "to dave: 80", "to bob 80"),
        *("bob: 80", "Clients: 80", "@bob:hs 80", "@dave 80", "fro bob: 80", "fro dave: 80"),
        *("fro bob 80", "(for bob) 80", "**for bob:** 80", "private: 80", "80 (bob only)"),
        *(
            "80, don't tell Carol",
            "80 for clients",
            "只给小王：80",
            "仅王和平可见 80",
            "王和平：80",
            "",
        ),
    ):
        told = await rig.command(f"!note {words}")
        assert "`!note for everyone: <text>`" in told, words
        assert not await kept(rig), words


async def test_ordinary_notes_need_no_heading(rig, chats):
    texts = (
        *("Formal tone, please", "Price for a logo: 500", "Bob is my accountant", "Bobsleigh: no"),
        *(
            "I only work from 9:30",
            "To book, see https://example.org",
            "报价：五百",
            "只做标志设计",
        ),
    )
    for text in texts:
        await rig.command(f"!note {text}")
    assert [(note.title, note.audience) for note in await kept(rig)] == [
        (text, EVERYONE) for text in texts
    ]


@pytest.mark.parametrize(
    ("body", "formatted"),
    [
        ("!note for Bob: 10:30", f"!note for {pill(CAROL, 'Bob')}: 10:30"),
        ("!note for or:10:30", f"<p>!note for {pill(CAROL, 'or')}:10:30</p>"),
        ("!笔记给Bob：10:30", f"!笔记给{pill(CAROL, 'Bob')}：10:30"),
        (f"!note for [Bob](https://matrix.to/#/{CAROL}):10:30", ""),
    ],
)
async def test_a_pill_means_its_id_whatever_name_it_shows(rig, chat, body, formatted):
    await rig.command(body, formatted_body=formatted)
    assert [(note.audience, note.title) for note in await kept(rig)] == [(only(CAROL), "10:30")]


async def test_taking_a_name_wins_nobody_a_note(rig, chats):
    _, carol, wang = chats
    await rig.command("!circle clients add bob")
    await rig.command("!note for bob: before")
    for name, is_kept in {
        "Bob": False,
        "bob and carol": False,
        "clients": True,
        "@clients": True,
        BOB: True,
        f"{BOB}, {CAROL}": True,
    }.items():
        await wang.change(names={WANG: name})
        assert ("Kept" in await rig.command(f"!note for {name}: secret")) is is_kept, name
    assert await heard(wang) == []
    assert await heard(carol) == ["secret"]


async def test_an_id_with_no_chat_is_pointed_out(rig, chat):
    assert "no chat of yours with @bbo:hs" in await rig.command("!note for @bbo:hs: x")
    assert "no chat" not in await rig.command(f"!note for {BOB}: x")


async def test_each_edit_replaces_the_note(rig, chats):
    bob, carol, _ = chats
    await rig.command("!note rate 80")
    event = last_from_alice(rig).id
    assert "number 1, is removed" in await edit(rig, event, "!note for bob: rate 80")
    assert await heard(carol) == []
    assert "number 2, is removed" in await edit(rig, event, "!note for bob: rate 90")
    assert await heard(bob) == ["rate 90"]


async def test_an_edit_that_is_refused_still_takes_the_public_note_away(rig):
    await rig.command("!note rate 80")
    told = await edit(rig, last_from_alice(rig).id, "!note for bbo: rate 80")
    assert "kept nothing" in told
    assert "number 1, is removed" in told
    assert not await kept(rig)


async def test_a_note_that_outlives_its_message_is_pointed_out(rig):
    await rig.command("!note rate 80")
    event = last_from_alice(rig).id
    assert "`!unnote 1`" in await edit(rig, event, "oops")
    await rig.post(rig.control, ALICE, {"redacts": event}, "m.room.redaction")
    assert len(rig.notices("which is still kept")) == 2


async def test_a_reply_to_ones_own_note_replaces_nothing(rig):
    await rig.command("!note one")
    await rig.reply(last_from_alice(rig), "!note two")
    assert [note.title for note in await kept(rig)] == ["one", "two"]


async def test_a_removed_note_leaves_the_history_and_its_number_is_not_reused(rig, chat):
    await rig.command("!note rate 80")
    await chat.write("rate?")
    assert "no note 7" in await rig.command("!unnote 1, 7")
    assert "note's number" in await rig.command("!unnote rate")
    assert "may still remember" in await rig.command("!unnote #1")
    assert await heard(chat) == []
    async with rig.database.transaction() as tx:
        assert (await tx.turns.get(next(iter(rig.companion.turns)))).is_redacted
    assert "note 2" in await rig.command("!note rate 90")


async def test_notes_are_sealed_and_go_with_logout(rig, tmp_path):
    await rig.command("!note for @zebulon:hs: marmalade")
    assert "marmalade" in await rig.stored()
    on_disk = b"".join(file.read_bytes() for file in (tmp_path / "data").iterdir())
    assert ALICE.encode() in on_disk
    assert b"marmalade" not in on_disk
    assert b"zebulon" not in on_disk
    await rig.command("!logout")
    assert "marmalade" not in await rig.stored()
    await rig.command(f"!login {TOKEN}")
    assert not await kept(rig)


@pytest.mark.parametrize(("limit", "value"), [("MAX_NOTES", 2), ("MAX_CHARACTERS", 7)])
async def test_a_note_past_a_limit_is_refused_but_an_edit_fits(rig, monkeypatch, limit, value):
    monkeypatch.setattr(keeping, limit, value)
    await rig.command("!note one")
    await rig.command("!note two")
    event = last_from_alice(rig).id
    assert "Make room" in await rig.command("!note six")
    await edit(rig, event, "!note ten")
    assert [note.title for note in await kept(rig)] == ["one", "ten"]


async def test_the_list_shows_what_one_person_may_hear(rig, chats):
    await rig.command("!circle clients add carol")
    for words in ("open", "for bob: discount", "for clients: rates"):
        await rig.command(f"!note {words}")
    assert "For the circle clients:\n• 3: rates" in await rig.command("!notes")
    for who, titles in {
        "bob": {"open", "discount"},
        "for Carol": {"open", "rates"},
        "clients": {"open", "rates"},
        "everyone": {"open"},
    }.items():
        told = await rig.command(f"!notes {who}")
        assert {title for title in ("open", "discount", "rates") if title in told} == titles
    assert f"clients ({CAROL}).\n> rates" in await rig.command("!notes 3")


async def test_a_long_list_comes_in_pages(rig, chat, monkeypatch):
    monkeypatch.setattr("bridge.commands.note_lists.MOST_LISTED", 2)
    for word in ("one", "two", "six"):
        await rig.command(f"!note {word}")
    first = await rig.command("!notes bob")
    assert "• 2: two\n• 3: six\nOlder ones: 1. `!notes bob before 2`" in first
    assert "• 1: one\n`" in await rig.command("!notes bob before 2")
    assert "`!笔记列表 2之前`" in await rig.command("!笔记列表")
    assert "• 1：one\n`" in await rig.command("!笔记列表2之前")


async def test_why_names_the_notes_that_the_reply_had(rig, chat):
    for words in ("open", "for bob: discount", f"for {CAROL}: rates"):
        await rig.command(f"!note {words}")
    await chat.write("hello")
    await rig.command("!unnote 1")
    told = await rig.command("!why")
    assert "• 1: removed since\n• 2: discount" in told
    assert "rates" not in told


@pytest.fixture
async def offer(rig, chats):
    async with rig.database.transaction() as tx:
        room = next(it for it in await tx.rooms.of(ALICE, Role.CONVERSATION) if it.visitor == BOB)
        card = await tx.cards.add(CardKind.NOTE_OFFER, room, None, tx.now, "From March")
        await notices.tell(tx, ALICE, Phrase("lines", lines="Keep it?"), card.id)
    await rig.sync()
    return rig.control.from_the_bridge()[-1]


async def test_a_thumb_keeps_an_offered_note_once_for_that_visitor(rig, offer):
    await rig.react(offer, "👍")
    await rig.react(offer, "👍")
    assert [(note.audience, note.title) for note in await kept(rig)] == [(only(BOB), "From March")]


@pytest.mark.parametrize(
    ("reply", "notes"),
    [
        ("Yes!", [(only(BOB), "From March")]),
        ("不用了", []),
        ("for everyone", [(EVERYONE, "From March")]),
        ("for carol: From May", [(only(CAROL), "From May")]),
        ("he haggles too much", []),
    ],
)
async def test_a_reply_to_an_offer_keeps_only_what_it_plainly_asks_for(rig, offer, reply, notes):
    assert await rig.reply(offer, reply)
    assert [(note.audience, note.title) for note in await kept(rig)] == notes


async def test_removing_many_notes_goes_through_each_chat_once(rig, chat, monkeypatch):
    visits, withhold = [], Transcripts.withhold_replies_since

    async def counted(self, room, moment):
        visits.append(room)
        await withhold(self, room, moment)

    monkeypatch.setattr(Transcripts, "withhold_replies_since", counted)
    for text in ("one", "two", "for bob: three"):
        await rig.command(f"!note {text}")
    await rig.command("!unnote 1 2 3")
    assert len(visits) == 1
