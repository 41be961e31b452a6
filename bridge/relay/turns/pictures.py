"""Turning whatever picture a visitor sends into the JPEG that a backend takes.

It runs in a child process, since a file of a few bytes can unfold into gigabytes.
"""

from io import BytesIO

from PIL import Image, ImageOps

from bridge.core.media import File, PictureLimits

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP")
_MOST_PIXELS = 40_000_000
"""As decoded. More would not fit the child's memory, which not every system caps."""


def to_jpeg(data: bytes, limits: PictureLimits) -> File:
    """Upright, and without its metadata. Pillow raises all kinds on what is no picture."""
    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit counts the pixels that `draft` leaves out.
    picture: Image.Image = Image.open(BytesIO(data), formats=_FORMATS)
    scale = limits.longest_side / max(picture.size)
    # A JPEG can be decoded at down to an eighth of its width and height.
    picture.draft(None, (int(picture.width * scale) + 1, int(picture.height * scale) + 1))
    if picture.width * picture.height > _MOST_PIXELS:
        raise ValueError("too many pixels")
    picture = _in_plain_colours(picture)
    picture.thumbnail((limits.longest_side, limits.longest_side))
    picture = ImageOps.exif_transpose(picture).convert("RGBA")
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    page.save(jpeg := BytesIO(), "JPEG", quality=85)
    return File("picture.jpg", "image/jpeg", jpeg.getvalue())


def _in_plain_colours(picture: Image.Image) -> Image.Image:
    """Pillow clips 16-bit grey to white, and shrinks a palette's picture by dropping lines."""
    if picture.mode == "I;16":
        return picture.point(lambda grey: grey / 257).convert("L")
    if picture.mode == "1":
        return picture.convert("L")
    if picture.mode == "P" or "transparency" in picture.info:
        return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return picture
