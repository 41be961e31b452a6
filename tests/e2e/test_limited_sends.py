"""A real Synapse behind a proxy that plays a rate limit, and nginx."""

import asyncio
import math

from aiohttp import web

from bridge.demo.pouchy import Attachment, Rich
from tests.support.proxy import error, hang
from tests.support.waiting import eventually


def nginx(status, title):
    async def respond():
        page = f"<html>\r\n<head><title>{status} {title}</title></head>\r\n<body></body>\r\n</html>"
        return web.Response(status=status, text=page, content_type="text/html")

    return respond


def limit_when(released):
    async def respond():
        await released.wait()
        return await error(429, "M_LIMIT_EXCEEDED", retry_after_ms=1200)()

    return respond


async def test_what_has_waited_for_its_turn_is_checked_again(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    control = chat.control
    await control.flush()

    proxy.on(f"{chat.room}/send/", limit_when(released := asyncio.Event()))
    await chat.write("one")
    await eventually(lambda: proxy.cued == 1)
    await chat.owner.say(chat.room, "I'll take this")
    released.set()
    await eventually(lambda: rig.bridge.logged("messages finished", outcome="withheld"))
    assert not chat.replies()

    proxy.on(f"{control.room}/send/", limit_when(released := asyncio.Event()))
    await chat.owner.say(control.room, "!takeover off")
    await eventually(lambda: proxy.cued == 2)
    told = control.notices()
    proxy.on("/sync", hang, times=math.inf)  # So only the last check can see the invitation.
    proxy.leave_half_open()
    await chat.owner.invite(control.room, chat.visitor.id)
    released.set()
    await chat.owner.until(lambda: rig.bot not in chat.owner.members(control.room))
    assert control.notices() == told


async def test_nginx_refuses_a_file_for_good_and_a_text_for_a_moment(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    address = rig.pouchy.publish(b"%PDF" * 375_000, "application/pdf")

    async def script(turn):
        files = [Attachment("menu.pdf", "application/pdf", address)]
        return Rich("Here it is", files) if turn.text == "menu?" else "Fine"

    rig.pouchy.script = script
    proxy.on("/upload", nginx(413, "Request Entity Too Large"), times=math.inf)
    await chat.ask("menu?")
    await chat.control.hears("would not take the file “menu.pdf”")
    proxy.on(f"{chat.room}/send/", nginx(403, "Forbidden"))
    proxy.on(f"{chat.room}/send/", nginx(502, "Bad Gateway"))
    await chat.ask("and you?")

    assert [answer.rpartition(": ")[2] for answer in chat.answers()] == ["Here it is", "Fine"]
    assert proxy.cued == 3
    assert len(chat.control.notices("would not take")) == 1
