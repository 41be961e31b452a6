"""One conversation's history and tools, through the relay that holds them."""

from dataclasses import replace

from bridge.companions.openai.completion import Call
from bridge.companions.openai.history import Exchange, History
from bridge.companions.protocol import Checkpoint, Host, Seat, ToolCall, ToolResult
from bridge.config.models import OpenAiBackend
from bridge.core.ids import TurnId
from bridge.core.wire import parse_object


class Memory:
    """Reads the checkpoint afresh each time, so what `!forget` erases mid-turn stays erased."""

    def __init__(self, config: OpenAiBackend, host: Host, seat: Seat, turn: TurnId) -> None:
        self._config = config
        self._host = host
        self._seat = seat
        self._turn = turn
        self._results: dict[str, ToolResult] = {}

    async def recall(self) -> History:
        history = History.read(await self._host.load_checkpoint(self._seat), self._config.base_url)
        return history.within(self._config.history_characters)

    async def checkpoint(self, exchange: Exchange, *, keeping: int) -> Checkpoint:
        history = (await self.recall()).latest(keeping).after(exchange)
        return history.within(self._config.history_characters).checkpoint()

    async def shorten(self, *, keeping: int) -> None:
        history = (await self.recall()).latest(keeping)
        await self._host.save_checkpoint(self._seat, history.checkpoint())

    async def use_tool(self, call: Call) -> ToolResult:
        """A call that the model repeats word for word within a turn is made once."""
        wording = repr((call.name, parse_object(call.arguments)))
        if wording not in self._results:
            self._results[wording] = await self._make(call, f"{self._turn}:{len(self._results)}")
        return self._results[wording]

    async def _make(self, call: Call, id: str) -> ToolResult:
        """A repeated turn makes the very calls of its first attempt, for the host to dedupe.

        The model would word them anew, so each is written down before it is made.
        """
        history = await self.recall()
        calls = {each.id: each for each in history.calls if each.id.startswith(f"{self._turn}:")}
        if id not in calls:
            calls[id] = ToolCall(id, call.name, parse_object(call.arguments))
            noted = replace(history, calls=tuple(calls.values()))
            await self._host.save_checkpoint(self._seat, noted.checkpoint())
        return await self._host.use_tool(self._seat, calls[id])
