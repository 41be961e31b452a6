"""A visitor's message that makes the companion use the calendar."""

import base64

from bridge.matrix.media import PAYLOAD


async def use(chat, tool, text="When can we meet?", **arguments):
    chat.rig.companion.calls = [(tool, arguments)]
    await chat.write(text)
    return chat.rig.companion.results.pop()


async def free_times(chat, first="2026-01-06", last=None):
    return await use(chat, "free_times", first_day=first, last_day=last or first)


async def tuesday(chat):
    return (await free_times(chat)).text.partition("Tuesday 2026-01-06: ")[2]


async def propose(chat, start="2026-01-06 14:00", end="2026-01-06 15:00", topic="Logo", **more):
    return await use(chat, "propose_meeting", start=start, end=end, topic=topic, **more)


def cards(rig):
    return [each for each in rig.control.from_the_bridge() if "proposed in the chat" in each.body]


async def thumb(rig, card, key="👍"):
    before = len(rig.notices())
    await rig.react(card, key)
    return "\n".join(rig.notices()[before:])


def files_in(room):
    sent = (each.content for each in room.from_the_bridge())
    return [base64.b64decode(each[PAYLOAD]) for each in sent if "filename" in each]
