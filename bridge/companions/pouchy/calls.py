"""A session's voice calls. The audio passes Pouchy by, so it learns of them only from `/end`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bridge.companions.errors import Unavailable
from bridge.companions.protocol import CallAccess, ElevenLabsAccess, RealtimeAccess, Utterance
from bridge.core.wire import Json, text_at

SCOPE = "call"

_MOST_LINES = 60
_LONGEST_LINE = 500
"""In UTF-16 code units. Both limits are those of Pouchy's own SDK."""


@dataclass(slots=True)
class Calls:
    """Those that `/end` has still to be told of. A text turn can delay it beyond the next call."""

    session: str = ""
    generation: str = ""
    """Pouchy meters a call until `/end` names this, or names none."""
    transcripts: list[Sequence[Utterance]] = field(default_factory=list, repr=False)

    def ending(self) -> Json:
        lines = [
            {"role": "user" if line.is_callers else "assistant", "text": _cut(line.words)}
            for transcript in self.transcripts
            for line in transcript
        ]
        return {
            **({"transcript": lines[-_MOST_LINES:]} if lines else {}),
            **({"callGen": self.generation} if self.generation else {}),
        }


def parse_access(body: Json) -> CallAccess:
    match body.get("provider"):
        case "openai-realtime" if secret := text_at(body, "clientSecret"):
            return RealtimeAccess(secret, text_at(body, "model"))
        case "elevenlabs-convai" if token := text_at(body, "token"):
            # The agent's own prompt is not screened for visitors, and would take its caller for
            # the owner.
            if not (instructions := text_at(body, "instructions")).strip():
                raise Unavailable("a call without instructions")
            voice, language = text_at(body, "voice"), text_at(body, "language")
            return ElevenLabsAccess(token, instructions, voice, language)
    raise Unavailable("a call with no known provider")


def _cut(words: str) -> str:
    return words.encode("utf-16-le")[: 2 * _LONGEST_LINE].decode("utf-16-le", "ignore")
