from bridge.demo.chat import _is_answered
from bridge.demo.scene import Line, Voice
from bridge.texts import Phrase


def test_a_confirmed_meeting_is_awaited_to_its_end_though_a_file_comes_first():
    """Else "Booked" falls to the next typed line, which then waits for two replies in vain."""
    booked = Phrase("meeting.booked", time="noon", who="Bob", number=1).plain()
    lines = [
        Line("$1", Voice.BOT, "dailiao", "📅 meeting-2026-01-06-1200.ics"),
        Line("$2", Voice.COMPANION, "Alice", "The meeting is confirmed"),
        Line("$3", Voice.COMPANION, "Alice", "meeting-2026-01-06-1200.ics"),
        Line("$4", Voice.BOT, "dailiao", booked),
    ]
    assert [_is_answered("$yes", lines[:count]) for count in (1, 2, 3, 4)] == [False] * 3 + [True]
