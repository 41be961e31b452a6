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
    config, results = Config.model_validate({"matrix": _MATRIX}), {}
    search = NoteSearch(config, database)
    for language in freelancers.LANGUAGES:
        documents = freelancers.documents(language)
        notes = [await add_note(database, text, title=name) for name, text in documents.items()]
        questions, missed = freelancers.questions(language)[:: arena.size(1, quick=5)], []
        for line, question in enumerate(questions, 1):
            found = await search.for_prompt(OWNER, notes, question.text, earlier="")
            if not any(question.answer in passage.text for passage in found.passages):
                missed.append(line)
        characters = sum(note.length for note in notes)
        results[language] = {"asked": len(questions), "missed": missed, "characters": characters}
    return {"budget": config.assistant.note_characters, "languages": results}
