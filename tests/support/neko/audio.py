"""Audio mode: a realtime provider behind the server.

The server says nothing when the speaker begins. `user_activity` comes only once they have finished.
"""

import asyncio
import uuid

from tests.support.neko.turn import Turn
from tests.support.speech import ogg_opus
from tests.support.talker import Talker

SPEECH_RATE = 48_000
_CHUNK_BYTES = 9600
_OGG_CHUNK_BYTES = 100


class Provider(Talker):
    def __init__(self, neko):
        super().__init__()
        self.speaks_ogg = False
        self.may_transcribe = asyncio.Event()
        self.may_transcribe.set()
        self.turns = []
        self._neko = neko

    def take(self, samples):
        """Whether the speaker has finished. A chunk's length is all that tells its rate."""
        return self.hear(samples, 48_000 if len(samples) == 480 else 16_000) == "ended"

    async def answer(self, character):
        words, last = self.transcribe(), self.turns[-1].speech_id if self.turns else None
        prompt = character.prompt(self._neko.master)
        self.turns.append(turn := Turn(character, words, words, [], prompt, None))
        await turn.send(
            {"type": "user_activity", "interrupted_speech_id": last or str(uuid.uuid4())}
        )
        await self.speak(turn, reply := self.reply(words))
        character.history += [words, reply]
        await self.may_transcribe.wait()
        await turn.send({"type": "user_transcript", "text": words})

    async def speak(self, turn, words):
        await turn.say(words)
        sound = ogg_opus(words) if self.speaks_ogg else self.voice(words, SPEECH_RATE)
        size = _OGG_CHUNK_BYTES if self.speaks_ogg else _CHUNK_BYTES
        await turn.speak(*(sound[start : start + size] for start in range(0, len(sound), size)))
        await turn.end()
        if self._neko.marks_end_of_speech:
            await turn.finish_speaking()

    async def recite_on_request(self, turn):
        """A script for text mode."""
        if "Say exactly" not in turn.text:
            return f"You said: {turn.text}"
        return await self.speak(turn, self.recital(turn.text))
