"""What the simulated voice providers share: ears for loudness alone, and a scripted mouth."""

from array import array
from collections import deque

from tests.support.speech import RATE, tone

_LOUD = 500
_PAUSE_SECONDS = 0.5


class Talker:
    def __init__(self):
        self.transcripts = deque()
        """What the caller's next utterances are taken to say."""
        self.reply = lambda words: f"You said: {words}"
        self.recite = lambda words: words
        """What it says when it is told to say exactly these words."""
        self.seconds_per_character = 0.02
        self.seconds_heard = 0.0
        self._quiet_seconds = None

    @property
    def is_hearing_speech(self):
        return self._quiet_seconds is not None

    def hear(self, samples, rate):
        """`began` or `ended` if an utterance does so with these samples."""
        samples = array("h", samples)
        self.seconds_heard += len(samples) / rate
        if max(samples, default=0) > _LOUD:
            was_quiet, self._quiet_seconds = self._quiet_seconds is None, 0.0
            return "began" if was_quiet else None
        if self._quiet_seconds is not None:
            self._quiet_seconds += len(samples) / rate
            if self._quiet_seconds >= _PAUSE_SECONDS:
                self._quiet_seconds = None
                return "ended"
        return None

    def transcribe(self):
        return self.transcripts.popleft() if self.transcripts else "Something."

    def voice(self, words, rate):
        """A tone, as mono PCM16."""
        file = tone(words, self.seconds_per_character * rate / RATE)
        return file[44 : 44 + int.from_bytes(file[40:44], "little")]

    def recital(self, request):
        """The bridge puts the words on the request's last line."""
        return self.recite(request.rpartition("\n")[2])
