"""What the bridge and a media process write to each other: two lengths, JSON, and raw bytes.

The process handles a stranger's packets, so nothing that it writes is trusted or unpickled.
"""

import asyncio
import json
import struct
from dataclasses import dataclass, field
from enum import StrEnum

from bridge.core.wire import Json

LONGEST_JSON = 256_000
LONGEST_SOUND = 16_000_000
LONGEST_FRAME = 1920

_LENGTHS = struct.Struct(">II")


class Kind(StrEnum):
    # From the bridge.
    REQUEST = "request"
    LISTEN = "listen"
    PLAY = "play"
    HUSH = "hush"
    # From the process.
    REPLY = "reply"
    EVENT = "event"
    FRAME = "frame"
    PLAYED = "played"
    PULSE = "pulse"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Message:
    kind: Kind
    fields: Json = field(repr=False)
    payload: bytes = field(repr=False)
    size: int


def encode(kind: Kind, fields: Json, payload: bytes = b"") -> bytes:
    text = json.dumps([kind, fields]).encode()
    return _LENGTHS.pack(len(text), len(payload)) + text + payload


async def read(stream: asyncio.StreamReader, longest_payload: int) -> Message:
    """Raises `EOFError` at the end, and `ValueError` for what is no message."""
    text_length, payload_length = _LENGTHS.unpack(await stream.readexactly(_LENGTHS.size))
    if text_length > LONGEST_JSON or payload_length > longest_payload:
        raise ValueError("too long")
    try:
        parsed = json.loads(await stream.readexactly(text_length))
    except RecursionError:
        raise ValueError("too deep") from None
    match parsed:
        case [str(kind), dict(fields)]:
            payload = await stream.readexactly(payload_length)
            return Message(Kind(kind), fields, payload, text_length + payload_length)
    raise ValueError("no message")
