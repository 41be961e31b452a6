"""The operator's model: how it is asked, and which features it turned out to lack."""

import contextlib
from collections.abc import Callable

import structlog

from bridge.companions.errors import CompanionError, Rejected
from bridge.companions.openai.completion import Completion, read_completion
from bridge.companions.openai.failures import Feature
from bridge.companions.openai.transport import Key, Transport
from bridge.config.models import OpenAiBackend
from bridge.core.wire import Json, objects_at, text_at

log = structlog.get_logger()

_CHAT = "/chat/completions"


class Model:
    def __init__(self, config: OpenAiBackend) -> None:
        self._name = config.model
        self._transport = Transport(config.base_url)
        allowed = {Feature.TOOLS: config.tools, Feature.PICTURES: config.vision}
        self.features = frozenset(feature for feature in Feature if allowed[feature])

    async def check(self, key: Key) -> None:
        """Ask for one token, unless the list of models is proof enough.

        It is none for an owner's key, since some servers show the list to anyone. Nor does it
        rule a model out: llama.cpp answers to any name, and Ollama to several.
        """
        if not key.is_owners and await self._is_listed(key):
            return
        probe = {"model": self._name, "messages": [{"role": "user", "content": "Hi"}]}
        with contextlib.suppress(Rejected):  # To fault the request, it accepted key and model.
            async with self._transport.post(key, _CHAT, {**probe, "max_tokens": 1}) as response:
                await response.read()

    async def complete(
        self, key: Key, request: Json, on_output: Callable[[str], None]
    ) -> Completion:
        body = {"model": self._name, "stream": True, **request}
        async with self._transport.post(key, _CHAT, body) as response:
            return await read_completion(response, on_output)

    def give_up(self, feature: Feature) -> None:
        log.info("the model lacks a feature", model=self._name, feature=feature)
        self.features -= {feature}

    async def _is_listed(self, key: Key) -> bool:
        try:
            async with self._transport.get(key, "/models") as response:
                listed = objects_at(await response.read(), "data")
        except CompanionError:
            return False  # Not every server has the list. A real fault fails the probe too.
        return any(text_at(model, "id") == self._name for model in listed)
