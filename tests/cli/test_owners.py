"""`dailiao owners`. tests/e2e/test_check.py has it beside a real bridge, with a linked owner."""

import json
from datetime import UTC, datetime

from sqlalchemy import insert

from bridge.core.devices import Device
from bridge.store.tables import turns
from tests.cli.rig import ANN, BEN, MESSAGES, add_room, contents, dailiao


def test_the_list_shows_each_owner_and_no_token(filled):
    with filled.running():
        table, as_json = dailiao("owners", "list"), dailiao("owners", "list", "--json")
    assert table.splitlines() == [
        "OWNER    BACKEND  STATE            MODE  LINKED  CHATS  TURNS_24H",
        "@ann:hs  pouchy   no_control_room  auto  no      1      0",
        "@ben:hs  gone     shut_out         auto  no      1      1",
    ]
    assert [(row["owner"], row["turns_24h"]) for row in json.loads(as_json)] == [(ANN, 0), (BEN, 1)]
    assert "canary" not in as_json


def test_removing_erases_one_owner_alone_and_tells_them(filled):
    with filled.running() as bridge:
        said = dailiao("owners", "remove", " Ann:HS ", input="y\n")
        rows = bridge(contents)

    assert f"Removed {ANN}" in said
    assert "keeps a memory that only they can erase" in said
    assert [owner.id for owner in rows["owners"]] == [BEN]
    assert len(rows["inbox"]) == MESSAGES // 2
    [notice] = rows["outbox"]
    assert (notice.recipient, "operator has removed you" in notice.content) == (ANN, True)


def test_removing_has_half_a_reply_taken_out_of_the_chat(rig):
    async def show_half(database):
        room, now = await add_room(database), datetime.now(UTC)
        turn = {"id": "open", "room": room, "owner": ANN, "visitor": "@v:hs", "started_at": now}
        async with database.engine.begin() as connection:
            await connection.execute(insert(turns).values(**turn, has_reply=False, failures=0))
        async with database.transaction() as tx:
            part = await tx.outbox.add_preview(room, "open", {"body": "half …"}, now)
            await tx.outbox.finish(part, "$half", now)

    rig.fill().in_store(show_half)
    dailiao("owners", "remove", ANN, "--yes")
    assert [part.event for part in rig.contents()["outbox"] if part.retracted_at] == ["$half"]


def test_nobody_is_removed_without_a_yes_or_by_a_near_miss(rig):
    before = rig.fill().contents()
    assert "Nothing was changed" in dailiao("owners", "remove", ANN, input="n\n", status=2)
    assert "add --yes" in dailiao("owners", "remove", ANN, status=2)
    assert f"Did you mean {ANN}?" in dailiao("owners", "remove", "@anne:hs", "--yes", status=2)
    assert rig.contents() == before


def test_a_linked_device_is_not_forgotten_while_it_cannot_be_signed_out(rig):
    async def link(database):
        async with database.transaction() as tx:
            await tx.accounts.save_device(Device(ANN, "D", "t", linked_at=datetime.now(UTC)))

    rig.fill().in_store(link)
    before = rig.contents()
    assert "nothing was erased" in dailiao("owners", "remove", ANN, "--yes", status=1)
    assert rig.contents() == before


def states():
    return {row["owner"]: row["state"] for row in json.loads(dailiao("owners", "list", "--json"))}


def test_showing_an_owner_gives_counts_and_no_secret(filled):
    with filled.running():
        text, as_json = (
            dailiao("owners", "show", "ann:hs"),
            dailiao("owners", "show", ANN, "--json"),
        )
    facts = json.loads(as_json)
    assert (facts["owner"], facts["own_key"], facts["chats"], facts["notes"]) == (ANN, "yes", 1, 0)
    assert ["timezone", "unknown"] in [line.split() for line in text.splitlines()]
    assert "canary" not in text + as_json


def test_a_ban_stops_one_owner_erases_nothing_and_is_told_once(filled):
    with filled.running() as bridge:
        dailiao("owners", "ban", f"https://matrix.to/#/{ANN.upper()}?via=hs", "--yes")
        assert "already" in dailiao("owners", "ban", ANN, "--yes")
        rows = bridge(contents)
        assert states()[ANN] == "banned"
        assert "banned_since" in dailiao("owners", "show", ANN)
        dailiao("owners", "unban", ANN)
        assert states()[ANN] == "no_control_room"
    assert [owner.id for owner in rows["owners"] if owner.barred_at] == [ANN]
    assert len(rows["inbox"]) == MESSAGES
    assert [(each.recipient, "no longer admits" in each.content) for each in rows["outbox"]] == [
        (ANN, True)
    ]


def test_a_ban_outlasts_a_removal_and_may_come_before_an_enrolment(rig):
    rig.fill()
    dailiao("owners", "ban", ANN, "--yes")
    assert "enrol again" not in dailiao("owners", "remove", ANN, "--yes")
    assert "who is not enrolled" in dailiao("owners", "ban", "@Eve:hs", input="y\n")
    assert states() == {ANN: "banned", BEN: "shut_out", "@eve:hs": "banned"}


def test_nobody_is_banned_without_a_yes_or_by_half_an_id(rig):
    before = rig.fill().contents()
    assert "add --yes" in dailiao("owners", "ban", ANN, status=2)
    assert f"Did you mean {ANN}?" in dailiao("owners", "ban", "ann", "--yes", status=2)
    assert "access.owners" in dailiao("owners", "ban", "*:hs", "--yes", status=2)
    assert "is not banned" in dailiao("owners", "unban", ANN, status=2)
    assert rig.contents() == before
