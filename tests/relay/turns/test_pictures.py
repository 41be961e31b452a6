from io import BytesIO

import pytest
from PIL import Image

from bridge.core.media import PictureLimits
from bridge.relay.turns.pictures import to_jpeg


def saved(picture, kind, **options):
    picture.save(data := BytesIO(), kind, **options)
    return data.getvalue()


def converted(data):
    with Image.open(BytesIO(to_jpeg(data, PictureLimits(longest_side=100)).data)) as picture:
        picture.load()
        return picture


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
def test_a_picture_becomes_a_small_jpeg(kind):
    picture = converted(saved(Image.new("RGB", (400, 200), "red"), kind))

    assert (picture.format, picture.size) == ("JPEG", (100, 50))


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "A camera"})
    picture = converted(saved(Image.new("RGB", (400, 200)), "JPEG", exif=exif))

    assert (picture.size, dict(picture.getexif())) == ((50, 100), {})


def test_what_is_transparent_becomes_white():
    assert converted(saved(Image.new("RGBA", (8, 8)), "PNG")).getpixel((0, 0)) == (255, 255, 255)


def test_too_many_pixels_or_a_damaged_file_is_no_picture():
    vast, whole = (
        saved(Image.new("1", (9000, 9000)), "PNG"),
        saved(Image.new("RGB", (99, 99)), "PNG"),
    )

    assert [to_jpeg(data, PictureLimits()) for data in (vast, whole[:50], b"text")] == [None] * 3
