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


def _at(source: object, path: tuple[str, ...]) -> object:
    for key in path:
        source = source.get(key) if isinstance(source, dict) else None
    return source


def text_at(source: object, *path: str) -> str:
    value = _at(source, path)
    return value if isinstance(value, str) else ""


def number_at(source: object, *path: str) -> int | None:
    value = _at(source, path)
    return value if isinstance(value, int) else None


def object_at(source: object, *path: str) -> Json:
    value = _at(source, path)
    return value if isinstance(value, dict) else {}


def objects_at(source: object, *path: str) -> list[Json]:
    value = _at(source, path)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def texts_at(source: object, *path: str) -> list[str]:
    value = _at(source, path)
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def id_at(source: object, *path: str) -> str:
    """An id goes into SQL and URLs as it is, and inside ciphertext no homeserver has checked it."""
    text = text_at(source, *path)
    return text if is_id(text) else ""


def is_id(text: str) -> bool:
    return 0 < len(text) <= 255 and text.isprintable()
