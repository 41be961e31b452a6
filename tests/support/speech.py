"""What the simulated `/audio/speech` gives: a tone, in a file that also holds its words."""

import io
import math
import struct
import wave

RATE = 24_000
SECONDS_PER_CHARACTER = 0.02
_PERIOD = struct.pack("<60h", *(round(8000 * math.sin(at * math.tau / 60)) for at in range(60)))
_WORDS = b"said"


def tone(words, seconds_per_character=SECONDS_PER_CHARACTER):
    """A WAV of 400 Hz. Players pass over the last chunk, since they do not know it."""
    periods = round(len(words) * seconds_per_character * RATE / 60)
    file, text = io.BytesIO(), words.encode()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes(_PERIOD * periods)
    text += bytes(len(text) % 2)
    body = file.getvalue()[8:] + _WORDS + struct.pack("<I", len(text)) + text
    return b"RIFF" + struct.pack("<I", len(body)) + body


def ogg_opus(words):
    """Silence, for as long as `tone` would last."""
    import av  # It is slow to load, and few of the simulator's users need it.

    file = io.BytesIO()
    with av.open(file, "w", format="ogg") as container:
        stream = container.add_stream("libopus", rate=RATE, layout="mono")
        frame = av.AudioFrame("s16", "mono", round(len(words) * SECONDS_PER_CHARACTER * RATE))
        frame.planes[0].update(bytes(frame.planes[0].buffer_size))
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def words_in(sound):
    """None for any other sound."""
    if not sound.startswith(b"RIFF"):
        return None
    rest = sound[44 + int.from_bytes(sound[40:44], "little") :]
    return rest[8:].rstrip(b"\0").decode() if rest.startswith(_WORDS) else None
