"""The configuration before it is checked."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bridge.config.keys import Key
from bridge.config.mistakes import Mistake, Place

MAX_FILE_LENGTH = 65_536


class Unreadable(Exception):
    """A file gave no text. The message finishes a sentence about that file."""


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_LENGTH + 1)
    except UnicodeDecodeError:
        raise Unreadable("is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "Not a path"
        raise Unreadable(f"cannot be read ({reason}). Check the path and its rights.") from None
    if len(text) > MAX_FILE_LENGTH:
        raise Unreadable(f"is longer than {MAX_FILE_LENGTH:,} characters. Check the path.")
    return text


@dataclass
class RawConfig:
    """The values so far, where each came from, and what has been found wrong with them."""

    values: dict[str, Any] = field(default_factory=dict, repr=False)
    places: dict[Key, Place] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)

    def put(self, key: Key, value: object, place: Place) -> None:
        """Set a value, in place of whatever the key held before."""
        self._section_of(key)[str(key[-1])] = value
        self.places = {known: at for known, at in self.places.items() if known[: len(key)] != key}
        self.places[key] = place

    def take(self, key: Key) -> object:
        """Remove a value and return it; None if there was none."""
        return self._section_of(key).pop(str(key[-1]), None)

    def has(self, key: Key) -> bool:
        value: Any = self.values
        for name in key:
            value = value.get(name) if isinstance(value, dict) else None
        return value is not None

    @property
    def backends(self) -> dict[str, Any]:
        backends = self.values.get("backends")
        return backends if isinstance(backends, dict) else {}

    def place_of(self, key: Key) -> Place:
        """Where the key was written, or else the nearest section around it."""
        while key and key not in self.places:
            key = key[:-1]
        return self.places.get(key)

    def complain(self, key: Key, complaint: str) -> None:
        """Note a mistake, unless it merely follows from one that is noted already."""
        if not any(it.key and it.key == key[: len(it.key)] for it in self.mistakes):
            self.mistakes.append(Mistake(self.place_of(key), key, complaint))

    def _section_of(self, key: Key) -> dict[str, Any]:
        section = self.values
        for name in map(str, key[:-1]):
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        return section
