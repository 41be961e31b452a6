"""The day on which each character was last used, which the server does not say.

A change to a character's profile erases its recent history. So the days are the profile of one
more character, to which nobody talks, and they last exactly as long as the server's own data.
"""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta

from bridge.companions.neko.api import Api
from bridge.core.wire import Json

RECORD = "dailiao_last_use"
LONGEST_IDLE = timedelta(days=90)

Days = Mapping[str, date]


def today() -> date:
    return datetime.now(UTC).date()


def read(characters: Mapping[str, Json]) -> Days:
    fields = characters.get(RECORD, {})
    return {name: day for name, value in fields.items() if (day := _parse(value))}


async def write(api: Api, characters: Mapping[str, Json], days: Days) -> None:
    if days != read(characters):
        save = api.rewrite if RECORD in characters else api.create
        await save(RECORD, {name: day.isoformat() for name, day in days.items()})


def has_expired(name: str, days: Days) -> bool:
    return name in days and today() - days[name] > LONGEST_IDLE


def _parse(value: object) -> date | None:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        return None
