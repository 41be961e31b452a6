"""matrix-js-sdk in Chromium, as a phone for legacy calls. It needs `tests/support/isolated`."""

import asyncio
import shutil
from base64 import b64encode
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
from aiohttp import web
from playwright.async_api import async_playwright

from bridge.demo.ports import ReservedPort
from tests.support.caller import spoken
from tests.support.waiting import eventually

_JS = Path(__file__).parents[1] / "js"
_WASM = _JS / "node_modules/@matrix-org/matrix-sdk-crypto-wasm/pkg"
_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    *("--use-fake-device-for-media-stream", "--autoplay-policy=no-user-gesture-required"),
    "--allow-loopback-in-peer-connection",
]


def assert_isolated():
    """ICE uses every interface, so there must be none that leads anywhere."""
    *_, mapped_users = Path("/proc/self/uid_map").read_text().split()
    assert mapped_users == "1", "Run this through tests/support/isolated, as make test-calls does."


class Softphone:
    def __init__(self, page):
        self._page = page

    async def do(self, command, *args):
        return await self._page.evaluate(f"(args) => phone.{command}(...args)", list(args))

    async def ring(self, room, callee, *, with_video=False):
        await eventually(lambda: self.do("sees", room, callee))
        await self.do("ring", room, with_video)

    async def say(self, words):
        await self.do("say", b64encode(await asyncio.to_thread(spoken, words)).decode())

    async def status(self, name):
        return (await self.do("status"))[name]

    async def comes_to(self, **wanted):
        async def has_come():
            return (await self.do("status")).items() >= wanted.items()

        await eventually(has_come)

    async def hears_sound(self):
        """From now on. A second of the simulated speech has an energy of about 0.06."""
        before = await self.status("energy_heard")

        async def has_heard():
            return await self.status("energy_heard") > before + 0.005

        await eventually(has_heard)


@asynccontextmanager
async def chromium(*flags):
    assert_isolated()
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=[*_FLAGS, *flags]) as browser,
    ):
        yield browser


@asynccontextmanager
async def softphones(homeserver):
    """Gives a function that signs a `Person` in on a new phone."""
    async with _site() as site, chromium() as browser:

        async def sign_in(person):
            page = await browser.new_page(permissions=["microphone", "camera"])
            await page.goto(site)
            await (phone := Softphone(page)).do("start", await _new_device(homeserver, person))
            return phone

        yield sign_in


async def _new_device(homeserver, person):
    identifier = {"type": "m.id.user", "user": person.id}
    login = {"type": "m.login.password", "identifier": identifier, "password": person.password}
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        session = (await http.post(f"{homeserver}/_matrix/client/v3/login", json=login)).json()
    return {
        "baseUrl": homeserver,
        "userId": person.id,
        "deviceId": session["device_id"],
        "accessToken": session["access_token"],
    }


@asynccontextmanager
async def _site():
    bundler = await asyncio.create_subprocess_exec(
        *(_JS / "node_modules/.bin/esbuild", _JS / "call-page.js", "--bundle", "--format=esm"),
        stdout=asyncio.subprocess.PIPE,
    )
    script, _ = await bundler.communicate()
    assert script, "esbuild has failed"

    def serving(body, kind):
        async def serve(_):
            return web.Response(body=body, content_type=kind)

        return serve

    app = web.Application()
    app.router.add_get("/", serving(b"<script type=module src=page.js></script>", "text/html"))
    app.router.add_get("/page.js", serving(script, "text/javascript"))
    app.router.add_static("/pkg", _WASM)
    runner, port = web.AppRunner(app, access_log=None, shutdown_timeout=0.01), ReservedPort()
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port.number).start()
        yield f"http://127.0.0.1:{port.number}/"
    finally:
        await runner.cleanup()
