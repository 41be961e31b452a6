"""Finding the passages that a turn needs, among the notes that its visitor may hear."""

from collections.abc import Sequence
from dataclasses import dataclass

from bridge.config import Config
from bridge.core.ids import UserId
from bridge.core.notes import Note, Passage
from bridge.store import Database


@dataclass(frozen=True, slots=True)
class Selection:
    passages: Sequence[Passage] = ()
    has_more: bool = False


class NoteSearch:
    def __init__(self, config: Config, database: Database) -> None:
        self._budget, self._database = config.assistant.note_characters, database

    async def for_prompt(
        self, owner: UserId, notes: Sequence[Note], question: str, earlier: str
    ) -> Selection:
        """`earlier` is the visitor's question before this one, which a follow-up leans on."""
        passages, left = [], self._budget
        async with self._database.transaction() as tx:
            for note in notes:
                if (left := left - note.length) >= 0:
                    passages.append(Passage(note, await tx.note_pieces.text(note.id, 0) or ""))
        return Selection(passages, has_more=left < 0)
