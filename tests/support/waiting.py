import asyncio
import inspect

PATIENCE = 40


async def eventually(condition):
    """Poll a condition that nothing announces, and return its first true value."""
    async with asyncio.timeout(PATIENCE):
        while True:
            value = condition()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(0.03)
