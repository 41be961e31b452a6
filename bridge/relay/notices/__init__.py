"""What the bot tells one person, in their control room."""

from bridge.relay.notices.queue import (
    LEFT,
    answer,
    is_news,
    report,
    room_link,
    tell,
    tell_once,
    visitor_link,
)

__all__ = ["LEFT", "answer", "is_news", "report", "room_link", "tell", "tell_once", "visitor_link"]
