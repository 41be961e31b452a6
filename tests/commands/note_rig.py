"""What the tests of notes share."""

from tests.relay.rig import ALICE


async def heard(chat):
    """All that the companion is given of the notes when this visitor writes."""
    chat.rig.companion.briefing = None
    await chat.write("what do you know?")
    return [passage.text for passage in chat.rig.companion.briefing.passages]


async def kept(rig):
    async with rig.database.transaction() as tx:
        return await tx.notes.of(ALICE)


async def edit(rig, event, text, **content):
    new = {"msgtype": "m.text", "body": text} | content
    relation = {"rel_type": "m.replace", "event_id": event}
    return await rig.command(f"* {text}", **{"m.new_content": new, "m.relates_to": relation})


def last_from_alice(rig):
    return next(event for event in reversed(rig.control.timeline) if event.sender == ALICE)


def pill(target, name):
    return f'<a href="https://matrix.to/#/{target}">{name}</a>'
