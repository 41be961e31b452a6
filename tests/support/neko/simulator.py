"""The server's state, which a test reads and sets as it likes."""

import asyncio

from aiohttp import web

from bridge.demo.ports import ReservedPort
from tests.support.neko.audio import Provider
from tests.support.neko.character import DEFAULT_VOICE, Character
from tests.support.neko.routes import Routes
from tests.support.neko.sockets import Sockets
from tests.support.neko.turn import echo


class NekoSimulator:
    def __init__(self, *, access_key=None):
        self.url = ""
        self.template = "小雪"
        self.script = echo

        self.access_key = access_key
        self.is_set_up = True
        self.voices = {DEFAULT_VOICE, "soft"}
        self.agent_is_on = False
        """None while the agent's own server is down."""
        self.agent_flags = {"computer_use_enabled": False, "user_plugin_enabled": False}
        self.slow_flags = 0
        """How many more times the agent's server takes longer than the 0.7 s that it is given."""
        self.sessions_fail = False
        self.has_realtime_provider = False
        self.provider = Provider(self)
        self.marks_end_of_speech = True
        self.may_start = asyncio.Event()
        self.may_start.set()
        self.may_end_late = asyncio.Event()
        """Holds back the ending of a turn that was cut short, as the real server does for 1 s."""
        self.may_end_late.set()
        self.may_save = asyncio.Event()
        """Holds back the saving of a closed session, as the real server's summary of it does."""
        self.may_save.set()
        self.failing_deletions = 0
        """The real server fails, and undoes it, if it saves into the folder that it is removing."""
        self.intercept = lambda _request: None
        """May return a response, to stand in for the route's own."""

        self.ledger = []
        """Each turn that reached the model."""
        self.commands = []
        """Each text that was acted on as a slash command instead."""
        self.actions = []
        self.connections = []
        self.most_open_sockets = 0

        self.master = {"档案名": "Master", "性别": "男", "昵称": "Master"}
        self.characters = {}
        self.disk = {}
        """Each history by name, whether or not there is such a character."""
        self.current = "Private"
        self.add_character(self.current, {"Secret": "the master's diary"})
        self.add_character(self.template, {"昵称": "Yuki", "Traits": ["calm", "curious"]}, "soft")

        self._sockets = Sockets(self)
        routes = Routes(self)
        app = web.Application(middlewares=[routes.door])
        app.add_routes([*routes.table(), web.get("/ws/{name}", self._sockets.serve)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    async def __aenter__(self):
        await self._runner.setup()
        self._port = ReservedPort()
        await web.TCPSite(self._runner, "127.0.0.1", self._port.number).start()
        self.url = f"http://127.0.0.1:{self._port.number}"
        return self

    async def __aexit__(self, *_error):
        await self._sockets.stop()
        await self._runner.cleanup()
        if self._sockets.crashes:
            raise ExceptionGroup("a script failed", self._sockets.crashes)

    @property
    def open_sockets(self):
        return len(self._sockets.open)

    def add_character(self, name, fields, voice=DEFAULT_VOICE):
        self.characters[name] = Character(name, fields, voice, [*self.disk.get(name, [])])

    async def broadcast(self, frame):
        for character in list(self.characters.values()):
            await character.send(frame)

    async def switch_to(self, name):
        old, self.current = self.current, name
        await self.broadcast({"type": "catgirl_switched", "new_catgirl": name, "old_catgirl": old})

    async def end_sessions(self, notice="session_ended_by_server"):
        """The sockets stay open and answer pings, but text gets no answer."""
        for character in self.characters.values():
            character.has_session = False
        await self.broadcast({"type": notice, "input_mode": "text"})

    async def drop_sockets(self):
        for socket in list(self._sockets.open):
            await socket.close(code=1011)
