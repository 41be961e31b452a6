"""`dailiao visitors` and `dailiao why`. tests/operating/ has what they find and erase."""

import json
import stat
from datetime import UTC, datetime

from sqlalchemy import insert

from bridge.store.tables import inbox
from tests.cli.rig import ANN, BEN, MESSAGES, add_room, contents, dailiao

VISITOR = "@v:hs"


def test_a_visitor_is_shown_and_erased_across_owners(filled, monkeypatch):
    monkeypatch.setattr("bridge.store.queries.erasures.ROWS_PER_STEP", 100)
    with filled.running() as bridge:
        before = json.loads(dailiao("visitors", "show", "https://matrix.to/#/%40V:hs", "--json"))
        said = dailiao("visitors", "erase", " v:HS ", input="y\n")
        after, rows = dailiao("visitors", "show", VISITOR), bridge(contents)

    assert [(it["owner"], it["messages"], it["turns"]) for it in before] == [
        (ANN, MESSAGES // 2, 0),
        (BEN, MESSAGES // 2, 1),
    ]
    assert f"Erased the chats of {VISITOR} with {ANN}, {BEN}." in said
    assert "Backups from before now" in said
    assert after.splitlines()[2].split() == [BEN, "1", *"00000", "no", "no"]
    assert rows["inbox"] == set()
    assert [(turn.visitor, turn.bills) for turn in rows["turns"]] == [("", 1)]


def test_nobody_is_erased_without_a_yes_or_by_a_near_miss(rig):
    before = rig.fill().contents()
    assert "add --yes" in dailiao("visitors", "erase", VISITOR, status=2)
    assert f"mean {VISITOR}? Nothing was changed" in dailiao("visitors", "erase", "@vv:hs", "-y")
    assert "is not a Matrix id" in dailiao("visitors", "erase", "v", "--yes", status=2)
    assert rig.contents() == before


def test_a_backend_that_is_down_is_named_and_asked_again_by_the_next_run(rig):
    neko = {"type": "neko", "base_url": rig.nowhere, "template": "x"}
    rig.fill().configure(backends=rig.keys["backends"] | {"cat": neko})
    for _ in range(2):
        said = dailiao("visitors", "erase", VISITOR, "--yes", status=1)
        assert said.count("`cat` could not be made to forget") == 1
        assert rig.contents()["inbox"] == set()


def test_an_export_goes_into_a_new_file_that_nobody_else_can_read(rig):
    file = rig.fill().directory / "v.json"
    dailiao("visitors", "export", VISITOR, "--output", file)
    printed = json.loads(dailiao("visitors", "export", VISITOR))

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert json.loads(file.read_text())["owners"] == printed["owners"]
    assert printed["owners"][0]["chats"][0]["messages"][0]["text"] == "你好\0 0"
    assert "exists already" in dailiao("visitors", "export", VISITOR, "-o", rig.file, status=2)
    assert "Cannot write" in dailiao("visitors", "export", VISITOR, "-o", "no/v.json", status=2)


def test_nothing_that_others_have_chosen_can_steer_the_terminal(rig):
    async def add(database):
        room, hostile = await add_room(database, name="!\x1b]0;x\a:hs"), "\x9b2J\u202e"
        row = {"room": room, "event": f"${hostile}", "sender": VISITOR, "text": hostile}
        async with database.engine.begin() as connection:
            await connection.execute(insert(inbox).values(**row, sent_at=datetime.now(UTC)))

    rig.fill().in_store(add)
    for arguments in (("why", ANN), ("why", "--json", ANN), ("visitors", "export")):
        said = dailiao(*arguments, VISITOR)
        assert "2J" in said
        assert said.replace("\n", "").isprintable()


def test_why_names_the_reason_or_the_slip_and_shows_no_text(rig):
    rig.fill()
    said = dailiao("why", "Ann:hs", VISITOR, "--last", "2")
    assert "left to the owner (no_control_room). The owner was in no room with the bot." in said
    assert ("$448" in said, "$444" in said, "你好" in said) == (True, False, False)
    assert "is shut out" in dailiao("why", BEN, VISITOR)
    dailiao("owners", "ban", ANN, "--yes")
    assert "is banned" in dailiao("why", ANN, VISITOR)
    assert f"{VISITOR} is not an owner" in dailiao("why", VISITOR, ANN, status=2)
