"""Any OpenAI-compatible server as a backend. docs/openai.md says what it does."""

from bridge.companions.openai.companion import OpenAiCompanion
from bridge.companions.openai.synthesizer import Synthesizer
from bridge.companions.openai.transcriber import Transcriber
from bridge.companions.openai.transport import Timing

__all__ = ["OpenAiCompanion", "Synthesizer", "Timing", "Transcriber"]
