"""Alice's calendar, served as her provider would serve it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from bridge.demo.ports import ReservedPort, bypass_proxy

_FILE = """\
BEGIN:VCALENDAR
VERSION:2.0
PRODID:-//dailiao//demo//EN
BEGIN:VEVENT
UID:mornings
DTSTART:20240101T090000
DTEND:20240101T133000
RRULE:FREQ=DAILY
SUMMARY:Drawing for a client whom nobody may know of
END:VEVENT
END:VCALENDAR
"""


@asynccontextmanager
async def serving_calendar() -> AsyncIterator[str]:
    """Gives its host and port. It answers at any path."""

    async def answer(_: web.BaseRequest) -> web.Response:
        return web.Response(text=_FILE, content_type="text/calendar")

    runner, port = web.ServerRunner(web.Server(answer, access_log=None)), ReservedPort()
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port.number).start()
        bypass_proxy(f"http://127.0.0.1:{port.number}")
        yield f"127.0.0.1:{port.number}"
    finally:
        await runner.cleanup()
