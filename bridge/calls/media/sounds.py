"""Resampling and decoding, all in memory."""

import io
from array import array

import av

from bridge.calls.media.endpoint import RATE

LONGEST_SECONDS = 180

# FFmpeg also reads playlists, which name files and addresses for it to open.
_ONLY_AUDIO = {
    "format_whitelist": "wav,ogg,mp3,flac,aac,matroska,mov",
    "protocol_whitelist": "none",
}


def frame_of(pcm: bytes, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame(format="s16", layout="mono", samples=len(pcm) // 2)
    frame.planes[0].update(pcm)
    frame.sample_rate = rate
    return frame


def peak(pcm: bytes) -> int:
    return max(array("h", pcm), default=0)


class Converter:
    """Turns one stream's frames, of any layout, into mono PCM16 at a rate."""

    def __init__(self, rate: int) -> None:
        self._resampler = av.AudioResampler("s16", "mono", rate)

    def convert(self, frame: av.AudioFrame | None) -> bytes:
        """None ends the stream, and gives the rest."""
        frames = self._resampler.resample(frame)
        return b"".join(bytes(each.planes[0])[: 2 * each.samples] for each in frames)


class Resampler:
    """For one stream, in pieces of any length. Its filter runs across them, so none clicks."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self.from_rate, self._converter, self._odd_byte = from_rate, Converter(to_rate), b""

    def resample(self, pcm: bytes) -> bytes:
        pcm = self._odd_byte + pcm
        whole = len(pcm) // 2 * 2
        self._odd_byte = pcm[whole:]
        return self._converter.convert(frame_of(pcm[:whole], self.from_rate)) if whole else b""


def decode(file: bytes) -> bytes | None:
    """At `RATE`. None if it is no audio, or longer than `LONGEST_SECONDS`."""
    converter, pcm = Converter(RATE), bytearray()
    try:
        with av.open(io.BytesIO(file), "r", options=_ONLY_AUDIO, metadata_errors="ignore") as sound:
            for frame in sound.decode(audio=0):
                pcm += converter.convert(frame)
                if len(pcm) > 2 * RATE * LONGEST_SECONDS:
                    return None
        return bytes(pcm + converter.convert(None)) or None
    except (av.FFmpegError, IndexError, ValueError, OSError):
        return None
