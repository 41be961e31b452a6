from datetime import datetime
from zoneinfo import ZoneInfo

from bridge.core.audience import EVERYONE
from bridge.core.briefing import Briefing, OwnersAnswer
from bridge.core.notes import Note, Passage

NOW = datetime(2026, 1, 5, 9, 30, tzinfo=ZoneInfo("Asia/Shanghai"))
ANSWER = OwnersAnswer("Can Bob have a discount?", "Yes, ten per cent.")


def passage(text, document=""):
    return Passage(
        Note(1, 1, EVERYONE, document or text[:20], bool(document), len(text), NOW), text
    )


def briefing(*notes, **details):
    usual = {"now": NOW, "is_zone_known": True, "passages": [*map(passage, notes)]}
    return Briefing(**usual | details)
