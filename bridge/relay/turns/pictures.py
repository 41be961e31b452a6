"""Turning whatever picture a visitor sends into the JPEG that a backend takes."""

from io import BytesIO

from PIL import Image, ImageOps

from bridge.core.media import File, PictureLimits

MAX_PIXELS = 64_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP")


def to_jpeg(data: bytes, limits: PictureLimits) -> File | None:
    """Upright, and without its metadata. None if it is no picture, or too large to open."""
    size = (limits.longest_side, limits.longest_side)
    try:
        with Image.open(BytesIO(data), formats=_FORMATS) as original:
            if original.width * original.height > MAX_PIXELS:
                return None
            original.thumbnail(size)
            picture = ImageOps.exif_transpose(original).convert("RGBA")
    except Exception:  # Pillow's decoders raise all kinds on a damaged file.
        return None
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    page.save(jpeg := BytesIO(), "JPEG", quality=85)
    return File("picture.jpg", "image/jpeg", jpeg.getvalue())
