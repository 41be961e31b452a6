from datetime import timedelta

from bridge.core.vault import Vault
from bridge.matrix.crypto.records import Records
from tests.matrix.crypto.rig import ALICE, BOB, Clock

RECORD = {"text": "x" * 1000}


def records_in(vault):
    return Records(vault, "test:", Clock(), size=20_000, kept=timedelta(days=1))


def test_a_user_who_floods_loses_their_own_oldest_records():
    records = records_in(vault := Vault())
    records.put("alice", ALICE, RECORD)
    for number in range(100):
        records.put(str(number), BOB, RECORD)

    assert records.get("alice")
    assert records.get("99")
    assert not records.get("0")
    assert len(list(vault.all(""))) < 20


def test_a_server_that_makes_up_users_pushes_out_no_other_servers():
    records = records_in(Vault())
    for name in "abc":
        records.put(name, ALICE, RECORD)
    for number in range(100):
        records.put(str(number), f"@user{number}:flood.example", RECORD)

    assert records.names_of(ALICE) == ["a", "b", "c"]
    assert len(records.users()) < 20


def test_a_restart_gives_no_further_space():
    vault, counts = Vault(), []
    for start in range(3):
        records = records_in(vault)
        for number in range(100):
            records.put(f"{start} {number}", BOB, RECORD)
        counts.append(len(list(vault.all(""))))

    assert len(set(counts)) == 1
