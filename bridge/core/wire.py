"""Reading JSON that anyone may have written. A value of the wrong type counts as absent."""

import json
from typing import Any

Json = dict[str, Any]


def parse_json(text: str | bytes) -> object:
    """None for anything but JSON, such as a proxy's HTML."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def parse_object(text: str | bytes) -> Json:
    return object_at(parse_json(text))


def _at(source: object, path: tuple[str, ...]) -> object:
    for key in path:
        source = source.get(key) if isinstance(source, dict) else None
    return source


def text_at(source: object, *path: str) -> str:
    text = raw_text_at(source, *path)
    return text if text.isascii() else well_formed(text)


def raw_text_at(source: object, *path: str) -> str:
    """For a stream's pieces, which may split a surrogate pair. Their sum needs `well_formed`."""
    value = _at(source, path)
    return value if isinstance(value, str) else ""


def well_formed(text: str) -> str:
    """Joins surrogate pairs, and replaces a lone half, which can be neither stored nor sent."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def number_at(source: object, *path: str) -> int | None:
    value = _at(source, path)
    return value if type(value) is int else None


def count_at(source: object, *path: str) -> int | None:
    value = number_at(source, *path)
    return value if value is not None and value >= 0 else None


def object_at(source: object, *path: str) -> Json:
    value = _at(source, path)
    return value if isinstance(value, dict) else {}


def list_at(source: object, *path: str) -> list[object]:
    value = _at(source, path)
    return value if isinstance(value, list) else []


def objects_at(source: object, *path: str) -> list[Json]:
    return [each for each in list_at(source, *path) if isinstance(each, dict)]


def texts_at(source: object, *path: str) -> list[str]:
    return [each for each in list_at(source, *path) if isinstance(each, str)]


def id_at(source: object, *path: str) -> str:
    """An id goes into SQL and URLs as it is, and inside ciphertext no homeserver has checked it."""
    text = raw_text_at(source, *path)
    return text if is_id(text) else ""


def is_id(text: str) -> bool:
    return 0 < len(text) <= 255 and text.isprintable()
