"""What Pouchy is told where it takes no pictures."""

from dataclasses import replace

from bridge.companions.pictures import PICTURE_UNSEEN
from bridge.companions.protocol import Question

UNSEEN = f"\n\n{PICTURE_UNSEEN}"


def without_pictures(question: Question) -> Question:
    return replace(question, text=(question.text + UNSEEN).lstrip(), pictures=())
