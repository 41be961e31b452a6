"""Measuring a backend's speech. It runs in a child process, since the file may hold anything."""

from io import BytesIO

from tinytag import TinyTag


def seconds_of(sound: bytes) -> float:
    return TinyTag.get(file_obj=BytesIO(sound), tags=False).duration or 0
