"""Filling a stopped bridge's SQLite store, by copying rows that the bridge itself wrote."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.arena import Bridge
from benchmarks.venue import BenchmarkError
from bridge.store.places import DATABASE_FILE

_HISTORY_MICROSECONDS = 6 * 86_400 * 10**6
"""Within the default retention, so that nothing is pruned."""


@contextmanager
def store_of(bridge: Bridge) -> Iterator[sqlite3.Connection]:
    file = Path(bridge.runner.config["data_dir"]) / DATABASE_FILE
    with closing(sqlite3.connect(file)) as store:
        store.execute("PRAGMA cache_size = -1000000")
        store.execute("PRAGMA temp_store = MEMORY")
        with store:
            yield store


def add_conversations(store: sqlite3.Connection, chats: Sequence[tuple[str, str, str]]) -> None:
    """Each chat is a room's id, its owner and its visitor."""
    store.execute("CREATE TEMP TABLE source (room, owner, visitor)")
    store.executemany("INSERT INTO source VALUES (?, ?, ?)", chats)
    changes = {"key": "NULL", "id": "s.room", "person": "s.owner", "visitor": "s.visitor"}
    _copy(store, "rooms", "role = 'conversation'", changes | {"checkpoint": "NULL"})
    store.execute("DROP TABLE source")


def add_history(store: sqlite3.Connection, messages: int) -> None:
    """Each with its turn and its reply, spread evenly over the conversations and over six days."""
    store.execute(
        "CREATE TEMP TABLE chats (place INTEGER PRIMARY KEY, room INTEGER, owner, visitor)"
    )
    chats = store.execute(
        "INSERT INTO chats SELECT NULL, key, person, visitor FROM rooms WHERE role = 'conversation'"
    ).rowcount
    began, step = time.time_ns() // 1000 - _HISTORY_MICROSECONDS, _HISTORY_MICROSECONDS // messages
    store.execute(
        "CREATE TEMP TABLE source AS"
        " WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT ?)"
        " SELECT room, owner, visitor, lower(hex(randomblob(16))) AS turn, ? + n * ? AS moment"
        " FROM numbers CROSS JOIN chats ON place = 1 + n % ?",
        (messages, began, step, chats),
    )
    shared = {"room": "s.room", "finished_at": "s.moment"}
    queued = shared | {"number": "NULL", "turn": "s.turn", "event": "'$' || hex(randomblob(21))"}
    people = {"owner": "s.owner", "visitor": "s.visitor"}
    for table, changes in {
        "inbox": queued | {"sender": "s.visitor", "sent_at": "s.moment"},
        "turns": shared | people | {"id": "s.turn", "started_at": "s.moment"},
        "outbox": queued | {"part": "s.turn || '.0'", "created_at": "s.moment"},
    }.items():
        is_turn = "" if table == "turns" else " AND turn IS NOT NULL"
        _copy(store, table, f"finished_at IS NOT NULL{is_turn}", changes)


def _copy(store: sqlite3.Connection, table: str, model: str, changes: Mapping[str, str]) -> None:
    """Copy the first row that fits `model`, once for each row `s` of the table `source`."""
    columns = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changes.get(column, f'model."{column}"') for column in columns)
    store.execute(f"CREATE TEMP TABLE model AS SELECT * FROM {table} WHERE {model} LIMIT 1")
    copied = store.execute(f"INSERT INTO {table} SELECT {values} FROM model CROSS JOIN source s")
    if not copied.rowcount:
        raise BenchmarkError(f"the table {table} has no row to copy")
    store.execute("DROP TABLE model")
