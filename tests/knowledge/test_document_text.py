import random

import pytest
from PIL import Image

from bridge.core.media import File
from bridge.core.tokens import Keys
from bridge.knowledge import documents
from bridge.knowledge.documents import Document, Flaw
from tests.support.documents import pdf
from tests.support.pictures import saved

TEXT = "Logo: 800\n标志：八千元"


def read(name, data, keys=None, piece_length=1000):
    return documents.read(File(name, "", data), keys or Keys(), piece_length)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.md", TEXT.encode()),
        ("A.TXT", f"{TEXT}\n".replace("\n", "\r\n").encode("utf-8-sig")),
        ("README", TEXT.replace("\n", "\r").encode()),
        ("a.pdf", pdf(TEXT)),
        ("download", pdf(TEXT)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_same_text_comes_out_however_it_was_saved(name, data):
    assert read(name, data) == Document([TEXT])


@pytest.mark.parametrize(
    ("name", "data", "flaw"),
    [
        ("a.txt", TEXT.encode("gbk"), Flaw.NOT_UTF8),
        ("a.txt", TEXT.encode("utf-16"), Flaw.NOT_UTF8),
        ("a.txt", "Logo".encode("utf-16-le"), Flaw.NOT_UTF8),
        ("a.txt", " \r\n".encode("utf-8-sig"), Flaw.EMPTY),
        ("a.pdf", b"", Flaw.EMPTY),
        ("a.rtf", rb"{\rtf1 Logo}", Flaw.WRONG_KIND),
        ("a.pdf", saved(Image.new("RGB", (9, 9)), "PDF"), Flaw.SCANNED),
        ("a.pdf", pdf(TEXT, is_locked=True), Flaw.ENCRYPTED),
        ("a.pdf", pdf(TEXT)[:100], Flaw.DAMAGED),
        ("a.pdf", b"Logo", Flaw.DAMAGED),
        ("a.pdf", pdf(*[""] * (documents.MAX_PAGES + 1)), Flaw.TOO_LONG),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gives_its_flaw(name, data, flaw):
    assert read(name, data) is flaw


def test_a_pdf_with_too_much_text_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_CHARACTERS", len(TEXT))
    assert read("a.pdf", pdf(TEXT, TEXT)) is Flaw.TOO_LONG


def test_a_key_that_would_straddle_two_pieces_is_removed():
    found = read("a.txt", b"use hunter2hunter2", Keys(known=["hunter2hunter2"]), piece_length=8)
    assert "".join(found.pieces) == "use [token removed]"


def test_a_damaged_pdf_gives_text_or_a_flaw():
    chance, outcomes = random.Random(1), set()
    for _ in range(200):
        data = bytearray(pdf(TEXT, "Page two"))
        for _ in range(chance.randint(1, 12)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        found = read("a.pdf", bytes(data))
        outcomes.add(type(found))
        assert isinstance(found, Flaw) or "".join(found.pieces).encode()
    assert outcomes == {Document, Flaw}
