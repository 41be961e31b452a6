"""A store of version 0.1.0 opens whole. `record.py` tells how it came by its contents."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from sqlalchemy import select

from bridge.core.cards import Approval, CardKind
from bridge.core.context import build_context
from bridge.core.devices import Trust
from bridge.core.hours import Span
from bridge.core.rooms import Presence, Role
from bridge.core.rules import Contact, Mode, Rules
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.crypto.sessions import Peer
from bridge.store import schema
from bridge.store.tables import metadata

BOT, ALICE, BOB, CAROL, ERIN = (
    f"@{name}:localhost" for name in ("bot", "alice", "bob", "carol", "erin")
)

MOVED = {
    "rooms": {"retraction", "checkpoint"},
    "turns": {"approval", "draft_number", "drafted_at", "recap"},
    "inbox": {"was_asked"},
}
"""Columns that a migration has replaced, or that are now worked out. Tests below follow them."""
RENAMED = {"draft": "card", "setting": "extras", "errand": "verification"}


@pytest.fixture
async def tx(old):
    async with old.open_store() as database, database.transaction() as tx:
        yield tx


async def chat_of(tx, owner):
    [room] = await tx.rooms.of(owner, Role.CONVERSATION)
    return room


def erins_chat(rows):
    [chat] = [row for row in rows["rooms"] if row["person"] == ERIN and row["visitor"]]
    return chat


def without_erins_chat(rows):
    """She has logged out, so it is not to be kept."""
    chat = erins_chat(rows)
    return rows | {
        "rooms": [row for row in rows["rooms"] if row is not chat],
        "inbox": [row for row in rows["inbox"] if row["room"] != chat["key"]],
    }


async def test_every_value_that_was_stored_is_still_there(old):
    before = without_erins_chat(old.rows())
    async with old.open_store():
        pass
    after = without_erins_chat(old.rows())

    assert before.pop("alembic_version") == [{"version_num": "0005"}]
    assert after["alembic_version"] == [{"version_num": schema.latest()}]
    assert {table for table in before if not before[table]} == {"replicas", "leases"}
    for table, rows in before.items():
        rows = [{RENAMED.get(name, name): value for name, value in row.items()} for row in rows]
        columns = {name for row in rows for name in row} - MOVED.get(table, set())
        assert counted(after[table], columns) == counted(rows, columns), table


def counted(rows, columns):
    return Counter(tuple((name, row[name]) for name in sorted(columns)) for row in rows)


async def test_every_row_can_be_unsealed_and_read(old):
    async with old.open_store() as database, database.engine.begin() as connection:
        read = {
            name: len((await connection.execute(select(table))).all())
            for name, table in metadata.tables.items()
        }
    assert read.items() <= {table: len(rows) for table, rows in old.rows().items()}.items()


async def test_owners_keep_their_tokens_and_rules(old, tx):
    alice, carol = await tx.owners.get(ALICE), await tx.owners.get(CAROL)

    assert (alice.backend, alice.token, alice.is_on) == ("pouchy", old.seen["alices_token"], True)
    assert alice.answers_strangers
    assert alice.rules == Rules(
        contacts={
            BOB: Contact(mode=Mode.DRAFT),
            "@eve:localhost": Contact(is_allowed=False),
            "*:example.org": Contact(is_allowed=True),
        },
        label="🤖 Alice's helper:",
        takeover=timedelta(hours=1),
        recap=True,
        timezone="Europe/Berlin",
        digest_at=8 * 60,
    )
    assert (carol.backend, carol.token, carol.is_on) == ("local", "carols-own-key", False)
    assert carol.rules == Rules(
        persona="我在旅行 🧳 until Monday.",
        timezone="Asia/Shanghai",
        hours=(Span(frozenset(range(5)), 18 * 60, 9 * 60),),
    )
    assert await tx.owners.language(CAROL) == "zh"
    assert await tx.owners.get(ERIN) is None


async def test_the_chat_of_someone_who_had_logged_out_is_erased_and_left(old):
    def stored():
        rows = old.rows()
        chat = erins_chat(rows)
        messages = [row for row in rows["inbox"] if row["room"] == chat["key"]]
        return chat["presence"], bool(chat["visitor_name"]), len(messages)

    assert stored() == ("present", True, 1)
    async with old.open_store():
        assert stored() == ("leaving", False, 0)


async def test_a_draft_still_waits_with_its_question_and_its_reply(tx):
    [draft] = await tx.cards.pending(CardKind.DRAFT, ALICE)
    [question] = await tx.inbox.waiting((await chat_of(tx, ALICE)).key)

    assert (draft.number, draft.approval) == (1, Approval.PENDING)
    assert (question.text, question.turn) == ("lunch on Friday?", draft.turn)
    reply = (await tx.turns.get(draft.turn)).reply
    assert (await tx.outbox.next_part(draft.turn)).content["body"] == f"🤖 Alice's helper: {reply}"
    [shown] = await tx.outbox.notices_of(draft.id)
    assert await tx.outbox.card_shown_by(shown.event, ALICE) == draft.id


async def test_what_the_homeserver_had_refused_is_still_to_be_done(old, tx):
    [notice] = await tx.outbox.unsent_notices(CAROL, 10)
    retracted = await tx.outbox.retracted((await chat_of(tx, CAROL)).key)

    assert "!on" in notice.content["body"]
    assert list(retracted.values()) == [old.seen["half_reply"]]


async def test_pouchy_goes_on_from_its_checkpoint(tx):
    assert json.loads(await tx.rooms.checkpoint((await chat_of(tx, ALICE)).key))["cursor"] > 0


async def test_a_models_history_is_in_the_transcript_without_the_reply_that_was_withheld(old, tx):
    chat = await chat_of(tx, CAROL)
    server = yaml.safe_load(old.recorded_config)["backends"]["local"]["base_url"]
    transcript = await tx.transcripts.read(chat, 100)
    context = build_context(transcript, server, with_recap=False, history_length=8000)

    [exchange] = context.history
    assert (exchange.question, exchange.reply) == ("你好 Carol", "You said: 你好 Carol")
    assert [turn.was_delivered for turn in transcript.turns] == [True, False]
    assert await tx.rooms.checkpoint(chat.key) is None


@pytest.mark.parametrize("user", [BOT, ALICE], ids=["bot", "linked"])
async def test_a_device_keeps_the_keys_that_it_has_published(old, tx, user):
    device = await tx.accounts.device(user)
    vault = await tx.accounts.vault(user)
    peers = {record["peer"] for _, record in vault.all("olm:session:")}
    olm = Olm(device, vault)

    assert olm.ed25519 == old.seen["fingerprints"][user][device.id]
    assert peers
    assert all(olm.sessions.of(Peer(BOB, key)) for key in peers)
    assert device.access_token.startswith("syt_")
    assert await tx.accounts.trust(user) == Trust.SIGNED
    assert await tx.accounts.is_linked(user) == (user == ALICE)


async def test_a_linked_device_still_decrypts_an_old_message(old, tx):
    keys = RoomKeys(await tx.accounts.vault(ALICE), lambda: datetime.now(UTC))
    event = keys.decrypt((await chat_of(tx, ALICE)).id, old.seen["bobs_first_message"])

    assert event["content"]["body"] == "are you there?"


async def test_a_new_room_gets_the_next_number(tx):
    now = datetime.now(UTC)
    room = await tx.rooms.add(BOT, "!new", ALICE, Role.UNDECIDED, Presence.PRESENT, now)

    assert room.key == 8
