"""A Matrix device that the bridge holds."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from bridge.core.ids import DeviceId, UserId


@dataclass(frozen=True, slots=True)
class Device:
    user: UserId
    id: DeviceId
    access_token: str | None = field(default=None, repr=False)
    """Absent between choosing the id and signing in, so that a crash there makes no second one."""
    refresh_token: str | None = field(default=None, repr=False)
    linked_at: datetime | None = None
    """None for the bot's."""
    homeserver: str | None = None
    """The address at which it signed in, unless that is the bot's homeserver."""
    oauth_client: str | None = None
    """Our client id, if the tokens came through OAuth."""
    is_impersonated: bool = False
    """It has no token of its own, and the appservice's acts as it."""


@dataclass(frozen=True, slots=True)
class Grant:
    """A code that waits for an owner to approve it at `url`."""

    client: str
    device_code: str = field(repr=False)
    user_code: str = field(repr=False)
    url: str = field(repr=False)
    expires_at: datetime
    interval: int
    """The seconds between polls."""
    polled_at: datetime

    @property
    def due_at(self) -> datetime:
        return min(self.polled_at + timedelta(seconds=self.interval), self.expires_at)


class LinkState(StrEnum):
    NONE = "none"
    FIRST_SYNC = "first_sync"
    """Signed in. All that comes before the first sync is history, so nothing is answered yet."""
    LINKED = "linked"


class Trust(StrEnum):
    """Whether the account's cross-signing identity vouches for the device."""

    NO_IDENTITY = "no_identity"
    UNSIGNED = "unsigned"
    SIGNED = "signed"


class Verifying(StrEnum):
    """A step of emoji verification, left in the store for whichever replica holds the device."""

    ANNOUNCE = "announce"
    """Say that the link is made, once it is, and then go on as for `ASK`."""
    ASK = "ask"
    MATCH = "match"
    MISMATCH = "mismatch"
