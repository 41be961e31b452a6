"""The disclosure with which a call begins, for a voice whose model cannot be trusted to make it."""

import unicodedata
from collections.abc import AsyncIterator, Iterable

from bridge.calls.protocol import CallEnded, Sound
from bridge.calls.talk import Talk
from bridge.companions.openai import Synthesizer, Timing
from bridge.core.calls import Ending

ATTEMPTS = 2
"""That a model gets to recite it."""
_TIMING = Timing(speech=12.0)


class NotRecited(CallEnded):
    def __init__(self) -> None:
        super().__init__(Ending.VOICE_FAILED, "it would not say that it is an AI")


async def synthesize(talk: Talk, words: str) -> Sound | None:
    """None where `speech` is not set. Read as Markdown, an owner's name could hide the rest."""
    if not talk.config.speech.base_url:
        return None
    synthesizer = Synthesizer(talk.config.speech, timing=_TIMING)
    return Sound(await synthesizer.for_call(words))


def request_to_recite(greeting: str) -> str:
    return (
        "A voice call begins. Say exactly these words, in their own language, with nothing before "
        f"or after them:\n{greeting}"
    )


def is_recital(transcript: str, greeting: str) -> bool:
    """Case, spaces and punctuation cannot be heard."""
    return _letters(transcript) == _letters(greeting)


async def streamed(sounds: Iterable[Sound]) -> AsyncIterator[Sound]:
    for sound in sounds:
        yield sound


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
