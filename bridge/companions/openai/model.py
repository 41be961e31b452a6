"""The operator's model: how it is asked, and which changes of a request it turned out to need."""

from collections.abc import Callable, Sequence, Set

import structlog

from bridge.companions.openai.changes import MODEST_CAP, Change
from bridge.companions.openai.completion import Completion, read_completion
from bridge.companions.openai.size import USUAL_LIMIT
from bridge.companions.openai.transport import Key, Transport
from bridge.config.models import OpenAiBackend
from bridge.config.requests import parse_headers
from bridge.core.spending import Meter
from bridge.core.wire import Json

log = structlog.get_logger()

MAX_KEYS = 1000


class Model:
    def __init__(self, config: OpenAiBackend, request_limit: int = USUAL_LIMIT) -> None:
        self.config = config
        self.request_limit = request_limit
        self.reasons_unmarked = False
        """It has begun a text with reasoning that only a closing marker gave away."""
        self.has_taken_stream_options = False
        self._transport = Transport(config.base_url, headers=parse_headers(config.headers))
        allowed = {Change.NO_TOOLS: config.tools, Change.NO_PICTURES: config.vision}
        self._chosen = frozenset(change for change, is_on in allowed.items() if not is_on)
        self._learnt: dict[int, frozenset[Change]] = {}
        """For each key, since a provider allows one account what it denies another."""

    def changes_for(self, key: Key) -> frozenset[Change]:
        return self._learnt.get(hash(key), self._chosen)

    def learn(self, key: Key, changes: Set[Change]) -> None:
        if new := changes - self.changes_for(key):
            log.warning("the model is asked differently", model=self.config.model, changes=new)
            self._learnt[hash(key)] = self.changes_for(key).union(new)
            if len(self._learnt) > MAX_KEYS:
                del self._learnt[next(iter(self._learnt))]

    def settings(self, changes: Set[Change]) -> Json:
        """The fields of a request beside its prompt. The operator's have the last word."""
        body: Json = {"model": self.config.model, "stream": True}
        body["stream_options"] = {"include_usage": True}
        if cap := self.config.max_reply_tokens or (Change.MODEST_CAP in changes and MODEST_CAP):
            body["max_completion_tokens" if Change.NEWER_CAP in changes else "max_tokens"] = cap
        if Change.NO_REASONING in changes:
            body["reasoning_effort"] = "none"
        body.update(self.config.extra_body or {})
        if Change.NO_STREAM in changes:
            body["stream"] = False
        if Change.NO_STREAM_OPTIONS in changes or not (body["stream"] and body["stream_options"]):
            del body["stream_options"]
        return body

    async def complete(
        self,
        key: Key,
        body: Json,
        texts: Sequence[str],
        on_output: Callable[[str], None],
        meter: Meter,
    ) -> Completion:
        """`texts` are people's, and are taken out of whatever the server says of a failure."""
        async with self._transport.post(key, "/chat/completions", body, texts) as response:
            completion = await read_completion(response, on_output, meter)
        self.has_taken_stream_options |= "stream_options" in body
        return completion
