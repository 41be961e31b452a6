"""Records the installations in `0.1.0/`. It runs in a checkout of commit 73d88dd, not in this one.

    cp tests/upgrade/record.py OLD/ && cd OLD && python record.py NEW/tests/upgrade/0.1.0

Each is a container's volume after people have used it through a real Synapse. Its store is kept as
SQL, and `seen.json` has what those people saw from outside. The secrets open nothing else.
"""

import asyncio
import json
import math
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, closing
from pathlib import Path

from tests.support.stage import APPSERVICE_TOKEN, PASSWORD, Stage

from bridge.demo.pouchy import Settings, Simulator
from bridge.store import schema
from tests.chaos.servers import synapse
from tests.support.openai import MODEL, Answer, OpenAiSimulator
from tests.support.postgres import Postgres, _program
from tests.support.process import BridgeProcess
from tests.support.proxy import error
from tests.support.waiting import eventually

ALICES_RULES = (
    "!mode draft @bob:localhost",
    "!block @eve:localhost",
    "!allow *:example.org",
    "!label Alice's helper:",
    "!takeover 1h",
    "!recap on",
    "!strangers on",
    "!timezone Europe/Berlin",
    "!digest 08:00",
)


class Container(BridgeProcess):
    """Starts the program as the image does: in the volume, with the image's variables."""

    def __init__(self, directory, database):
        super().__init__(directory, {})
        self.volume = directory / "data"
        self.volume.mkdir()
        self.environment = os.environ | {
            "PYTHONPATH": str(Path.cwd()),
            "DAILIAO_DATA_DIR": str(self.volume),
            "DAILIAO_HTTP__LISTEN": self.config["http"]["listen"],
            "DAILIAO_DATABASE": database or "",
            "DAILIAO_LOG__LEVEL": "debug",
        }

    def configure(self, homeserver, pouchy, model, *, generates_key):
        """Run `init`, and edit its file as an operator would."""
        answers = ["--homeserver", homeserver, "--user-id", "@bot:localhost"]
        answers += ["--password", PASSWORD, "--base-url", pouchy]
        command = [*self.command, "init", *answers]
        subprocess.run(command, cwd=self.volume, env=self.environment, check=True)
        file = self.volume / "config.yaml"
        local = f'  local: {{type: openai, base_url: "{model}", model: {MODEL}}}\n'
        text = file.read_text().replace(f'"{pouchy}"\n', f'"{pouchy}"\n{local}')
        text = text.replace('# appservice_token: "..."', f'appservice_token: "{APPSERVICE_TOKEN}"')
        if generates_key:
            text = re.sub(r"(?m)^secret_key: .*\n", "", text)
        file.write_text(text + "\nstreaming: {enabled: true}\n")

    async def spawn(self):
        with self.log_file.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self.command, "run", cwd=self.volume, env=self.environment, stdout=log, stderr=log
            )


class PlainNames(Stage):
    def register(self, name):
        return self.homeserver.register(name.lower(), PASSWORD, name)


async def alice_links_and_has_a_draft(stage):
    alice, bob = await stage.element("Alice"), await stage.element("Bob")
    control = await stage.linked(alice)
    await control.verify_by_emoji()
    chat = await stage.direct_chat(control, bob)
    await chat.ask("are you there?")
    await chat.write("!pair")
    await bob.until(lambda: bob.heard(stage.bot))
    for command in ALICES_RULES:
        await alice.say(control.room, command)
    await control.flush()
    await chat.write("lunch on Friday?")
    await control.hears("Draft 1:")
    return chat


async def erin_logs_out_and_leaves_the_bot_in_her_chat(stage, dave):
    chat = await stage.chat(await stage.enrol(await stage.person("Erin")), dave)
    await chat.ask("hello Erin")
    await chat.owner.say(chat.control.room, "!logout")
    await chat.control.flush()
    await chat.taken_in(await chat.write("are you still there, Erin?"))
    return chat


