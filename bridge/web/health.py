"""`/healthz` (the process is alive) and `/readyz` (the bot is syncing)."""

from aiohttp import web

from bridge.matrix.account import Account


def health_routes(bot: Account) -> list[web.RouteDef]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(
            status=200 if bot.is_caught_up else 503, text=f"{bot.connection.state}\n"
        )

    return [web.get("/healthz", healthz), web.get("/readyz", readyz)]
