"""A Matrix device that the bridge holds."""

from dataclasses import dataclass, field

from bridge.core.ids import DeviceId, UserId


@dataclass(frozen=True, slots=True)
class Device:
    user: UserId
    id: DeviceId
    access_token: str | None = field(default=None, repr=False)
    """Absent between choosing the id and signing in, so that a crash there makes no second one."""
