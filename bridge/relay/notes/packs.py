"""The indexes that the process holds, each of one pack of notes.

A pack is made only of notes that one visitor may hear, and is known by their ids. Notes never
change, so no pack is ever out of date: one that nobody asks for any more just leaves.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import structlog

from bridge.children import ChildFailed, Children
from bridge.core.audience import Audience
from bridge.core.ids import NoteId, UserId
from bridge.core.notes import Note, Passage
from bridge.knowledge.index import Index, build, build_in_background
from bridge.knowledge.passages import SHORT_NOTE
from bridge.store import Database
from bridge.store.queries.note_pieces import PIECE_LENGTH

log = structlog.get_logger()

MOST_BYTES = 256_000_000
IDLE_SECONDS = 600.0
_SMALL_PACK = 20_000
"""In characters. It is indexed in a few milliseconds, far sooner than a child process starts."""
_LARGE_PACK = 2_000_000
_NOTES_PER_READ = 50
_BUILDERS = Children(at_once=2, megabytes=500, cpu_seconds=45)

_Key = tuple[NoteId, ...]


@dataclass(slots=True, eq=False)
class Pack:
    owner: UserId
    notes: Sequence[Note]
    index: Index
    size: int
    signs: dict[int, int] | None = field(default=None, repr=False)
    """Of each passage's embedding, once all have been fetched."""
    expiry: asyncio.TimerHandle | None = None
    """Set while the pack is kept."""

    def passage(self, id: int) -> Passage:
        note, text = self.index.passage(id)
        return Passage(self.notes[note], text)


class Packs:
    def __init__(self, database: Database, bytes_per_passage: int) -> None:
        """`bytes_per_passage` is the room to leave for embeddings."""
        self._database, self._bytes_per_passage = database, bytes_per_passage
        self._kept: dict[_Key, Pack] = {}
        """The one used longest ago comes first."""

    async def of(self, owner: UserId, notes: Sequence[Note]) -> list[Pack]:
        """An owner's calls must come one at a time, so that they share each build."""
        packs = []
        for group in _groups(notes):
            key = tuple(note.id for note in group)
            try:
                packs.append(self._kept.get(key) or await self._build(owner, group))
            except ChildFailed as failure:
                log.warning("some notes cannot be searched", cause=str(failure))
            else:
                self._keep(key, packs[-1])
        return packs

    async def _build(self, owner: UserId, notes: Sequence[Note]) -> Pack:
        titles = [note.title if note.is_document else "" for note in notes]
        sources = list(zip(titles, await read_texts(self._database, notes), strict=True))
        if sum(note.length for note in notes) <= _SMALL_PACK:
            built = await asyncio.to_thread(build, sources)
        else:
            built = await _BUILDERS.run(build_in_background, sources)
        index = await asyncio.to_thread(Index, built)
        return Pack(owner, notes, index, index.size + index.length * self._bytes_per_passage)

    def _keep(self, key: _Key, pack: Pack) -> None:
        is_new = key not in self._kept
        self._drop(key)
        self._kept[key] = pack
        pack.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, key)
        while is_new and sum(each.size for each in self._kept.values()) > MOST_BYTES:
            self._drop(self._most_dispensable())

    def _drop(self, key: _Key) -> None:
        if (pack := self._kept.pop(key, None)) and pack.expiry:
            pack.expiry.cancel()
            pack.expiry = None

    def _most_dispensable(self) -> _Key:
        """Whoever takes the most gives way, so that one owner cannot push out all others."""
        sizes: Counter[UserId] = Counter()
        for pack in self._kept.values():
            sizes[pack.owner] += pack.size
        [(owner, _)] = sizes.most_common(1)
        return next(key for key, pack in self._kept.items() if pack.owner == owner)


def _groups(notes: Sequence[Note]) -> Iterator[list[Note]]:
    """Notes of one audience are heard together, so all who hear them get the same packs.

    A new note changes only the last pack of its kind, and a short one's is small.
    """
    kinds: defaultdict[tuple[Audience, int], list[Note]] = defaultdict(list)
    for note in notes:
        kinds[note.audience, _SMALL_PACK if note.length <= SHORT_NOTE else _LARGE_PACK].append(note)
    for (_, most), alike in kinds.items():
        start = length = 0
        for end, note in enumerate(alike):
            if length and length + note.length > most:
                yield alike[start:end]
                start, length = end, 0
            length += note.length
        yield alike[start:]


async def read_texts(database: Database, notes: Sequence[Note]) -> list[str]:
    """In many short transactions. The text of a note that is removed meanwhile is empty."""
    pieces: dict[NoteId, list[str]] = {note.id: [] for note in notes}
    for start in range(0, max((note.length for note in notes), default=0), PIECE_LENGTH):
        longer = [note.id for note in notes if note.length > start]
        for first in range(0, len(longer), _NOTES_PER_READ):
            some = longer[first : first + _NOTES_PER_READ]
            async with database.transaction() as tx:
                found = await tx.note_pieces.texts(some, start // PIECE_LENGTH)
            await asyncio.sleep(0)  # On SQLite, a transaction that only reads lets no other run.
            for note in some:
                pieces[note] = [*pieces[note], found[note]] if note in found else []
    return ["".join(pieces[note.id]) for note in notes]
