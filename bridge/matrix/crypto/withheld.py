"""`m.room_key.withheld`: why others send us no key, and which devices we have told the same."""

from collections.abc import Iterable
from datetime import timedelta

from nio.crypto import OlmDevice

from bridge.core.clock import Clock
from bridge.core.events import Withheld
from bridge.core.vault import Vault
from bridge.core.wire import Json, id_at, text_at
from bridge.matrix.crypto.records import MEGABYTE, Records, name_for

WITHHELD = "m.room_key.withheld"
NO_OLM = "m.no_olm"
_CAUSES = {
    "m.unverified": Withheld.UNVERIFIED,
    "m.blacklisted": Withheld.BLOCKED,
    NO_OLM: Withheld.NO_CHANNEL,
}
_KEPT = timedelta(days=30)


class WithheldKeys:
    def __init__(self, vault: Vault, clock: Clock) -> None:
        self._heard = Records(vault, "withheld:", clock, MEGABYTE, _KEPT)
        self._told = Records(vault, "no-olm:", clock, MEGABYTE, _KEPT)

    def add(self, event: Json) -> None:
        """The event's `reason` is a stranger's free text, and is not kept."""
        sender = id_at(event, "sender")
        cause = _CAUSES.get(text_at(event, "content", "code"), Withheld.REFUSED)
        about = (text_at(event, "content", "room_id"), text_at(event, "content", "session_id"))
        name = name_for(sender) if cause is Withheld.NO_CHANNEL else name_for(sender, *about)
        self._heard.put(name, sender, {"cause": cause})

    def heard_from(self, sender: str) -> None:
        """An Olm message has come, so they have a channel after all."""
        self._heard.erase(name_for(sender))

    def cause(self, room: str, source: Json, sharers: Iterable[str]) -> Withheld | None:
        """Only those who could have sent an event's key can say why they have not."""
        session = text_at(source, "content", "session_id")
        for sharer in sharers:
            for name in (name_for(sharer, room, session), name_for(sharer)):
                if record := self._heard.get(name):
                    return Withheld(record["cause"])
        return None

    def is_told(self, device: OlmDevice) -> bool:
        """The specification wants `m.no_olm` said once, until a session has been opened."""
        return bool(self._told.get(_name(device)))

    def mark_told(self, device: OlmDevice) -> None:
        self._told.put(_name(device), device.user_id, {})

    def mark_reached(self, device: OlmDevice) -> None:
        self._told.erase(_name(device))

    def prune(self) -> None:
        self._heard.prune()
        self._told.prune()


def _name(device: OlmDevice) -> str:
    return name_for(device.user_id, device.curve25519)
