"""Long gaps, large state and a slow first sync. Synapse is real, and a proxy invents the floods."""

# ruff: noqa: F811 (the fixtures are imported)

import asyncio
import json
import re
import time
from pathlib import Path

from aiohttp import web

from tests.e2e.conftest import homeserver, rig, store  # noqa: F401
from tests.e2e.rig import APPSERVICE_TOKEN
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

MEMORY_MB = 300


class Flood(Proxy):
    """Puts a visitor's messages where a sync has cut their chat's timeline."""

    chat, count, size, seconds, pages = None, 0, 0, 0, 0

    async def _forward(self, request):
        is_page = self.chat and request.path.endswith(f"{self.chat.room}/messages")
        if not is_page or request.query["limit"] == "1":
            return await super()._forward(request)
        token = request.query["from"]
        if token.startswith("real "):
            query = {**request.query, "from": token.removeprefix("real ")}
            return await super()._forward(request.clone(rel_url=request.rel_url.with_query(query)))
        left, _, edge = token.partition(" ") if " " in token else (self.count, "", token)
        rest = max(0, int(left) - int(request.query["limit"]))
        chunk = [self._message(number) for number in reversed(range(rest, int(left)))]
        self.pages += 1
        await asyncio.sleep(self.seconds)
        return web.json_response({"chunk": chunk, "end": f"{rest or 'real'} {edge}"})

    def _message(self, number):
        return {
            "type": "m.room.message",
            "event_id": f"$flood{number}",
            "sender": self.chat.visitor.id,
            "content": {"msgtype": "m.text", "body": f"{number} ".ljust(self.size, "x")},
            "unsigned": {"age": 0},
        }


class SlowFirstSync(Proxy):
    """Like Synapse, it finishes a sync for whoever repeats the very same request."""

    ready_at = None

    async def _forward(self, request):
        is_first = request.path.endswith("/sync") and "since" not in request.query
        if is_first and self.ready_at is not None:
            ready_at = self.ready_at.setdefault(request.query_string, time.monotonic() + 65)
            await asyncio.sleep(ready_at - time.monotonic())
        return await super()._forward(request)


async def behind(rig, kind):
    proxy = await rig.stack.enter_async_context(kind(rig.homeserver.url))
    rig.bridge.config["matrix"]["homeserver"] = proxy.url
    return proxy


def peak_mb(bridge):
    status = Path(f"/proc/{bridge.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


def flood_received(bridge):
    return [
        int(each) for each in re.findall(r'"message": "\$flood(\d+)"', bridge.log_file.read_text())
    ]


async def test_a_gap_of_5000_large_messages_waits_alone_and_outlives_a_kill(rig):
    proxy = await behind(rig, Flood)
    chat, other = await rig.chat(), await rig.chat()
    await rig.bridge.kill()
    for _ in range(25):
        await chat.visitor.send(chat.room, "org.example.noise", {})
    proxy.chat, proxy.count, proxy.size, proxy.seconds = chat, 5000, 30_000, 0.25
    await rig.bridge.start()
    began, waits, peaks = time.monotonic(), [], []
    for pages in range(10, 200, 10):
        await eventually(lambda pages=pages: proxy.pages >= pages)
        asked = time.monotonic()
        await other.ask(f"at page {pages}")
        waits.append(time.monotonic() - asked)
        if pages in (50, 150):
            assert chat.answers() == []
            peaks.append(peak_mb(rig.bridge))
            await rig.bridge.kill()
            await rig.bridge.start()
    await chat.reply_to("$flood0")
    peaks.append(peak_mb(rig.bridge))

    print(
        f"\n5,000 messages of 30 kB: {proxy.pages} pages in {time.monotonic() - began:.0f} s, "
        f"{max(peaks)} MB; another owner's slowest reply took {max(waits):.1f} s"
    )
    assert list(dict.fromkeys(flood_received(rig.bridge))) == list(range(5000))
    assert proxy.pages < 210
    assert max(peaks) < MEMORY_MB


async def test_200_large_state_events_are_not_read(rig):
    chat = await rig.chat()
    # Empty objects are what costs the most memory to parse, for their size.
    content = {"x": [{}] * 20_000}
    assert len(json.dumps(content, separators=",:")) > 60_000

    async def add_state(numbers):
        for number in numbers:
            await chat.visitor.call(
                "PUT", f"/rooms/{chat.room}/state/org.example/{number}", content
            )

    await add_state(range(100))
    await chat.ask("one")
    peak = peak_mb(rig.bridge)
    await rig.bridge.kill()
    await add_state(range(100, 200))
    await rig.bridge.start()
    await chat.ask("two")

    print(f"\n200 state events of 60 kB: {peak} MB live, {peak_mb(rig.bridge)} MB after an outage")
    assert max(peak, peak_mb(rig.bridge)) < MEMORY_MB


async def test_an_account_whose_first_sync_takes_65_seconds_links(rig):
    proxy = await behind(rig, SlowFirstSync)
    rig.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
    await rig.bridge.start()
    control = await rig.enrol(alice := await rig.person("Alice"))
    proxy.ready_at = {}
    await alice.say(control.room, "!link")
    await control.command("!status", "preparing your account for")
    await alice.until(lambda: control.notices("Linked."), patience=120)
    chat = await rig.direct_chat(control, await rig.person("Bob"))
    await chat.ask("hello")

    assert len(proxy.ready_at) == 1
