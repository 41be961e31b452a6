"""Two invented freelancers, a designer and a photographer: their notes, and what visitors ask.

A model wrote and labelled all of it before any ranking existed. So that the score keeps its
meaning, no question or document is edited to suit the ranking.
"""

import random
from dataclasses import dataclass
from pathlib import Path

LANGUAGES = ("en", "zh")
_HERE = Path(__file__).parent
_DIARY_CHARACTERS = 100_000


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    answer: str
    """Words that stand in the right passage, and nowhere else."""


def questions(language: str) -> list[Question]:
    lines = (_HERE / language / "questions.tsv").read_text("utf-8").splitlines()
    return [Question(*line.split("\t")) for line in lines]


def documents(language: str) -> dict[str, str]:
    """By file name. The diary answers no question, but speaks of the same things."""
    files = sorted((_HERE / language).glob("*.md"))
    written = {file.name: file.read_text("utf-8") for file in files}
    return written | {f"diary-{language}.txt": diary(language, _DIARY_CHARACTERS)}


def diary(language: str, characters: int, seed: int = 0) -> str:
    """Entries on past jobs, drawn from the lists in `diary.txt`: clients, jobs and remarks."""
    lists = (_HERE / language / "diary.txt").read_text("utf-8").split("\n\n")
    clients, jobs, remarks = (each.splitlines() for each in lists)
    dice, entries, length = random.Random(seed), [], 0
    while length < characters:
        day = f"{dice.randint(2017, 2025)}-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"
        job, said = dice.choice(jobs), " ".join(dice.sample(remarks, 3))
        entry = f"{day} {dice.choice(clients)}, {job}. {said}"
        entries.append(entry.format(n=dice.randint(2, 30), job=job))
        length += len(entries[-1]) + 2
    return "\n\n".join(entries)[:characters]
