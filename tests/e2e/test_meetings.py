from datetime import UTC, datetime, timedelta

from icalendar import Calendar
from nio.crypto.attachments import decrypt_attachment

from bridge.demo.pouchy import ToolUse
from tests.support.calendars import serve_feed


async def file_among(person, events):
    [file] = await person.until(
        lambda: [each["content"]["file"] for each in events() if "file" in each["content"]]
    )
    keys = file["key"]["k"], file["hashes"]["sha256"], file["iv"]
    return decrypt_attachment(await person.download(file["url"]), *keys)


async def test_after_the_owners_thumb_both_get_the_meetings_file_encrypted(rig):
    feed = await rig.stack.enter_async_context(serve_feed())
    rig.bridge.config["calendar"] = {"private_hosts": [feed.host]}
    await rig.bridge.start()
    alice = await rig.element("Alice")
    control = await rig.enrol(alice)
    chat = await rig.chat(control, await rig.element("Bob"))
    await control.command("!timezone Asia/Shanghai", "Your time is now")
    await control.command(f"!calendar {feed.address}", "Your calendar at")
    await control.command("!calendar for everyone", "propose a meeting: everyone")
    day = datetime.now(UTC).date() + timedelta(days=3)
    arguments = {"start": f"{day} 15:00", "end": f"{day} 16:00", "topic": "新标志"}

    async def script(turn):
        return "I have asked." if turn.tool_answers else [ToolUse("propose_meeting", arguments)]

    def notices():
        return alice.heard(rig.bot, control.room)

    rig.pouchy.script = script
    await chat.ask("Can we meet at three?")
    await control.hears("Meeting 1")
    [card] = [each for each in notices() if "Meeting 1" in each["content"]["body"]]
    relation = {"rel_type": "m.annotation", "event_id": card["event_id"], "key": "👍"}
    await alice.send(control.room, "m.reaction", {"m.relates_to": relation})

    file = await file_among(chat.visitor, chat.replies)
    [event] = Calendar.from_ical(file).events
    assert (event["SUMMARY"], event.start.isoformat()) == ("新标志", f"{day}T07:00:00+00:00")
    assert await file_among(alice, notices) == file
    assert "s3cret" not in rig.bridge.log_file.read_text()
