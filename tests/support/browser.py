"""A person's phone: Chromium at a small viewport, which can reach loopback and nothing else."""

import shutil
from contextlib import asynccontextmanager
from functools import partial

from playwright.async_api import async_playwright, expect

from tests.support.waiting import PATIENCE

WIDTH = 360
_SCREEN = {"viewport": {"width": WIDTH, "height": 740}, "is_mobile": True, "has_touch": True}
_NO_CALLS_OUT = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Phone:
    """Each action returns the HTTP status of the page that it ends on."""

    def __init__(self, page):
        self.page = page

    async def open(self, url):
        return (await self.page.goto(url)).status

    async def press(self, name):
        button = self.page.get_by_role("button", name=name)
        async with self.page.expect_navigation() as navigation:
            await button.or_(self.page.get_by_role("link", name=name)).tap()
        return (await navigation.value).status

    async def submit(self, label, text, button):
        await self.page.get_by_label(label).fill(text)
        return await self.press(button)

    async def tapper(self, name):
        """A function that taps a button without waiting, even while the page is being left."""
        button = self.page.get_by_role("button", name=name)
        await button.scroll_into_view_if_needed()
        box = await button.bounding_box()
        return partial(self.page.touchscreen.tap, box["x"] + 20, box["y"] + 20)

    async def reload(self):
        return (await self.page.reload()).status

    async def back(self):
        return (await self.page.go_back()).status

    async def arrives_at(self, heading):
        """Wait for a page that goes on by itself."""
        await self.page.get_by_role("heading", name=heading).wait_for()

    async def heading(self):
        return await self.page.get_by_role("heading").inner_text()

    async def alert(self):
        """What is wrong, which must be seen without scrolling."""
        alert = self.page.get_by_role("alert")
        await expect(alert).to_be_in_viewport(ratio=1, timeout=PATIENCE * 1000)
        return await alert.inner_text()

    async def text(self):
        return await self.page.locator("body").inner_text()

    async def fits(self):
        """Whether the page can be read without zooming or scrolling sideways."""
        return await self.page.evaluate("document.documentElement.scrollWidth") <= WIDTH


@asynccontextmanager
async def open_phone():
    """In the Chromium on PATH, or else in Playwright's own."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=executable, args=_NO_CALLS_OUT) as browser,
    ):
        page = await browser.new_page(**_SCREEN)
        page.set_default_timeout(PATIENCE * 1000)
        yield Phone(page)
