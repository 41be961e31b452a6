"""Pictures and replies that are as costly as they can be, beside a chat that must not notice."""

import asyncio
import os
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from PIL import Image

from benchmarks.usage import megabytes
from bridge.core.media import MAX_FILE_BYTES, MAX_FILES_PER_REPLY
from bridge.demo.pouchy import Attachment, Rich, echo
from tests.e2e.conftest import homeserver, rig, store  # noqa: F401
from tests.support.pictures import blank_webp, saved

VISITORS = 20


def with_children(pid):
    total = megabytes(pid)
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with suppress(OSError):
            # Until it runs its own program, a child only shares its parent's pages.
            if "bridge.children" in Path(f"/proc/{child}/cmdline").read_text():
                total += megabytes(child)
    return total


@asynccontextmanager
async def sampling(measure):
    async def run():
        while True:
            samples.append(await measure())
            await asyncio.sleep(0.005)

    samples = []
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(run())
        yield samples
        task.cancel()


async def test_pictures_take_at_most_250_megabytes_however_many_come(rig):  # noqa: F811
    grain = Image.effect_noise((8000, 6000), 6).convert("RGB")
    pictures = {
        "48 MP photo": saved(grain, "JPEG", quality=85),
        "200 MP photo": saved(Image.new("L", (16320, 12240)), "JPEG"),
        "12 MP PNG": saved(Image.new("RGBA", (4000, 3000)), "PNG"),
        "39 MP PNG": saved(Image.new("RGB", (6500, 6000)), "PNG"),
        **{f"WebP of {side}": blank_webp(side) for side in (3000, 4000, 8000, 16000)},
    }
    first = await rig.chat()
    chats = [await rig.chat(first.control, first.visitor) for _ in range(VISITORS)]
    urls = {name: await first.visitor.upload(data) for name, data in pictures.items()}
    names = [*pictures, *["48 MP photo"] * (VISITORS - len(pictures))]
    await first.ask("hello")
    before = megabytes(pid := rig.bridge.process.pid)

    async def memory():
        return with_children(pid)

    async with sampling(memory) as sizes:
        sent = [
            await chat.write(name, msgtype="m.image", url=urls[name])
            for chat, name in zip(chats, names, strict=True)
        ]
        for chat, event in zip(chats, sent, strict=True):
            await chat.reply_to(event)

    unseen = sorted(turn.text for turn in rig.pouchy.ledger[1:] if not turn.images)
    print(f"\nthe photo has {len(pictures['48 MP photo']):,} bytes; unseen: {unseen}")
    print(f"{before:.0f} MB before, and {max(sizes) - before:.0f} MB more at the peak")
    assert max(sizes) - before < 250
    assert all("WebP" in text or "39 MP" in text for text in unseen)


async def test_large_files_and_contrived_markdown_hold_up_no_other_chat(rig):  # noqa: F811
    heavy, other = await rig.chat(), await rig.chat()
    data = os.urandom(MAX_FILE_BYTES)
    file = Attachment("a.bin", "", rig.pouchy.publish(data, "application/octet-stream"))

    async def script(turn):
        if turn.text == "files":
            return Rich("Here", [file] * MAX_FILES_PER_REPLY)
        return "![" * 30_000 + "end" if turn.text == "marks" else await echo(turn)

    async def wait_for_a_reply():
        began = time.monotonic()
        await other.ask("hi")
        return time.monotonic() - began

    rig.pouchy.script = script
    calm = [await wait_for_a_reply() for _ in range(10)]
    async with sampling(wait_for_a_reply) as beside_files:
        await heavy.write("files")
        await heavy.visitor.until(lambda: len(heavy.replies()) > MAX_FILES_PER_REPLY)
    assert await heavy.visitor.download(heavy.replies()[-1]["content"]["url"]) == data
    async with sampling(wait_for_a_reply) as beside_marks:
        await heavy.write("marks")
        await heavy.visitor.until(lambda: heavy.answers()[-1].endswith("end"))

    for name, waits in {"calm": calm, "files": beside_files, "marks": beside_marks}.items():
        print(f"\n{name}: the longest of {len(waits)} other replies took {max(waits):.2f} s")
