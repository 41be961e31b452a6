"""N.E.K.O's audio mode, on the caller's own character.

It gets no briefing: any text would end the audio session, and all that outlasts a session stays in
the character's memory, from which a note could not be taken back.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from bridge.calls.protocol import Sound, Voice
from bridge.calls.talk import Talk
from bridge.calls.voices import greeting
from bridge.calls.voices.dialogue import Dialogue
from bridge.calls.voices.live import LiveVoice, in_time
from bridge.companions.protocol import HasAudioMode


@asynccontextmanager
async def open_voice(talk: Talk) -> AsyncIterator[Voice | None]:
    if not isinstance(companion := talk.companion, HasAudioMode):
        yield None
        return
    voice = None
    async with AsyncExitStack() as stack:
        async with in_time():
            sound = None if talk.config.speech.base_url else await _recite(talk, companion)
            if session := await stack.enter_async_context(companion.audio_mode(talk.chat)):
                sound = sound or await greeting.synthesize(talk, talk.greeting)
                assert sound, "it was recited, or else speech is set"
                voice = LiveVoice(talk, Dialogue(talk), session, greeting.streamed([sound]))
        yield await stack.enter_async_context(voice) if voice else None


async def _recite(talk: Talk, companion: HasAudioMode) -> Sound:
    """In text mode, since in audio mode the character speaks only when it is spoken to."""
    for _ in range(greeting.ATTEMPTS):
        reply = await companion.say(talk.chat, greeting.request_to_recite(talk.greeting))
        if reply.speech and greeting.is_recital(reply.text, talk.greeting):
            return Sound(reply.speech.data)
    raise greeting.NotRecited
