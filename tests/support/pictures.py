"""Pictures for the tests to send."""

import struct
from io import BytesIO

from PIL import Image

HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"
"""Only the start of one, which is as far as Pillow reads."""


def saved(picture, kind, **options):
    picture.save(data := BytesIO(), kind, **options)
    return data.getvalue()


def blank_webp(side):
    """A few bytes at any size: its one colour takes no bits, so only the header has to change."""
    data = bytearray(saved(Image.new("RGB", (1, 1)), "WEBP", lossless=True))
    data[21:25] = struct.pack("<I", (side - 1) | (side - 1) << 14)
    return bytes(data)
