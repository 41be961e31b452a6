"""Asking an OpenAI-compatible model as a turn does, to see what works."""

import asyncio
import io
import re
from collections.abc import Sequence

from PIL import Image

from bridge.companions.errors import CompanionError
from bridge.companions.openai import OpenAiCompanion
from bridge.companions.openai.changes import Change
from bridge.companions.openai.probes import GREETING, Probe
from bridge.companions.protocol import Tool
from bridge.config import OpenAiBackend
from bridge.core.media import File
from bridge.operating.check.findings import Finding, Verdict, failed, note, ok, plainly
from bridge.relay.tools import notify_owner

DEADLINE = 120.0
"""For each of the three turns. A model on a CPU is slow."""
CALL_FOR = "Use your tool to notify the owner that the parcel has come."
LOOK = "What colour is this picture? Answer with one English word."
_REPORTED_ALREADY = (Change.NO_STREAM, Change.NO_TOOLS, Change.NO_PICTURES)


async def try_model(backend: OpenAiBackend, companion: OpenAiCompanion) -> Finding:
    refusals: dict[Change, str] = {}

    async def ask(
        text: str, tools: Sequence[Tool] = (), pictures: Sequence[File] = ()
    ) -> Probe | str:
        """A string says why there was no reply."""
        try:
            async with asyncio.timeout(DEADLINE):
                probe = await companion.probe(text, tools, pictures)
        except TimeoutError:
            return f"no reply within {DEADLINE:g} s"
        except CompanionError as error:
            return f"{plainly(error)}: {error.reason}" if error.reason else plainly(error)
        refusals.update(probe.refusals)
        return probe

    plain = await ask(GREETING)
    if isinstance(plain, str):
        return failed(f"{backend.base_url} takes the request, but {backend.model} fails ({plain}).")
    tools, pictures = ok("Tools are off."), ok("Pictures are off.")
    if backend.tools:
        tools = _tools(await ask(CALL_FOR, tools=[notify_owner.TOOL.description]))
    if backend.vision:
        pictures = _pictures(await ask(LOOK, pictures=[_red_square()]))
    found = [ok(f"{backend.base_url} answers, with {backend.model}."), _streaming(plain)]
    found += [tools, pictures]
    if others := [change for change in refusals if change not in _REPORTED_ALREADY]:
        found.append(ok(f"As it demands, it is asked with {', '.join(others)}."))
    verdict = ok if all(each.verdict is Verdict.OK for each in found) else note
    return verdict(" ".join(each.text for each in found))


def _streaming(probe: Probe) -> Finding:
    if probe.was_streamed:
        return ok("Streaming works.")
    return note("It does not stream, so replies come whole.")


def _tools(probe: Probe | str) -> Finding:
    if isinstance(probe, str):
        return note(f"A turn with tools fails ({probe}): see extra_body, or set `tools: false`.")
    if Change.NO_TOOLS in probe.refusals:
        return note(f"Tools are declined ({probe.refusals[Change.NO_TOOLS]}).")
    if not probe.has_called:
        return note("Tools do not work: asked to call one, it did not. Its template may lack them.")
    return ok("Tools work.")


def _pictures(probe: Probe | str) -> Finding:
    if isinstance(probe, str):
        return note(f"A turn with a picture fails ({probe}): set `vision: false`.")
    if Change.NO_PICTURES in probe.refusals:
        return note(f"Pictures are declined ({probe.refusals[Change.NO_PICTURES]}).")
    if not re.search(r"\bred\b|红", probe.reply.lower()):
        return note("Pictures do not work: it missed the colour of one. Set `vision: false`.")
    return ok("Pictures work.")


def _red_square() -> File:
    jpeg = io.BytesIO()
    Image.new("RGB", (128, 128), "red").save(jpeg, "JPEG")
    return File("square.jpg", "image/jpeg", jpeg.getvalue())
