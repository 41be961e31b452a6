"""What notes cost: their own owner's turns, and everybody else's while a PDF is read."""

import asyncio
import textwrap
from typing import Any

from benchmarks import freelancers
from benchmarks.arena import Arena, Bridge, say
from benchmarks.standin import StandIn
from benchmarks.turns import interleaved, rest
from benchmarks.usage import until_quiet
from benchmarks.venue import BenchmarkError
from tests.support.documents import pdf
from tests.support.openai import MODEL, OpenAiSimulator

_NOTE_CHARACTERS = 5000
_SHAPES = {"one English document": "en", "one Chinese document": "zh", "many notes": "en"}
_LINES_PER_PAGE = 60


async def turns(arena: Arena) -> dict[str, Any]:
    venue, bridge, model = await _setting(arena)
    size = arena.size(5_000_000, quick=200_000)
    rooms, languages = {"none": (await _new_chat(venue, bridge))[1]}, {"none": "en"}
    first_seconds = {}
    for shape, language in _SHAPES.items():
        for name, wanted in ((f"{shape}, a tenth", size // 10), (shape, size)):
            say(f"keeping {name}")
            (owner, rooms[name]), languages[name] = await _new_chat(venue, bridge), language
            text = freelancers.diary(language, wanted).encode()[:wanted].decode(errors="ignore")
            if shape == "many notes":
                for at in range(0, len(text), _NOTE_CHARACTERS):
                    note = f"!note Diary: {text[at : at + _NOTE_CHARACTERS]}"
                    await venue.command(owner, bridge.bot, note, "Kept as")
            else:
                await venue.keep_document(owner, "diary.txt", text.encode())
            first_seconds[shape] = await venue.ask(rooms[name])
    await until_quiet(bridge.pid)
    questions = {language: freelancers.questions(language) for language in freelancers.LANGUAGES}
    samples: dict[str, list[float]] = {name: [] for name in rooms}
    async with arena.measuring(bridge, "notes"):
        for number, name in interleaved(rooms, arena.size(100, quick=10)):
            await rest()
            question = questions[languages[name]][number % len(questions["en"])]
            samples[name].append(await venue.ask(rooms[name], question.text) * 1000)
    for name, room in rooms.items():
        if name != "none":
            await _check_search(venue, model, room, languages[name])
    return {"megabytes": size / 1e6, "first_seconds": first_seconds, "milliseconds": samples}


async def beside_a_pdf(arena: Arena) -> dict[str, Any]:
    venue, bridge, model = await _setting(arena)
    file = _pdf_of(arena.size(5_000_000, quick=200_000))
    _, quiet = await _new_chat(venue, bridge)

    async def keep_and_ask(owner: str, room: str) -> None:
        await venue.keep_document(owner, "diary.pdf", file)
        await _check_search(venue, model, room, "en")

    async def sample() -> float:
        await rest()
        return await venue.ask(quiet) * 1000

    reading, calm = [], []
    async with arena.measuring(bridge, "pdf"), asyncio.TaskGroup() as tasks:
        for _ in range(arena.size(10, quick=2)):
            chat = await _new_chat(venue, bridge)
            await until_quiet(bridge.pid)
            keeping = tasks.create_task(keep_and_ask(*chat))
            while not keeping.done():
                reading.append(await sample())
            await until_quiet(bridge.pid)
            while len(calm) < len(reading):
                calm.append(await sample())
    return {"megabytes": len(file) / 1e6, "milliseconds": {"reading": reading, "calm": calm}}


async def _setting(arena: Arena) -> tuple[StandIn, Bridge, OpenAiSimulator]:
    venue, model = await arena.stand_in(), await arena.stack.enter_async_context(OpenAiSimulator())
    backend = {"type": "openai", "base_url": model.url, "model": MODEL}
    return venue, await arena.bridge(venue, backends={"local": backend}), model


async def _new_chat(venue: StandIn, bridge: Bridge) -> tuple[str, str]:
    """A new owner, and a warm room of theirs."""
    owner = venue.register("owner")
    await venue.command(owner, bridge.bot, "!login local", "is connected")
    room = await venue.open_chat(owner, bridge.bot)
    await venue.ask(room)
    return owner, room


async def _check_search(venue: StandIn, model: OpenAiSimulator, room: str, language: str) -> None:
    question, answer = {"en": ("Any cider?", "Avon Cider"), "zh": ("茶业", "青禾茶业")}[language]
    await venue.ask(room, question)
    request = next(each for each in reversed(model.ledger) if each.text == question)
    if answer not in request.prompt:
        raise BenchmarkError("a prompt lacks the passages that it should hold")


def _pdf_of(size: int) -> bytes:
    """So many characters. They compress well, so a comment fills the file up to as many bytes."""
    entries = freelancers.diary("en", size).split("\n\n")
    lines = [line for entry in entries for line in textwrap.wrap(entry, 100)]
    starts = range(0, len(lines), _LINES_PER_PAGE)
    file = pdf(*("\n".join(lines[at : at + _LINES_PER_PAGE]) for at in starts))
    body, mark, end = file.rpartition(b"startxref")
    return body + b"%".ljust(size - len(file) - 1) + b"\n" + mark + end
