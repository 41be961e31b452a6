"""A question's pictures as Pouchy takes them, and what it is told where it takes none."""

import base64
from dataclasses import replace

from bridge.companions.protocol import Question
from bridge.core.media import File

UNSEEN = "\n\n[The visitor sent a picture that could not be shown to you.]"


def data_url(picture: File) -> str:
    return f"data:{picture.mime};base64,{base64.b64encode(picture.data).decode()}"


def without_pictures(question: Question) -> Question:
    return replace(question, text=(question.text + UNSEEN).lstrip(), pictures=())
