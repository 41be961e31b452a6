from dataclasses import replace
from io import BytesIO

import pytest
from PIL import Image

from bridge.core.media import PictureLimits
from bridge.matrix.errors import Denied
from bridge.relay.turns.pictures import to_jpeg
from tests.relay.fakes import FakeAccount
from tests.support.pictures import HEIC, blank_webp, saved

UNSEEN = "[You cannot see this picture.]"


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


def test_sixteen_bits_of_grey_keep_their_shade():
    picture = converted(saved(Image.new("I;16", (400, 200), 0x8080), "PNG"))

    assert picture.getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize("mode", ["1", "P"])
def test_thin_lines_survive_in_a_picture_of_few_colours(mode):
    stripes = Image.frombytes("L", (400, 400), b"\0\xff" * 80_000).convert(mode)

    assert 100 < converted(saved(stripes, "PNG")).getpixel((50, 50))[0] < 160


@pytest.fixture
def files(rig, monkeypatch):
    """The homeserver's files, by name. The companion says the size of each picture that it gets."""
    files, ask = {}, rig.companion.ask

    async def download(self, attachment, limit):
        if (data := files.get(attachment.url.removeprefix("mxc://hs/"))) is None:
            raise Denied("404 M_NOT_FOUND", 404)
        if len(data) > limit:
            raise Denied("the response is too large")
        return data

    async def look(chat, question):
        sizes = [Image.open(BytesIO(picture.data)).size for picture in question.pictures]
        return await ask(chat, replace(question, text=f"{question.text} {sizes}"))

    monkeypatch.setattr(FakeAccount, "download", download, raising=False)
    rig.companion.abilities = replace(rig.companion.abilities, pictures=PictureLimits(per_turn=3))
    rig.companion.ask = look
    return files


def item(name, itemtype="m.image"):
    return {"itemtype": itemtype, "body": name, "url": f"mxc://hs/{name}"}


async def test_a_phones_largest_photo_is_shown(chat, files):
    files["a"] = saved(Image.new("L", (9248, 6936)), "JPEG")
    await chat.write("a.jpg", msgtype="m.image", url="mxc://hs/a")

    assert chat.answers() == ["[sent a picture: a.jpg] [(1568, 1176)]"]


@pytest.mark.parametrize(
    "data",
    [blank_webp(8000), blank_webp(6000), b"text"],
    ids=["vast", "over the cap", "no picture"],
)
async def test_what_cannot_be_opened_is_described(chat, files, data):
    files["a"] = data
    await chat.write("a", msgtype="m.image", url="mxc://hs/a")

    assert chat.answers() == [f"[sent a picture: a] {UNSEEN} []"]


@pytest.mark.parametrize("msgtype", ["m.image", "m.file"])
async def test_a_thumbnail_stands_in_for_a_photo_that_cannot_be_opened(chat, files, msgtype):
    files |= {"a": HEIC, "small": saved(Image.new("RGB", (80, 60)), "PNG")}
    info = {"mimetype": "image/heic", "thumbnail_url": "mxc://hs/small"}
    await chat.write("a.heic", msgtype=msgtype, url="mxc://hs/a", info=info)

    assert chat.answers()[0].endswith(": a.heic] [(80, 60)]")


async def test_a_gallery_without_a_caption_is_shown_whole(chat, files):
    files |= {"a": blank_webp(10), "b": blank_webp(20)}
    await chat.write("", msgtype="dm.filament.gallery", itemtypes=[item("a"), item("b")])

    assert chat.answers() == ["[sent a picture: a] [sent a picture: b] [(10, 10), (20, 20)]"]


async def test_the_companion_hears_how_much_of_a_gallery_it_misses(chat, files):
    files |= {"a": blank_webp(10), "d": blank_webp(20)}
    items = [item("gone"), item("clip", "m.video"), item("a"), item("lost"), item("d")]
    await chat.write("our trip", msgtype="m.gallery", itemtypes=items)

    [answer] = chat.answers()
    assert "[sent a video: clip]" in answer
    assert answer.endswith("our trip [You cannot see 3 of these pictures.] [(10, 10)]")