async def carol_uses_a_model_and_is_cut_off(stage, dave, model, proxy):
    """The homeserver then refuses to redact a half reply, and to take a notice."""
    carol = await stage.person("Carol")
    control = await stage.control(carol)
    await control.command("!login local carols-own-key", "is connected")
    await carol.say(control.room, "!persona 我在旅行 🧳 until Monday.")
    chat = await stage.chat(control, dave)
    await chat.ask("你好 Carol")

    proxy.on("/redact/", error(502, "M_UNKNOWN"), times=math.inf)
    release = asyncio.Event()
    model.play(Answer(["Half of it ", release.wait, "and the rest."]))
    preview = await chat.ask("tell me more")
    await chat.taken_in(await carol.say(chat.room, "Here I am"))
    release.set()
    await eventually(lambda: proxy.cued)

    for command in ("!timezone Asia/Shanghai", "!hours mon-fri 18:00-09:00"):
        await carol.say(control.room, command)
    await control.command("!lang zh", "中文")
    proxy.on(f"{control.room}/send/", error(502, "M_UNKNOWN"), times=math.inf)
    sends = sum(f"{control.room}/send/" in path for path in proxy.paths)
    await carol.say(control.room, "!off")
    await eventually(lambda: sum(f"{control.room}/send/" in path for path in proxy.paths) > sends)
    return chat, preview["event_id"]


async def from_outside(stage, dave, chat, preview):
    """What the store cannot be its own witness for."""
    users = {stage.bot: [], chat.owner.id: []}
    published = (await dave.call("POST", "/keys/query", {"device_keys": users}))["device_keys"]
    events = await chat.visitor.call("GET", f"/rooms/{chat.room}/messages", dir="f", limit=50)
    encrypted = [event for event in events["chunk"] if event["type"] == "m.room.encrypted"]
    return {
        "alices_token": chat.control.token,
        "fingerprints": {
            user: {name: each["keys"][f"ed25519:{name}"] for name, each in devices.items()}
            for user, devices in published.items()
        },
        "bobs_first_message": encrypted[0],
        "half_reply": preview,
    }


async def live(stack, directory, database):
    homeserver = stack.enter_context(synapse(directory / "synapse"))
    pouchy = await stack.enter_async_context(Simulator(Settings(ping_interval=0.2)))
    model = await stack.enter_async_context(OpenAiSimulator())
    stage = PlainNames(stack, homeserver, pouchy, directory)
    proxy = await stage.proxy()
    stage.bridge = Container(directory, database)
    stack.push_async_callback(stage.bridge.kill)
    stage.bridge.configure(proxy.url, pouchy.url, model.url, generates_key=not database)
    await stage.bridge.start()

    dave = await stage.person("Dave")
    alices = await alice_links_and_has_a_draft(stage)
    await erin_logs_out_and_leaves_the_bot_in_her_chat(stage, dave)
    _, preview = await carol_uses_a_model_and_is_cut_off(stage, dave, model, proxy)
    assert await stage.bridge.stop() == 0
    return await from_outside(stage, dave, alices, preview)


def dump(volume, database):
    if not database:
        with closing(sqlite3.connect(volume / "dailiao.db")) as connection:
            return "\n".join(connection.iterdump()) + "\n"
    command = [_program("pg_dump"), "--no-owner", "--no-privileges", database]
    # Without the comments, and the lines that only some versions of PostgreSQL understand.
    return re.sub(
        r"(?m)^(--.*|SET .*|\\(un)?restrict .*|)\n", "", subprocess.check_output(command, text=True)
    )


async def record(target, database):
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        seen = await live(stack, directory, database)
        stores = shutil.ignore_patterns("dailiao.db*")
        shutil.copytree(directory / "data", target, ignore=stores, dirs_exist_ok=True)
        (target / "store.sql").write_text(dump(directory / "data", database))
        (target / "seen.json").write_text(json.dumps(seen, indent=2) + "\n")


if __name__ == "__main__":
    assert schema.latest() == "0005", "This is not a checkout of 73d88dd."
    asyncio.run(record(Path(sys.argv[1], "sqlite"), None))
    with Postgres() as postgres:
        asyncio.run(record(Path(sys.argv[1], "postgresql"), postgres.new_database()))
