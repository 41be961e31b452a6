"""A spoken reply, from its chunks to a file."""

from dataclasses import replace

from bridge.companions.neko.wire import OGG, SPEECH_RATE
from bridge.core.media import MAX_FILE_BYTES, File, wav_file

_SAMPLE_BYTES = 2
_WAV_HEADER_BYTES = 44


class Recording:
    def __init__(self) -> None:
        self._data = bytearray()
        self._is_too_long = False
        self.is_over = False

    @property
    def size(self) -> int:
        return len(self._data)

    def add(self, chunk: bytes) -> None:
        if self.is_over:
            return
        if self.size + len(chunk) > MAX_FILE_BYTES - _WAV_HEADER_BYTES:
            self._is_too_long = self.is_over = True
        else:
            self._data += chunk

    def file(self) -> File | None:
        """None unless it is whole, since half a sentence can say the opposite of the text."""
        if not self.is_over or self._is_too_long or self.size < _SAMPLE_BYTES:
            return None
        if self._data.startswith(OGG):
            return File("reply.ogg", "audio/ogg", bytes(self._data))
        samples = self.size // _SAMPLE_BYTES
        wav = wav_file(bytes(self._data[: samples * _SAMPLE_BYTES]), SPEECH_RATE)
        return replace(wav, name="reply.wav", seconds=samples / SPEECH_RATE)
