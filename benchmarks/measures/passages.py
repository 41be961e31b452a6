"""How often the right passage is in the prompt. It counts, so a busy machine does not change it."""

from typing import Any

from benchmarks import freelancers
from benchmarks.arena import Arena
from bridge.config import Config
from bridge.relay.notes.search import NoteSearch
from tests.support.notes import OWNER, add_note, add_owner
from tests.support.store import open_store

_MATRIX = {"homeserver": "http://127.0.0.1", "user_id": "@bot:localhost", "password": "unused"}


async def run(arena: Arena) -> dict[str, Any]:
    database = await arena.stack.enter_async_context(open_store(arena.new_directory()))
    await add_owner(database)
    search = NoteSearch(Config.model_validate({"matrix": _MATRIX}), database)
    asked = arena.size(50, quick=10)

    async def missed(language: str, documents: dict[str, str]) -> list[int]:
        """The questions' lines in their file."""
        notes = [await add_note(database, text, title=name) for name, text in documents.items()]
        lines = []
        for line, question in enumerate(freelancers.questions(language)[:asked], 1):
            found = await search.for_prompt(OWNER, notes, question.text, earlier="")
            if not any(question.answer in passage.text for passage in found.passages):
                lines.append(line)
        return lines

    apart, joined = {}, {}
    for language in freelancers.LANGUAGES:
        documents = freelancers.documents(language)
        apart[language] = await missed(language, documents)
        joined[language] = await missed(language, {"all.md": "\n\n".join(documents.values())})
    return {"asked": asked, "missed": {"apart": apart, "joined": joined}}
