"""A caller at the real Element Call, in Chromium. It needs `tests/support/isolated`."""

import json
import shutil
from base64 import b64encode
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web
from playwright.async_api import async_playwright

from tests.support.caller import spoken
from tests.support.waiting import PATIENCE, eventually

_HOME = Path(__file__).parents[1] / "js" / "element-call"
_APP = _HOME / "node_modules" / "@element-hq" / "element-call-embedded" / "dist"
_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
    "--autoplay-policy=no-user-gesture-required",
]
_DIRECT_CALL = {"sendNotificationType": "ring", "waitForCallPickup": "true", "autoLeave": "true"}
_TONE = range(370, 430)
"""Around the pitch of the simulated speech."""


class ElementCall:
    def __init__(self, page, device):
        self.page, self.device = page, device

    async def ring(self, *, with_video=False):
        if not with_video:
            await self.page.get_by_test_id("incall_videomute").click()
        await self.page.get_by_test_id("lobby_joinCall").click()
        await self.page.get_by_test_id("incall_leave").wait_for(state="attached")

    async def hears_an_utterance(self):
        """Since the last one: the simulated voice's tone, and then a second of silence."""

        async def is_over():
            pitches = await self.page.evaluate("pitches")
            has_tone = sum(round(each) in _TONE for each in pitches) >= 3
            return has_tone and len(pitches) > 20 and not any(pitches[-20:])

        await eventually(is_over)
        await self.page.evaluate("pitches.length = 0")

    async def say(self, words):
        await self.page.evaluate("pcm => say(pcm)", b64encode(spoken(words)).decode())

    async def hang_up(self):
        await self.page.get_by_test_id("incall_leave").dispatch_event("click")

    async def has_left(self):
        await self.page.get_by_test_id("incall_leave").wait_for(state="detached")


@asynccontextmanager
async def element_call(person, homeserver, room, service, *, is_encrypted=True):
    """A new device of the person's, in the call's lobby. It publishes through `service`."""
    identifier = {"type": "m.id.user", "user": person.id}
    login = {"type": "m.login.password", "identifier": identifier, "password": person.password}
    session = await person.call("POST", "/login", login)
    stored = {
        "matrix-auth-store": json.dumps(session | {"passwordlessUser": False}),
        "matrix-setting-opt-in-analytics": "false",
    }
    server = {"base_url": homeserver.url, "server_name": homeserver.server_name}
    config = {
        "default_server_config": {"m.homeserver": server},
        "matrix_rtc_session": {
            "delayed_leave_event_delay_ms": 120_000,
            "delayed_leave_event_restart_local_timeout_ms": 20_000,
        },
    }
    transports = {"rtc_transports": [{"type": "livekit", "livekit_service_url": service}]}
    async with AsyncExitStack() as stack:
        site = await stack.enter_async_context(_serving())
        playwright = await stack.enter_async_context(async_playwright())
        executable = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = await playwright.chromium.launch(executable_path=executable, args=_FLAGS)
        stack.push_async_callback(browser.close)
        page = await browser.new_page(
            viewport={"width": 480, "height": 480}, reduced_motion="reduce"
        )
        page.set_default_timeout(3 * PATIENCE * 1000)
        page.on("console", lambda line: print("Element Call:", line.text[:300]))
        await page.route("**/config.json", lambda route: route.fulfill(json=config))
        await page.route("**/rtc/transports", lambda route: route.fulfill(json=transports))
        await page.add_init_script(f"Object.assign(localStorage, {json.dumps(stored)})")
        await page.add_init_script(path=_HOME / "instruments.js")
        options = {"roomId": room, "perParticipantE2EE": json.dumps(is_encrypted), **_DIRECT_CALL}
        await page.goto(f"{site}/room#?{urlencode(options)}")
        yield ElementCall(page, session["device_id"])


@asynccontextmanager
async def _serving():
    async def index(_):
        return web.FileResponse(_APP / "index.html")

    app = web.Application()
    app.add_routes([web.get("/room", index), web.static("/", _APP)])
    await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=0.1)).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
