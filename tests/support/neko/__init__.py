"""A N.E.K.O server on loopback, with the real one's quirks and a script in place of its model."""

from tests.support.neko.character import Character
from tests.support.neko.simulator import NekoSimulator
from tests.support.neko.turn import Turn, echo

__all__ = ["Character", "NekoSimulator", "Turn", "echo"]
