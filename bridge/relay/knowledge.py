"""What a companion can be told of its owner. One of these serves the whole process."""

from bridge.config import Config
from bridge.relay.calendars import Calendars
from bridge.relay.notes.search import NoteSearch
from bridge.store import Database


class Knowledge:
    def __init__(self, config: Config, database: Database) -> None:
        self.house_instructions = config.assistant.house_instructions or ""
        self.notes = NoteSearch(config, database)
        self.calendars = Calendars(config, database)
