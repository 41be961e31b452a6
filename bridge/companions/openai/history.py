"""What one visitor and the companion have said to each other, kept in the checkpoint."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from bridge.companions.protocol import Checkpoint, ToolCall
from bridge.core.wire import object_at, objects_at, parse_object, text_at


@dataclass(frozen=True, slots=True)
class Exchange:
    question: str = field(repr=False)
    reply: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class History:
    server: str
    """Words that were said to one server are not passed on to another."""
    exchanges: tuple[Exchange, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    """Those of a turn that has no reply yet."""

    @classmethod
    def read(cls, checkpoint: Checkpoint | None, server: str) -> Self:
        stored = object_at(parse_object(checkpoint or ""), "openai")
        if text_at(stored, "server") != server:
            return cls(server)
        exchanges = (
            Exchange(text_at(each, "question"), text_at(each, "reply"))
            for each in objects_at(stored, "exchanges")
        )
        calls = (
            ToolCall(text_at(each, "id"), text_at(each, "name"), object_at(each, "arguments"))
            for each in objects_at(stored, "calls")
        )
        return cls(server, tuple(exchanges), tuple(calls))

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(json.dumps({"openai": asdict(self)}))

    def after(self, exchange: Exchange) -> Self:
        return replace(self, exchanges=(*self.exchanges, exchange), calls=())

    def latest(self, count: int) -> Self:
        return replace(self, exchanges=self.exchanges[-count:] if count else ())

    def within(self, characters: int) -> Self:
        """Exchanges go whole, since many chat templates insist that the roles alternate."""
        for count, exchange in enumerate(reversed(self.exchanges)):
            characters -= len(exchange.question) + len(exchange.reply)
            if characters < 0:
                return self.latest(count)
        return self
