"""The Olm sessions with other devices. Anyone can open one, so strangers have a small space."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

from vodozemac import Session

from bridge.core.clock import Clock
from bridge.core.vault import Record, Vault
from bridge.matrix.crypto.records import MEGABYTE, Records, name_for

PICKLE_KEY = hashlib.sha256(b"").digest()
"""No secret, since the vault is sealed. It is the one that nio uses, given no passphrase."""
PREFIXES = _KNOWN, _STRANGERS, _SINGLE = "olm:known:", "olm:stranger:", "olm:session:"
_PER_DEVICE = 8


@dataclass(frozen=True, slots=True)
class Peer:
    """Anyone can publish another's Curve25519 key as their own, so it names no device alone."""

    user: str
    curve25519: str


class Sessions:
    """One record for each device, with the session that was last used first."""

    def __init__(self, vault: Vault, clock: Clock) -> None:
        self._known = Records(vault, _KNOWN, clock, 64 * MEGABYTE, timedelta(days=730))
        self._strangers = Records(vault, _STRANGERS, clock, 8 * MEGABYTE, timedelta(days=90))
        self._run = uuid4().hex
        self._gather_single_sessions(vault)

    def of(self, peer: Peer) -> list[Session]:
        return [_session(each) for each in self._entries(peer)]

    def fresh(self, peer: Peer) -> Session | None:
        """One that was opened since the start.

        An older one may come from a backup, and repeat keys that the peer has used up.
        """
        return next((_session(e) for e in self._entries(peer) if e["run"] == self._run), None)

    def is_known(self, peer: Peer) -> bool:
        """Whether we have had something to say to the device."""
        return any(self._known.get(name) for name in _names(peer))

    def save(self, peer: Peer, session: Session, *, makes_known: bool = False) -> None:
        entries = {each["id"]: each for each in self._entries(peer)}
        entry = entries.pop(session.session_id, {"id": session.session_id, "run": self._run})
        latest = [entry | {"pickle": session.pickle(PICKLE_KEY)}, *entries.values()]
        records = self._known if makes_known or self.is_known(peer) else self._strangers
        name, without_user = _names(peer)
        self._known.erase(without_user)
        self._strangers.erase(name)
        records.put(name, peer.user, {"sessions": latest[:_PER_DEVICE]})

    def prune(self) -> None:
        self._known.prune()
        self._strangers.prune()

    def _entries(self, peer: Peer) -> list[Record]:
        name, without_user = _names(peer)
        record = self._known.get(name) or self._strangers.get(name) or self._known.get(without_user)
        return record["sessions"] if record else []

    def _gather_single_sessions(self, vault: Vault) -> None:
        """Version 0.1.0 stored each session by itself, and without its user."""
        by_key: dict[str, list[Record]] = defaultdict(list)
        for name, old in sorted(vault.all(_SINGLE), key=lambda each: each[1]["used"], reverse=True):
            entry = {"id": name.removeprefix(_SINGLE), "run": "", "pickle": old["pickle"]}
            by_key[old["peer"]].append(entry)
            vault.erase(name)
        for key, entries in by_key.items():
            self._known.put(name_for("", key), "", {"sessions": entries})


def _names(peer: Peer) -> tuple[str, str]:
    return name_for(peer.user, peer.curve25519), name_for("", peer.curve25519)


def _session(entry: Record) -> Session:
    return Session.from_pickle(entry["pickle"], PICKLE_KEY)
