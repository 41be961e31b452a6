"""`dailiao usage`."""

import json

import pytest

from bridge.core.spending import Payer, Spender, Totals
from tests.cli.rig import ANN, BEN, dailiao

JANUARY = ("usage", "--month", "2026-01")


async def spend(database):
    async with database.transaction() as tx:
        await tx.ledger.add(
            "2026-01", Spender(ANN, "local", Payer.OPERATOR), Totals(3, 2, 70, 9, 61)
        )
        await tx.ledger.add("2026-01", Spender(BEN, "neko", Payer.NONE), Totals(turns=4))


def test_it_shows_a_month_with_unknown_for_what_was_never_reported(filled):
    with filled.running() as bridge:
        bridge(spend)
        table, rows = dailiao(*JANUARY), json.loads(dailiao(*JANUARY, "--json"))
    assert [line.split() for line in table.splitlines()[1:]] == [
        ["2026-01", ANN, "local", "operator", "3", "70", "9", "1", "1.1"],
        ["2026-01", BEN, "neko", "none", "4", "unknown", "unknown", "4", "0.0"],
    ]
    assert [(row["input_tokens"], row["output_tokens"]) for row in rows] == [(70, 9), (None, None)]
    assert dailiao("usage", "--month", "2025-12") == "Nothing was used in 2025-12.\n"


def test_the_ledger_survives_a_backup_a_move_to_postgresql_and_a_new_key(rig, postgres):
    rig.in_store(spend)
    before = dailiao(*JANUARY)
    dailiao("backup", "copy.db")
    rig.configure(database=postgres.new_database())
    dailiao("copy-database", "--from", "copy.db")
    dailiao("rotate-key")
    assert ANN in before
    assert dailiao(*JANUARY) == before


@pytest.mark.parametrize("month", ["2026-13", "2026-0", "26-01", "January", ""])
def test_a_month_that_is_none_is_refused(rig, month):
    assert "Write it like" in dailiao("usage", "--month", month, status=2)


def test_a_month_may_lack_its_zero_and_have_stray_spaces(rig):
    rig.in_store(spend)
    assert dailiao("usage", "--month", " 2026-1 ") == dailiao(*JANUARY)
