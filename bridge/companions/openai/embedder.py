"""Texts into vectors of their meaning, through an OpenAI-compatible `/embeddings`."""

from collections.abc import Sequence

from pydantic import BaseModel, Field, ValidationError

from bridge.companions.errors import Misconfigured, Unavailable
from bridge.companions.openai.transport import Key, Transport, deadline
from bridge.config.models import Embeddings

MOST_TEXTS = 10
"""In one request. Some providers take no more, and a larger answer is slow to parse."""
_SECONDS = 60


class _Vector(BaseModel):
    index: int = 0
    embedding: list[float] = Field(min_length=1)


class _Answer(BaseModel):
    data: list[_Vector]


class Embedder:
    def __init__(self, config: Embeddings) -> None:
        self._config = config

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """One vector for each text, in their order."""
        if self._config.base_url is None:
            raise Misconfigured("there is no server for embeddings; set embeddings.base_url")
        transport = Transport(self._config.base_url, "embeddings.base_url")
        key, body = Key.choose(self._config.api_key), {"model": self._config.model, "input": texts}
        async with deadline(_SECONDS), transport.post(key, "/embeddings", body, texts) as response:
            try:
                vectors = _Answer.model_validate(await response.read()).data
            except ValidationError:
                raise Unavailable("a malformed response") from None
        if len(vectors) != len(texts):
            raise Unavailable("a malformed response")
        return [each.embedding for each in sorted(vectors, key=lambda each: each.index)]
