"""An account's encryption state: named records in memory, and which of them the store lacks."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

Record = dict[str, Any]
Changes = Mapping[str, str | None]
"""Records as JSON, by name. None erases one."""


class Vault:
    def __init__(self, stored: Mapping[str, str] | None = None) -> None:
        self._records = dict(stored or {})
        self._unsaved: dict[str, str | None] = {}

    def get(self, name: str) -> Record | None:
        return json.loads(self._records[name]) if name in self._records else None

    def all(self, prefix: str) -> Iterator[tuple[str, Record]]:
        for name in [name for name in self._records if name.startswith(prefix)]:
            yield name, json.loads(self._records[name])

    def put(self, name: str, record: Record) -> None:
        self._unsaved[name] = self._records[name] = json.dumps(record)

    def erase(self, name: str) -> None:
        if self._records.pop(name, None) is not None:
            self._unsaved[name] = None

    def unsaved(self) -> Changes:
        """Call this inside the transaction that writes them, so that old never overwrites new."""
        return dict(self._unsaved)

    def saved(self, changes: Changes) -> None:
        """Call this after the commit. What changed again meanwhile stays unsaved."""
        for name, value in changes.items():
            if name in self._unsaved and self._unsaved[name] == value:
                del self._unsaved[name]
