"""A full-text index of some notes: a database of SQLite's FTS5, which is never on a disk."""

import json
import math
import os
import sqlite3
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing

from bridge.knowledge.passages import split
from bridge.knowledge.terms import terms_of

_NOTE = 2**32
"""A passage's id is its note's place times this, plus where in the note it starts."""
_SCHEMA = """
CREATE TABLE passages (id INTEGER PRIMARY KEY, text TEXT);
CREATE VIRTUAL TABLE terms USING fts5(
    text, content='', tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
"""
_COUNTS = """
SELECT (SELECT count(*) FROM terms WHERE terms MATCH '"' || value || '"') FROM json_each(?)
"""
# Each further passage of one note counts for less, or a long one would crowd out all the others.
_BEST = f"""
WITH matches AS MATERIALIZED (
    SELECT terms.rowid AS id, -bm25(terms) * value AS score
    FROM json_each(?) CROSS JOIN terms WHERE terms MATCH '"' || key || '"' LIMIT ?
), sums AS (SELECT id, sum(score) AS score FROM matches GROUP BY id)
SELECT score * score / row_number() OVER (PARTITION BY id / {_NOTE} ORDER BY score DESC, id), id
FROM sums ORDER BY 1 DESC, id LIMIT ?
"""
_CONNECTION_BYTES = 100_000
_CACHE_KILOBYTES = 64
_NICENESS = 10


def build_in_background(notes: Sequence[tuple[str, str]]) -> bytes:
    """For a child process, which lets the bridge have the processor first."""
    os.nice(_NICENESS)
    return build(notes)


def build(notes: Sequence[tuple[str, str]]) -> bytes:
    """From each note's title and text. It gives bytes, so that a child process can do it."""
    with closing(_connect()) as database:
        database.executescript(_SCHEMA)
        for note, (title, text) in enumerate(notes):
            for start, passage in split(text):
                id, terms = note * _NOTE + start, " ".join(terms_of(f"{title}\n{passage}"))
                database.execute("INSERT INTO passages VALUES (?, ?)", (id, passage))
                database.execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", (id, terms))
        database.execute("INSERT INTO terms (terms) VALUES ('optimize')")
        database.commit()
        database.execute("VACUUM")
        return database.serialize()


class Index:
    """A note is known by its place among those that were given. Any thread may read it."""

    def __init__(self, built: bytes) -> None:
        self._database = database = _connect()
        weakref.finalize(self, database.close)
        database.deserialize(built)
        database.execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
        self.size = len(built) + _CONNECTION_BYTES
        self.length: int = database.execute("SELECT count(*) FROM passages").fetchone()[0]

    def counts(self, terms: Iterable[str]) -> list[int]:
        """How many passages hold each term."""
        return [count for (count,) in self._database.execute(_COUNTS, [_json(list(terms))])]

    def best(
        self, weights: Mapping[str, float], counts: Mapping[str, int], matches: int, most: int
    ) -> list[tuple[float, int]]:
        """Scores and passages' ids by BM25, with `weights` for how rare each term is.

        Only so many `matches` of a term in a passage are scored, in the order of `weights`.
        FTS5 can only weigh a term by its rarity in this one index, which is divided out again.
        """
        factors = {
            term: weight / max(math.log((self.length - count + 0.5) / (count + 0.5)), 1e-6)
            for term, weight in weights.items()
            if (count := counts[term])
        }
        values = _json(factors), matches, most
        return self._database.execute(_BEST, values).fetchall() if factors else []

    def passage(self, id: int) -> tuple[int, str]:
        """Its note, and its text."""
        [(text,)] = self._database.execute("SELECT text FROM passages WHERE id = ?", [id])
        return id // _NOTE, text

    def passages_of(self, note: int, start: int, end: int) -> dict[int, str]:
        """The texts of those that start in this stretch of a note, by their ids."""
        query = "SELECT id, text FROM passages WHERE id >= ? AND id < ? ORDER BY id"
        return dict(self._database.execute(query, (note * _NOTE + start, note * _NOTE + end)))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _connect() -> sqlite3.Connection:
    # SQLite itself lets threads take turns, but Python's cache of statements does not.
    database = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0)
    database.execute("PRAGMA temp_store = MEMORY")
    return database
