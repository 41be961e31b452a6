"""Reading a backend's JSON, whose shape nothing guarantees. What does not fit counts as absent."""

import json
from collections.abc import Mapping

Json = Mapping[str, object]


def parse_object(text: str | bytes) -> Json:
    """Empty for anything but a JSON object, such as a proxy's HTML."""
    return parse_object_or_none(text) or {}


def parse_object_or_none(text: str | bytes) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def child(parent: Json, key: str) -> Json:
    return as_object(parent.get(key))


def array(parent: Json, key: str) -> list[object]:
    value = parent.get(key)
    return value if isinstance(value, list) else []


def children(parent: Json, key: str) -> list[Json]:
    return [each for each in array(parent, key) if isinstance(each, dict)]


def integer(parent: Json, key: str) -> int | None:
    value = parent.get(key)
    return value if type(value) is int and value >= 0 else None


def string(parent: Json, key: str) -> str:
    """JSON can spell half a surrogate pair, which can be neither stored nor sent."""
    return raw_string(parent, key).encode(errors="replace").decode()


def raw_string(parent: Json, key: str) -> str:
    """For a stream's pieces, which may split a surrogate pair. Their sum needs `well_formed`."""
    value = parent.get(key)
    return value if isinstance(value, str) else ""


def well_formed(text: str) -> str:
    """Joins the halves of each surrogate pair, and replaces a half that stands alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
