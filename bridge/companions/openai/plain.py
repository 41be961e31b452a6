"""One plain completion, for no visitor: it has no history, no tools and no persona."""

from collections.abc import Set

from bridge.companions.errors import AgentFailed
from bridge.companions.openai.changes import GUESS_AT_FIRST, Change
from bridge.companions.openai.failures import Declined, Doubtful
from bridge.companions.openai.model import Model
from bridge.companions.openai.transport import Key, deadline
from bridge.companions.output import parse_output
from bridge.config.models import OpenAiBackend
from bridge.core.spending import Meter
from bridge.core.wire import Json

SECONDS = 120


async def complete(
    config: OpenAiBackend, owners_key: str, instructions: str, text: str, meter: Meter
) -> str:
    """The model's answer, less its reasoning. Raises only a `CompanionError`."""
    model, key = Model(config), Key.choose(config.api_key, owners_key)
    changes: set[Change] = set()
    async with deadline(SECONDS):
        while True:  # Each pass but the last makes a change, and those run out.
            body = _request(model, changes, instructions, text)
            try:
                completion = await model.complete(key, body, [text], lambda _: None, meter)
                break
            except Declined as refusal:
                guesses = [] if isinstance(refusal, Doubtful) else [GUESS_AT_FIRST]
                remedies = refusal.remedies or guesses
                changes.update(each for remedy in remedies for each in remedy.changes)
                if refusal.may_be_billed or _request(model, changes, instructions, text) == body:
                    raise
    if completion.is_cut_short:  # Half a line may mean something else than the whole.
        raise AgentFailed("the reply outgrew the model's limit")
    return parse_output(completion.text, ()).answer


def _request(model: Model, changes: Set[Change], instructions: str, text: str) -> Json:
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
    if Change.NO_SYSTEM_ROLE in changes:
        messages = [{"role": "user", "content": f"{instructions}\n\n{text}"}]
    settings = model.settings(changes)
    for needs_tools in ("parallel_tool_calls", "tool_choice"):
        settings.pop(needs_tools, None)
    return settings | {"messages": messages}
