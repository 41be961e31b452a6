"""iCalendar files to order, and loopback servers for them."""

import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import httpx
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bridge.demo.ports import ReservedPort
from tests.support.waiting import eventually

TITLE = "Dentist 看牙医"


def event(*properties, uid="one"):
    lines = (f"UID:{uid}", "DTSTAMP:20250101T000000Z", f"SUMMARY:{TITLE}", *properties)
    return "\r\n".join(("BEGIN:VEVENT", *lines, "END:VEVENT"))


def booking(start, end):
    """Both are in UTC, like `20260106T1000`."""
    return event(f"DTSTART:{start}00Z", f"DTEND:{end}00Z", uid=start)


def calendar(*parts):
    head = ("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//tests//EN")
    return "\r\n".join((*head, *parts, "END:VCALENDAR", "")).encode()


@dataclass
class Feed:
    """It serves one file at any path."""

    host: str = ""
    body: bytes = calendar()
    status: int = 200
    headers: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    hold: object = None
    """An event that each answer waits for."""

    @property
    def address(self):
        return f"http://{self.host}/s3cret_path.ics"

    async def answer(self, request):
        self.requests.append(request)
        if self.hold:
            await self.hold.wait()
        return web.Response(body=self.body, status=self.status, headers=self.headers)


@asynccontextmanager
async def serve_feed():
    feed = Feed()
    async with RawTestServer(feed.answer, host="127.0.0.1") as server:
        feed.host = f"127.0.0.1:{server.port}"
        yield feed


@dataclass
class Radicale:
    """Its one user is alice, whose password is `p@ss word`."""

    host: str

    def address(self, name):
        return f"http://alice:p%40ss%20word@{self.host}/alice/{name}/"

    async def put(self, path, data):
        """A whole calendar, or one event's file into a calendar."""
        async with httpx.AsyncClient(auth=("alice", "p@ss word"), trust_env=False) as client:

            async def is_up():
                try:
                    return await client.get(f"http://{self.host}/") is not None
                except httpx.TransportError:
                    return False

            await eventually(is_up)
            url, kind = f"http://{self.host}/alice/{path}", {"Content-Type": "text/calendar"}
            (await client.put(url, content=data, headers=kind)).raise_for_status()


@contextmanager
def run_radicale(directory):
    port = ReservedPort()
    host, users = f"127.0.0.1:{port.number}", directory / "users"
    users.write_text("alice:p@ss word\n")
    options = {
        "server-hosts": host,
        "storage-filesystem-folder": directory / "collections",
        "auth-type": "htpasswd",
        "auth-htpasswd-filename": users,
        "auth-htpasswd-encryption": "plain",
        "auth-delay": 0,
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    with subprocess.Popen([sys.executable, "-m", "radicale", "--config", "", *flags]) as process:
        try:
            yield Radicale(host)
        finally:
            process.kill()
