"""A media process's side of the messages, and the `Host` of its endpoint."""

import asyncio
import sys
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import BinaryIO

from bridge.calls.media import messages
from bridge.calls.media.allowance import Allowance
from bridge.calls.media.endpoint import RATE, Endpoint, MediaFailed
from bridge.calls.media.hearing import Detector, Hearing
from bridge.calls.media.messages import Kind
from bridge.calls.media.playout import Playout
from bridge.core.wire import Json

_PULSE_SECONDS = 0.25
_MOST_UNSENT_BYTES = 8_000_000
_MOST_TASKS = 1000
_FLOOD = "the far side sent far too much"


async def serve(endpoint: str, output: BinaryIO, *, detects_speech: bool) -> None:
    """Until the bridge closes our input."""
    loop, commands = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
    pipe, _ = await loop.connect_write_pipe(asyncio.Protocol, output)
    await _Host(pipe, Detector() if detects_speech else None).run(endpoint, commands)


class _Host:
    def __init__(self, pipe: asyncio.WriteTransport, detector: Detector | None) -> None:
        self._pipe = pipe
        self._tasks: set[asyncio.Task[object]] = set()
        self._playout, self._hearing = Playout(self._report), Hearing(detector)
        self._sound_allowed = Allowance(per_second=2, burst=30)
        self.next_frame = self._playout.next_frame

    async def run(self, module: str, commands: asyncio.StreamReader) -> None:
        endpoint: Endpoint = import_module(module).create(self)
        for work in (self._pulse(), self._playout.prepare(), self._hearing.fill_gaps()):
            self.start(work)
        with suppress(EOFError):
            while True:
                message = await messages.read(commands, messages.LONGEST_SOUND)
                fields = message.fields
                match message.kind:
                    case Kind.REQUEST:
                        self.start(self._answer(endpoint, fields))
                    case Kind.LISTEN:
                        deliver = partial(self._deliver, fields["number"])
                        self._hearing.listen(fields["rate"], deliver)
                    case Kind.PLAY:
                        self._playout.add(fields["number"], message.payload, fields["rate"])
                    case Kind.HUSH:
                        self._playout.hush()
        await asyncio.wait([asyncio.create_task(endpoint.close())], timeout=1)

    def hear(self, pcm: bytes) -> None:
        if self._sound_allowed.covers(len(pcm) / 2 / RATE):
            self._hearing.hear(pcm)
        else:
            self.fail(_FLOOD)

    def emit(self, name: str, data: Json | None = None) -> None:
        self._send(Kind.EVENT, {"name": name, "data": data or {}})

    def start(self, work: Coroutine[object, None, object]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        if len(self._tasks) > _MOST_TASKS:
            self.fail(_FLOOD)

    def fail(self, cause: str) -> None:
        """The bridge then kills the process."""
        self._send(Kind.FAILED, {"cause": cause})

    def _ended(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            is_worded = isinstance(error, MediaFailed)
            self.fail(str(error) if is_worded else f"{type(error).__name__} in the media process")

    async def _answer(self, endpoint: Endpoint, request: Json) -> None:
        data = await endpoint.request(request["name"], request["data"])
        self._send(Kind.REPLY, {"number": request["number"], "data": data})

    async def _pulse(self) -> None:
        """Packets that hold no sound show only in the CPU time that they take."""
        cpu_allowed, used = Allowance(per_second=0.6, burst=5), time.process_time()
        while True:
            silent = time.monotonic() - max(self._playout.sounded_at, self._hearing.spoke_at)
            self._send(Kind.PULSE, {"silent_seconds": silent})
            await asyncio.sleep(_PULSE_SECONDS)
            before, used = used, time.process_time()
            if not cpu_allowed.covers(used - before):
                raise MediaFailed("the media took too much CPU time")

    def _deliver(self, listener: int, pcm: bytes, is_speech: bool) -> None:
        self._send(Kind.FRAME, {"number": listener, "is_speech": is_speech}, pcm)

    def _report(self, number: int, seconds: float, of_seconds: float) -> None:
        self._send(Kind.PLAYED, {"number": number, "seconds": seconds, "of_seconds": of_seconds})

    def _send(self, kind: Kind, fields: Json, payload: bytes = b"") -> None:
        if self._pipe.get_write_buffer_size() > _MOST_UNSENT_BYTES:
            self._pipe.abort()  # The bridge has stopped reading. It will find the pipe's end.
        elif not self._pipe.is_closing():
            self._pipe.write(messages.encode(kind, fields, payload))
