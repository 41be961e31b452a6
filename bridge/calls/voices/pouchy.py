"""Pouchy's own voice. It picks a provider, with which the bridge then talks directly."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from bridge.calls.protocol import Voice
from bridge.calls.talk import Talk
from bridge.calls.voices.dialogue import Dialogue
from bridge.calls.voices.elevenlabs import ElevenLabs, open_elevenlabs
from bridge.calls.voices.greeting import streamed, synthesize
from bridge.calls.voices.live import LiveVoice, in_time
from bridge.calls.voices.realtime import Realtime, open_realtime
from bridge.companions.protocol import CallAccess, CanCall, RealtimeAccess
from bridge.config import PouchyBackend
from bridge.core.briefing import worded


@asynccontextmanager
async def open_voice(talk: Talk) -> AsyncIterator[Voice | None]:
    if not isinstance(talk.companion, CanCall):
        yield None
        return
    dialogue, voice = Dialogue(talk), None
    async with AsyncExitStack() as stack:
        async with in_time():
            call = talk.companion.call(talk.chat, talk.language, dialogue.transcript)
            if access := await stack.enter_async_context(call):
                voice = await _connect(talk, dialogue, access, stack)
        yield await stack.enter_async_context(voice) if voice else None


async def _connect(
    talk: Talk, dialogue: Dialogue, access: CallAccess, stack: AsyncExitStack
) -> LiveVoice:
    assert talk.conversation.owner, "a call is taken for an owner"
    backend = talk.config.backends[talk.conversation.owner.backend]
    assert isinstance(backend, PouchyBackend), "no other backend can call"
    sound, words = await synthesize(talk, talk.greeting), talk.greeting
    session: Realtime | ElevenLabs
    if isinstance(access, RealtimeAccess):
        session = await stack.enter_async_context(open_realtime(backend.realtime_url, access))
        if sound:
            await session.note_said(words)
        greeting = streamed([sound] if sound else await session.recite(words))
    else:
        session = await stack.enter_async_context(open_elevenlabs(backend.elevenlabs_url, access))
        if sound:
            await session.begin(first_message="")
        greeting = streamed([sound]) if sound else await session.recite(words)
    # Not sooner, since it says that the greeting has been made.
    briefing = worded(await talk.briefing(), talk.chat.visitor_name, tools=())
    await session.tell(talk.keys.scrub(briefing))
    return LiveVoice(talk, dialogue, session, greeting)
