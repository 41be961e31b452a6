"""Finding the passages that a turn needs, among the notes that its visitor may hear.

notes ─► do they all fit? ─► yes: all of them, whole
               └─► no: short notes, up to their share; then the best passages
"""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from bridge.config import Config
from bridge.core.ids import UserId
from bridge.core.notes import Note, Passage
from bridge.knowledge.passages import SHORT_NOTE
from bridge.knowledge.ranking import by_words, fuse
from bridge.relay.notes.meanings import BYTES_PER_PASSAGE, Meanings
from bridge.relay.notes.packs import Pack, Packs, read_texts
from bridge.store import Database

_SHORT_NOTES_SHARE = 0.35
"""A short note may be an instruction, which no word of a question would find."""
_FRAMING = 16
"""The characters around a passage and its title, in a prompt or a tool's result."""
_CHARACTERS_PER_CANDIDATE = 100


@dataclass(frozen=True, slots=True)
class Selection:
    passages: Sequence[Passage] = ()
    """Those that matter least come last."""
    has_more: bool = False


class NoteSearch:
    def __init__(self, config: Config, database: Database) -> None:
        self._budget, self._database = config.assistant.note_characters, database
        has_server = config.embeddings.base_url is not None
        self._meanings = Meanings(config.embeddings, database) if has_server else None
        self._packs = Packs(database, BYTES_PER_PASSAGE if has_server else 0)
        self._locks: WeakValueDictionary[UserId, asyncio.Lock] = WeakValueDictionary()

    async def for_prompt(
        self, owner: UserId, notes: Sequence[Note], question: str, earlier: str
    ) -> Selection:
        """`earlier` is the visitor's question before this one, which a follow-up leans on."""
        if sum(note.length + _framing(note) for note in notes) <= self._budget:
            texts = zip(notes, await read_texts(self._database, notes), strict=True)
            whole = [Passage(note, text) for note, text in texts if text]
            if sum(map(_cost, whole)) <= self._budget:
                return Selection(whole)
        packs, best = await self._search(owner, notes, question, earlier, self._budget)
        standing = _short_notes(packs, int(self._budget * _SHORT_NOTES_SHARE), [])
        chosen = _fitting([*standing, *best], self._budget)
        chosen += _short_notes(packs, self._budget - sum(map(_cost, chosen)), chosen)
        return Selection(chosen, has_more=True)

    async def look_up(
        self, owner: UserId, notes: Sequence[Note], query: str, budget: int
    ) -> list[Passage]:
        _, best = await self._search(owner, notes, query, "", budget)
        return _fitting(best, budget)

    async def aclose(self) -> None:
        """Stop embedding, before the store closes."""
        if self._meanings:
            await self._meanings.close()

    async def _search(
        self, owner: UserId, notes: Sequence[Note], question: str, earlier: str, budget: int
    ) -> tuple[list[Pack], list[Passage]]:
        most = 1 + budget // _CHARACTERS_PER_CANDIDATE
        # An owner's turns take one thread or one child process between them.
        async with self._locks.setdefault(owner, asyncio.Lock()):
            packs = await self._packs.of(owner, notes)
            indexes = [pack.index for pack in packs]
            best = await asyncio.to_thread(by_words, indexes, question, earlier, most)
        if self._meanings and question.strip():
            best = fuse([best, await self._meanings.rank(owner, packs, question, most)])
        return packs, [packs[at].passage(number) for at, number in best]


def _short_notes(packs: Sequence[Pack], budget: int, taken: Sequence[Passage]) -> list[Passage]:
    """Those for this very visitor come first, then their circles', and among equals the newest."""
    known = {passage.note.id for passage in taken}
    short = [
        (note, pack, at)
        for pack in packs
        for at, note in enumerate(pack.notes)
        if note.length <= SHORT_NOTE and note.id not in known
    ]
    found = []
    for note, pack, at in sorted(short, key=lambda each: _precedence(each[0])):
        if note.length + _framing(note) <= budget:
            for passage in _whole(pack, at):
                if _cost(passage) <= budget:
                    found.append(passage)
                    budget -= _cost(passage)
    return found


def _whole(pack: Pack, at: int) -> Iterator[Passage]:
    return (Passage(pack.notes[at], text) for text in pack.index.passages_of(at, 0, 1).values())


def _precedence(note: Note) -> tuple[bool, bool, int]:
    return note.audience.is_everyone, bool(note.audience.circles), -note.number


def _fitting(passages: Iterable[Passage], budget: int) -> list[Passage]:
    """A text that stands in two places is taken once."""
    found: dict[str, Passage] = {}
    for passage in passages:
        if passage.text not in found and _cost(passage) <= budget:
            found[passage.text] = passage
            budget -= _cost(passage)
    return list(found.values())


def _cost(passage: Passage) -> int:
    indentation = 2 * len(passage.text.splitlines())
    return len(passage.text) + indentation + _framing(passage.note)


def _framing(note: Note) -> int:
    return _FRAMING + (len(note.title) if note.is_document else 0)
