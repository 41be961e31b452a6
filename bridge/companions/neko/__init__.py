"""N.E.K.O as a backend. docs/neko.md says what it does; `session.py` draws how."""

from bridge.companions.neko.companion import NekoCompanion
from bridge.companions.neko.timing import Timing

__all__ = ["NekoCompanion", "Timing"]
