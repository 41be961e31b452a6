"""Keeping a request within its size. The oldest history gives way, and then the last passages."""

import json
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from bridge.companions.protocol import Question
from bridge.config.models import Assistant, OpenAiBackend
from bridge.core.wire import Json

USUAL_LIMIT = 20_000
"""In characters of JSON, without pictures."""
LONG_QUESTION = 2000
"""What a question has beyond this costs no passage, and so may take a request past its limit."""
_USUAL_HISTORY: int = OpenAiBackend.model_fields["history_characters"].default


def request_limit(config: OpenAiBackend, assistant: Assistant) -> int:
    """An operator who asks for more history or more notes gets the room for them."""
    more_history = config.history_characters - _USUAL_HISTORY
    more_notes = assistant.note_characters - Assistant().note_characters
    return USUAL_LIMIT + max(more_history, 0) + max(more_notes, 0)


def as_json(body: Json) -> str:
    """Escapes would make Chinese six times as long."""
    return json.dumps(body, ensure_ascii=False)


def fitted(question: Question, request: Callable[[Question], Json], limit: int) -> Question:
    """As much of the question as leaves its request below the limit."""
    history, passages = question.history, passage_count(question)

    def without(parts: int) -> Question:
        shorter = replace(question, history=history[parts:])
        return with_passages(shorter, passages - max(parts - len(history), 0))

    def fits(parts: int) -> bool:
        text = question.text if parts < len(history) else question.text[:LONG_QUESTION]
        return len(as_json(request(replace(without(parts), text=text, pictures=())))) < limit

    if not (history or passages) or fits(0):
        return question
    return without(bisect_left(range(len(history) + passages), True, key=fits))


def passage_count(question: Question) -> int:
    return len(question.briefing.passages) if question.briefing else 0


def with_passages(question: Question, count: int) -> Question:
    """With no more than its first so many."""
    if not (briefing := question.briefing) or count >= len(briefing.passages):
        return question
    fewer = replace(briefing, passages=briefing.passages[:count], has_more_notes=True)
    return replace(question, briefing=fewer)
