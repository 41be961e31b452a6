import asyncio

import pytest

from bridge.config import Config
from bridge.core.spending import Payer, Spender, Totals, month_of
from bridge.relay.budgets import what_stops_a_turn
from tests.relay.rig import MATRIX

MONTH = "2026-01"
ANN, ANNS_KEY = (Spender("@ann:hs", "local", payer) for payer in (Payer.OPERATOR, Payer.OWNER))
BEN = Spender("@ben:hs", "local", Payer.NONE)


async def test_sums_are_by_month_owner_backend_and_key(database):
    async with database.transaction() as tx:
        for spender in (ANN, ANN, ANNS_KEY, BEN, Spender(ANN.owner, "other", Payer.NONE)):
            await tx.ledger.add(MONTH, spender, Totals(1, 1, 2**31, 2, 3))
        await tx.ledger.add("2026-02", ANN, Totals(turns=50))
        assert (await tx.ledger.by_spender(MONTH))[ANN] == Totals(2, 2, 2**32, 4, 6)
        assert list(await tx.ledger.by_spender(MONTH, BEN.owner)) == [BEN]
        assert (await tx.ledger.of_owner(MONTH, ANN.owner)).turns == 4
        assert (await tx.ledger.of_backend(MONTH, "local", with_own_keys=False)).turns == 3
        assert (await tx.ledger.of_backend(MONTH, "local", with_own_keys=True)).turns == 4
        assert await tx.ledger.of_owner("2025-12", ANN.owner) == Totals()


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
async def test_two_transactions_add_for_one_owner_without_waiting(database):
    async with database.transaction() as tx:
        await tx.ledger.add(MONTH, ANN, Totals(turns=1))
    async with database.transaction() as first, database.transaction() as second:
        for tx in (first, second, first, second):
            await tx.ledger.add(MONTH, ANN, Totals(turns=1))
    async with database.transaction() as tx:
        assert await tx.ledger.by_spender(MONTH) == {ANN: Totals(turns=5)}


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
async def test_owners_who_start_together_take_no_more_turns_than_a_budget_has(database):
    neko = {"template": "Cat", "budget": {"turns": 3}}
    config = Config.model_validate({"matrix": MATRIX, "backends": {"neko": neko}})

    async def start(number):
        spender = Spender(f"@{number}:hs", "neko", Payer.NONE)
        async with database.transaction() as tx:
            if await what_stops_a_turn(tx, config, spender):
                return False
            await tx.ledger.add(month_of(tx.now), spender, Totals(turns=1))
            return True

    assert sum(await asyncio.gather(*map(start, range(20)))) == 3
