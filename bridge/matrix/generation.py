"""The store's generation, as the bot's account data has it."""

from bridge.core.wire import number_at
from bridge.matrix.client import Client

_TYPE = "dailiao.generation"


class PublishedGeneration:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def read(self) -> int:
        return int(number_at(await self._client.account_data(_TYPE), "number") or 0)

    async def write(self, number: int) -> None:
        await self._client.set_account_data(_TYPE, {"number": number})
