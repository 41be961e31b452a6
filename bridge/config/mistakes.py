"""Telling the operator what is wrong, where, and how to mend it, without repeating any value."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import ErrorDetails

from bridge.config.keys import Key, dotted, nearest, types_with, variable_for

Place = int | str | None
"""A line of the file, the name of an environment variable, or nowhere in particular."""

_NOT_A_SECTION = "must hold keys. Put each on an indented line of its own, as `key: value`."
_NOT_TEXT = "must be a single piece of text. Give one value, and put it in quotes."
_NOT_A_NUMBER = "must be a whole number. Write it in digits only, like 100."
_NOT_A_SWITCH = "must be on or off. Write true or false."
_COMPLAINTS = {
    "dict_type": _NOT_A_SECTION,
    "model_type": _NOT_A_SECTION,
    "model_attributes_type": _NOT_A_SECTION,
    "string_type": _NOT_TEXT,
    "path_type": _NOT_TEXT,
    "int_type": _NOT_A_NUMBER,
    "int_parsing": _NOT_A_NUMBER,
    "bool_type": _NOT_A_SWITCH,
    "bool_parsing": _NOT_A_SWITCH,
    "tuple_type": 'must be a list. Write it like ["one", "two"].',
    "greater_than_equal": "is too small. Set it to {ge} or more.",
    "less_than_equal": "is too large. Set it to {le} or less.",
    "enum": "is not one of the choices. Write {expected}.",
    "literal_error": "is not one of the choices. Write {expected}.",
    "union_tag_invalid": "has no type that this version knows. Set `type` to {expected_tags}.",
    "value_error": "{error}",
}
_UNFORESEEN = "has a value that does not fit. See docs/configuration.md."


@dataclass(frozen=True)
class Mistake:
    place: Place
    key: Key
    complaint: str
    """Finishes a sentence about the key, or about the place if there is no key."""

    def describe(self, path: Path) -> str:
        kind = "line" if isinstance(self.place, int) else "variable"
        where = path if self.place is None else f"{path}, {kind} {self.place}"
        subject = f": {dotted(self.key)}" if self.key else ""
        return f"{where}{subject} {self.complaint}"


class ConfigError(Exception):
    """The configuration cannot be used. Its text has one line for each mistake."""

    def __init__(self, path: Path, mistakes: Iterable[Mistake]) -> None:
        in_order = sorted(mistakes, key=lambda it: it.place if isinstance(it.place, int) else 0)
        super().__init__("\n".join(mistake.describe(path) for mistake in in_order))


def key_of(error: ErrorDetails) -> Key:
    """pydantic's location, without the step that it adds after a backend's name."""
    location = error["loc"]
    return (*location[:2], *location[3:]) if location[:1] == ("backends",) else location


def complaint_about(error: ErrorDetails, place: Place) -> str:
    """pydantic's own messages are not used: some quote the input, and none gives the mend."""
    key = key_of(error)
    if error["type"] == "missing":
        return f"is missing. Add it, or set {variable_for(key)}."
    if error["type"] == "extra_forbidden":
        backend_type = str(error["loc"][2]) if key[0] == "backends" else None
        return _unknown_key(key, backend_type, place)
    return _COMPLAINTS.get(error["type"], _UNFORESEEN).format_map(error.get("ctx", {}))


def _unknown_key(key: Key, backend_type: str | None, place: Place) -> str:
    if others := types_with(key):
        return (
            f"is not a known key for the type {backend_type}. "
            f"Remove it, or set `type` to {' or '.join(others)}."
        )
    if meant := nearest(key, backend_type):
        spelling = variable_for(meant) if isinstance(place, str) else dotted(meant)
        return f"is not a known key. Did you mean {spelling}?"
    return "is not a known key. Remove it, or look it up in docs/configuration.md."
