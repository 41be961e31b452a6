"""A full-text index of some notes: a database of SQLite's FTS5, which is never on a disk."""

import json
import math
import sqlite3
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing

from bridge.knowledge.passages import split
from bridge.knowledge.terms import terms_of

_SCHEMA = """
CREATE TABLE passages (id INTEGER PRIMARY KEY, note INTEGER, start INTEGER, text TEXT);
CREATE INDEX by_place ON passages (note, start);
CREATE VIRTUAL TABLE terms USING fts5(
    text, content='', tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
"""
_COUNTS = """
SELECT (SELECT count(*) FROM terms WHERE terms MATCH '"' || value || '"') FROM json_each(?)
"""
_BEST = """
WITH matches AS MATERIALIZED (
    SELECT terms.rowid AS id, -bm25(terms) * value AS score
    FROM json_each(?) CROSS JOIN terms WHERE terms MATCH '"' || key || '"'
)
SELECT sum(score) AS total, id FROM matches GROUP BY id ORDER BY total DESC, id LIMIT ?
"""
_CONNECTION_BYTES = 100_000
_CACHE_KILOBYTES = 64


def build(notes: Sequence[tuple[str, str]]) -> bytes:
    """From each note's title and text. It gives bytes, so that a child process can do it."""
    with closing(_connect()) as database:
        database.executescript(_SCHEMA)
        number = 0
        for note, (title, text) in enumerate(notes):
            for start, passage in split(text):
                row, terms = (number, note, start, passage), terms_of(f"{title}\n{passage}")
                database.execute("INSERT INTO passages VALUES (?, ?, ?, ?)", row)
                database.execute(
                    "INSERT INTO terms (rowid, text) VALUES (?, ?)", (number, " ".join(terms))
                )
                number += 1
        database.execute("INSERT INTO terms (terms) VALUES ('optimize')")
        database.commit()
        database.execute("VACUUM")
        return database.serialize()


class Index:
    """Its passages are numbered from 0, and so are its notes. Any thread may read it."""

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
        self, weights: Mapping[str, float], counts: Mapping[str, int], most: int
    ) -> list[tuple[float, int]]:
        """Scores and passages by BM25, with `weights` for how rare each term is.

        FTS5 can only weigh a term by its rarity in this one index, which is divided out again.
        """
        factors = {
            term: weight / max(math.log((self.length - count + 0.5) / (count + 0.5)), 1e-6)
            for term, weight in weights.items()
            if (count := counts[term])
        }
        return self._database.execute(_BEST, (_json(factors), most)).fetchall() if factors else []

    def passage(self, number: int) -> tuple[int, str]:
        """Its note, and its text."""
        query = "SELECT note, text FROM passages WHERE id = ?"
        note, text = self._database.execute(query, [number]).fetchone()
        return note, text

    def passages_of(self, note: int, start: int, end: int) -> dict[int, str]:
        """The texts of those that begin in this stretch of a note."""
        query = "SELECT id, text FROM passages WHERE note = ? AND start >= ? AND start < ?"
        return dict(self._database.execute(f"{query} ORDER BY start", (note, start, end)))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _connect() -> sqlite3.Connection:
    # SQLite itself lets threads take turns, but Python's cache of statements does not.
    database = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0)
    database.execute("PRAGMA temp_store = MEMORY")
    return database
