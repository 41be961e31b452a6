"""Pouchy as a backend. docs/pouchy.md says what it does; `session.py` draws how."""

from bridge.companions.pouchy.companion import PouchyCompanion
from bridge.companions.pouchy.timing import Timing

__all__ = ["PouchyCompanion", "Timing"]
