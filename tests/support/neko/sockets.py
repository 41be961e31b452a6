"""The WebSocket side: sessions, inputs and the turns that they start."""

import asyncio
import base64

from aiohttp import web

from tests.support.neko.turn import Turn

JPEG_URL = "data:image/jpeg;base64,"
MAX_IMAGE_BYTES = 10 * 1024 * 1024
MAX_MEMORY_TEXT = 500


class Sockets:
    def __init__(self, neko):
        self._neko = neko
        self._tasks = set()
        self._running = {}
        self.open = set()
        self.crashes = []

    async def serve(self, request):
        socket = web.WebSocketResponse(max_msg_size=16 * 1024 * 1024)
        await socket.prepare(request)
        name = request.match_info["name"]
        self._neko.connections.append(name)
        if character := self._neko.characters.get(name):
            await self._attend(socket, character)
        else:
            first = next(iter(self._neko.characters))
            await socket.send_json(
                {"type": "catgirl_switched", "new_catgirl": first, "old_catgirl": name}
            )
        await socket.close()
        return socket

    async def stop(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(socket.close(code=1001) for socket in list(self.open)))

    async def _attend(self, socket, character):
        character.socket = socket
        self.open.add(socket)
        self._neko.most_open_sockets = max(self._neko.most_open_sockets, len(self.open))
        try:
            async for message in socket:
                is_deleted = self._neko.characters.get(character.name) is not character
                if is_deleted or character.socket is not socket:
                    return
                await self._act(character, message.json())
        finally:
            self.open.discard(socket)
            if character.socket is socket:
                character.socket, character.has_session = None, False
                character.waiting_images.clear()
                self._cut_short(character)
                if self._neko.characters.get(character.name) is character:
                    self._spawn(self._save_late(character))

    async def _act(self, character, frame):
        self._neko.actions.append(frame["action"])
        match frame:
            case {"action": "ping"}:
                await character.send({"type": "pong"})
            case {"action": "start_session", "input_type": "text" | "audio" as mode}:
                self._cut_short(character)
                self._spawn(self._start(character, mode))
            case {"action": "stream_data"} if not character.has_session:
                pass
            case {"action": "stream_data", "input_type": "audio", "data": samples}:
                if character.mode == "audio" and self._neko.provider.take(samples):
                    self._spawn(self._neko.provider.answer(character))
            case {"action": "stream_data", "input_type": "user_image", "data": url}:
                if url.startswith(JPEG_URL) and len(url) <= MAX_IMAGE_BYTES:
                    character.waiting_images.append(base64.b64decode(url.removeprefix(JPEG_URL)))
            case {"action": "stream_data", "input_type": "text", "data": text} if text.strip():
                character.mode, character.request_id = "text", frame.get("request_id")
                self._spawn(self._answer(character, text, frame.get("memory_text")))

    async def _start(self, character, mode):
        character.mode, character.request_id = (
            mode,
            character.request_id if mode == "text" else None,
        )
        character.has_session, character.session_voice = False, character.voice
        await character.send({"type": "session_preparing", "input_mode": mode})
        await self._neko.may_start.wait()
        has_provider = mode == "text" or self._neko.has_realtime_provider
        character.has_session = (
            character.can_remember and has_provider and not self._neko.sessions_fail
        )
        outcome = "session_started" if character.has_session else "session_failed"
        await character.send({"type": outcome, "input_mode": mode})

    async def _answer(self, character, text, memory_text):
        images, character.waiting_images = character.waiting_images, []
        prompt = f"{character.prompt(self._neko.master)}\n{text}"
        turn = Turn(character, memory_text or text, text, images, prompt, character.request_id)
        if text.strip().startswith("/"):
            self._neko.commands.append(text)
            await turn.end("turn end agent_callback")
            return
        character.history.append(memory_text[:MAX_MEMORY_TEXT] if memory_text else text)
        self._neko.ledger.append(turn)
        self._running[character] = turn, asyncio.current_task()
        await turn.send({"type": "user_activity"})
        await turn.send({"type": "focus_charge"})
        if (reply := await self._neko.script(turn)) is not None:
            character.history.append(reply)
            self._save(character)
            await turn.say(reply)
            await turn.end()
            await turn.speak()
            if self._neko.marks_end_of_speech:
                await turn.finish_speaking()

    def _cut_short(self, character):
        turn, task = self._running.pop(character, (None, None))
        if turn and not turn.has_ended:
            task.cancel()
            self._spawn(self._end_late(turn))

    async def _end_late(self, turn):
        await self._neko.may_end_late.wait()
        await turn.end()

    async def _save_late(self, character):
        await self._neko.may_save.wait()
        self._save(character)

    def _save(self, character):
        """The memory server does not ask whether the character still exists."""
        self._neko.disk[character.name] = [*character.history]

    def _spawn(self, work):
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task):
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self.crashes.append(task.exception())
