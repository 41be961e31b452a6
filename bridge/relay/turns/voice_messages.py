"""`!voice on` for a backend that has no voice of its own."""

from dataclasses import replace

import structlog

from bridge.companions.errors import CompanionError
from bridge.companions.openai import Synthesizer, Timing
from bridge.companions.protocol import Reply
from bridge.config.models import Speech
from bridge.core.decide import flaw_of_reply
from bridge.core.speech import joined, sentences_of

log = structlog.get_logger()

_TIMING = Timing(speech=30.0)
"""The text waits for its speech, since the two are stored together."""


async def with_voice_message(reply: Reply, config: Speech) -> Reply:
    """The reply has been filtered. A failure loses only the speech."""
    if flaw_of_reply(reply.text) or not (words := joined(sentences_of(reply.text))):
        return reply
    try:
        return replace(reply, speech=await Synthesizer(config, timing=_TIMING).voice_message(words))
    except CompanionError as error:
        log.warning("a reply goes unspoken", cause=str(error))
        return reply
