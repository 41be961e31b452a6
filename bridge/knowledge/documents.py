"""The text of an owner's file. It is read in a child process, since a PDF can cost anything."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePosixPath

from bridge.core.media import File
from bridge.core.tokens import Keys

MAX_BYTES = 5 * 1024 * 1024
MAX_PAGES = 3000
MAX_CHARACTERS = 6_000_000
"""More than a text file can hold. Only a PDF, which is compressed, can pass it."""
MAX_MEGABYTES = 500
MAX_CPU_SECONDS = 40

_NICENESS = 10
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".csv", ".tsv")
_TEXT_MIMES = ("text/plain", "text/markdown")
_BINARY = re.compile("[\x00-\x08]")
_UNPRINTABLE = re.compile("[\x00-\x08\ufffe\uffff]")
_GLYPH_FORMS = re.compile("[\u2f00-\u2fdf\uf900-\ufb06]")
"""Radicals and ligatures, which a PDF gives for the ordinary characters that look the same."""


class Flaw(StrEnum):
    WRONG_KIND = "wrong_kind"
    NOT_UTF8 = "not_utf8"
    EMPTY = "empty"
    SCANNED = "scanned"
    ENCRYPTED = "encrypted"
    DAMAGED = "damaged"
    TOO_LONG = "too_long"


@dataclass(frozen=True, slots=True)
class Document:
    pieces: list[str] = field(repr=False)
    blank_pages: int = 0
    """A PDF's pages that hold no text, such as scans."""
    had_keys: bool = False


def read_in_background(file: File, keys: Keys, piece_length: int) -> Document | Flaw:
    """For the child, which lets the bridge have the processor first."""
    os.nice(_NICENESS)
    return read(file, keys, piece_length)


def read(file: File, keys: Keys, piece_length: int) -> Document | Flaw:
    pages = _pages_of(file)
    if isinstance(pages, Flaw):
        return pages
    whole = re.sub(r"\r\n?", "\n", "\n\n".join(filter(None, pages)))
    text = keys.scrub(whole)
    pieces = [text[at : at + piece_length] for at in range(0, len(text), piece_length)]
    return Document(pieces, pages.count(""), had_keys=text != whole)


def _pages_of(file: File) -> list[str] | Flaw:
    suffix = PurePosixPath(file.name).suffix.lower()
    if not file.data:
        return Flaw.EMPTY
    if suffix == ".pdf" or file.mime == "application/pdf" or file.data.startswith(b"%PDF-"):
        return _pdf_pages(file.data)
    if not (suffix in _TEXT_SUFFIXES or file.mime.startswith(_TEXT_MIMES)):
        return Flaw.WRONG_KIND
    try:
        text = file.data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        return Flaw.NOT_UTF8
    if _BINARY.search(text):
        return Flaw.NOT_UTF8
    return [text] if text else Flaw.EMPTY


def _pdf_pages(data: bytes) -> list[str] | Flaw:
    import pypdfium2  # The bridge's own process has no use for its 10 MB.

    pages, length = [], 0
    try:
        with pypdfium2.PdfDocument(data) as pdf:
            if len(pdf) > MAX_PAGES:
                return Flaw.TOO_LONG
            for page in pdf:
                text = _UNPRINTABLE.sub("", page.get_textpage().get_text_range()).strip()
                page.close()
                if (length := length + len(text)) > MAX_CHARACTERS:
                    return Flaw.TOO_LONG
                pages.append(_GLYPH_FORMS.sub(_ordinary, text))
    except pypdfium2.PdfiumError as error:
        locks = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return Flaw.ENCRYPTED if error.err_code in locks else Flaw.DAMAGED
    return pages if length else Flaw.SCANNED


def _ordinary(glyph: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", glyph[0])
