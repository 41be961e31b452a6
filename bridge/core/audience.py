"""Who may hear a note, or learn an owner's free times."""

from collections.abc import Mapping
from dataclasses import dataclass

from bridge.core.ids import UserId

Circles = Mapping[str, frozenset[UserId]]
"""An owner's groups of people, by their names in lower case."""


@dataclass(frozen=True, slots=True)
class Audience:
    """By default, nobody."""

    is_everyone: bool = False
    people: frozenset[UserId] = frozenset()
    circles: frozenset[str] = frozenset()

    def named_people(self, circles: Circles) -> frozenset[UserId]:
        """Its own, and those of its circles."""
        return self.people.union(*(circles[name] for name in self.circles))


EVERYONE = Audience(is_everyone=True)


def may_hear(visitor: UserId, audience: Audience, circles: Circles) -> bool:
    """The only judge of an audience. It knows exact ids alone, since anyone can take any name."""
    return (
        audience.is_everyone
        or visitor in audience.people
        or any(visitor in circles.get(name, ()) for name in audience.circles)
    )
