"""A part of the vault that other people can fill, and that therefore has a size and a lifetime."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from bridge.core.clock import Clock
from bridge.core.vault import Record, Vault

MEGABYTE = 1024 * 1024
_OVERHEAD = 600
"""Roughly what a record costs beside its text: its name, and its entries in memory."""


class Records:
    """Each record is charged to a user. When the space is full, whoever has most gives way.

    That is the fullest server's fullest user, since a server can make up any number of users.
    They lose the record that was written longest ago.
    """

    def __init__(self, vault: Vault, prefix: str, clock: Clock, size: int, kept: timedelta) -> None:
        self._vault, self._prefix, self._clock = vault, prefix, clock
        self._free, self._kept = size, kept
        self._user_of: dict[str, str] = {}
        self._sizes: dict[str, dict[str, int]] = {}
        self._by_user: dict[str, Counter[str]] = {}
        self._by_server: Counter[str] = Counter()
        found = [(r["used"], name, r.get("user", ""), _size(r)) for name, r in self.all()]
        for _, name, user, taken in sorted(found):
            self._charge(name, user, taken)

    def get(self, name: str) -> Record | None:
        return self._vault.get(self._prefix + name)

    def all(self, prefix: str = "") -> Iterator[tuple[str, Record]]:
        for name, record in self._vault.all(self._prefix + prefix):
            yield name.removeprefix(self._prefix), record

    def users(self) -> set[str]:
        return set(self._sizes)

    def names_of(self, user: str) -> list[str]:
        """The oldest comes first."""
        return list(self._sizes.get(user, ()))

    def put(self, name: str, user: str, record: Record) -> None:
        record = record | {"user": user, "used": self._clock().timestamp()}
        self._release(name)
        self._vault.put(self._prefix + name, record)
        self._charge(name, user, _size(record))
        while self._free < 0:
            ((server, _),) = self._by_server.most_common(1)
            ((fullest, _),) = self._by_user[server].most_common(1)
            self.erase(next(iter(self._sizes[fullest])))

    def erase(self, name: str) -> None:
        self._release(name)
        self._vault.erase(self._prefix + name)

    def prune(self) -> None:
        oldest = (self._clock() - self._kept).timestamp()
        for name, record in self.all():
            if record["used"] < oldest:
                self.erase(name)

    def _charge(self, name: str, user: str, size: int) -> None:
        self._user_of[name] = user
        self._sizes.setdefault(user, {})[name] = size
        self._count(user, size)

    def _release(self, name: str) -> None:
        if (user := self._user_of.pop(name, None)) is not None:
            self._count(user, -self._sizes[user].pop(name))

    def _count(self, user: str, size: int) -> None:
        server = user.partition(":")[2]
        self._free -= size
        self._by_server[server] += size
        self._by_user.setdefault(server, Counter())[user] += size
        if not self._sizes[user]:
            del self._sizes[user], self._by_user[server][user]
        if not self._by_user[server]:
            del self._by_user[server], self._by_server[server]


def name_for(*parts: str) -> str:
    """A name is a database key, and its parts come from strangers."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _size(record: Record) -> int:
    return len(json.dumps(record)) + _OVERHEAD
