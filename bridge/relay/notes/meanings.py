"""Ranking passages by meaning, where the operator has named a server for embeddings.

A long document takes minutes to embed, so that goes on beside the turns, one pack after another.
Until a pack is done, its passages are found by their words alone.
"""

import asyncio
import hashlib
import json
from collections.abc import Sequence

import structlog

from bridge.companions.errors import CompanionError, Rejected
from bridge.companions.openai.embedder import MOST_TEXTS, Embedder
from bridge.config.models import Embeddings
from bridge.core.ids import NoteId, UserId
from bridge.core.wire import parse_object, texts_at
from bridge.knowledge.ranking import Place, by_meaning, signs_of
from bridge.relay.notes.packs import Pack
from bridge.store import Database
from bridge.store.queries.note_pieces import PIECE_LENGTH
from bridge.tasks import stop

log = structlog.get_logger()

BYTES_PER_PASSAGE = 400
DEADLINE_SECONDS = 2.0
_LONGEST_QUESTION = 500
"""In characters, which the smallest models can still take."""


class Meanings:
    def __init__(self, config: Embeddings, database: Database) -> None:
        self._embedder, self._model, self._database = Embedder(config), config.model, database
        self._tasks: dict[UserId, asyncio.Task[None]] = {}

    async def rank(
        self, owner: UserId, packs: Sequence[Pack], question: str, most: int
    ) -> list[Place]:
        """Empty if the server is slow, or fails."""
        started, asked = self._start(owner, packs), None
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                [asked] = await self._embedder.embed([question[-_LONGEST_QUESTION:]])
                if started:  # A few notes, or stored embeddings, are in time for this turn.
                    await asyncio.wait([started])
        except (CompanionError, TimeoutError) as error:
            if asked is None:
                log.warning("notes are ranked by words alone", cause=type(error).__name__)
        if asked is None:
            return []
        signs = [pack.signs or {} for pack in packs]
        return await asyncio.to_thread(by_meaning, signs, signs_of(asked), most)

    async def close(self) -> None:
        await stop(*self._tasks.values())

    def _start(self, owner: UserId, packs: Sequence[Pack]) -> asyncio.Task[None] | None:
        lacking = [pack for pack in packs if pack.signs is None]
        if not lacking or owner in self._tasks:
            return None
        lacking.sort(key=lambda pack: pack.size)
        task = self._tasks[owner] = asyncio.create_task(self._embed_packs(lacking))
        task.add_done_callback(lambda _: self._tasks.pop(owner))
        return task

    async def _embed_packs(self, packs: Sequence[Pack]) -> None:
        try:
            for pack in packs:
                await self._embed_pack(pack)
        except Exception as error:  # Nobody waits for this task. The next turn starts another.
            log.warning("notes are not embedded", cause=type(error).__name__)

    async def _embed_pack(self, pack: Pack) -> None:
        signs: dict[int, int] = {}
        for at, note in enumerate(pack.notes):
            for number, start in enumerate(range(0, note.length, PIECE_LENGTH)):
                if pack.expiry is None:
                    return
                passages = pack.index.passages_of(at, start, start + PIECE_LENGTH)
                found = await self._signs_of_piece(note.id, number, list(passages.values()))
                signs.update(zip(passages, found, strict=False))
        pack.signs = signs

    async def _signs_of_piece(self, note: NoteId, number: int, texts: list[str]) -> list[int]:
        """Empty if the note is gone, or the server will not take its text."""
        async with self._database.transaction() as tx:
            stored = await tx.note_pieces.embeddings(note, number)
        if stored is None:
            return []
        # Another version of the bridge may have cut the note into other passages.
        digest = hashlib.sha256("\0".join(texts).encode()).hexdigest()
        source, known = {"model": self._model, "passages": digest}, parse_object(stored)
        if source.items() <= known.items():
            return [int(each, 16) for each in texts_at(known, "signs")]
        signs: list[int] = []
        try:
            for first in range(0, len(texts), MOST_TEXTS):
                signs += map(signs_of, await self._embedder.embed(texts[first:][:MOST_TEXTS]))
        except Rejected:
            log.warning("a piece of a note is not embedded", cause="the server refuses it")
            return []
        async with self._database.transaction() as tx:
            stored = json.dumps(source | {"signs": [f"{each:x}" for each in signs]})
            await tx.note_pieces.set_embeddings(note, number, stored)
        return signs
