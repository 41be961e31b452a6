"""`dailiao demo` as a process. A launch is dear, so each shows several things."""

import asyncio
import os
import pty
import re
import signal
import sys
import termios
from asyncio.subprocess import PIPE, STDOUT
from contextlib import suppress
from pathlib import Path

import pytest

from bridge.demo.pouchy import Simulator
from tests.support.openai import OpenAiSimulator
from tests.support.process import free_port

PATIENCE = 120
WITHOUT_SYNAPSE = "import sys; sys.modules['synapse'] = None; from bridge.cli import main; main()"


class Demo:
    def __init__(self, scratch, environment):
        self.scratch = scratch
        self.environment = environment
        self.process = None
        self.output = ""

    async def start(self, *options, program=("-m", "bridge"), stdin=PIPE, stdout=PIPE):
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, *program, "demo", *options),
            cwd=Path(__file__).parents[2],
            env=self.environment | {"TMPDIR": str(self.scratch)},
            stdin=stdin,
            stdout=stdout,
            stderr=STDOUT,
        )
        self.screen = self.process.stdout

    async def shows(self, fragment):
        seen = await asyncio.wait_for(self.screen.readuntil(fragment.encode()), PATIENCE)
        self.output += seen.decode()

    async def finish(self, typed=""):
        rest, _ = await asyncio.wait_for(self.process.communicate(typed.encode()), PATIENCE)
        self.output += (rest or b"").decode()
        return self.process.returncode

    async def stop_with(self, number):
        self.process.send_signal(number)
        await asyncio.wait_for(self.process.wait(), PATIENCE)  # With its input still open.
        return await self.finish()

    def transcript(self):
        return [line for line in self.output.partition("╯\n")[2].splitlines() if line[0] != " "]

    def said_in_the_chat(self):
        return [line for line in self.transcript() if not line.startswith("[private")]

    def assert_nothing_is_left(self):
        assert "Traceback" not in self.output
        assert not list(self.scratch.iterdir())
        # Synapse's port would tell nothing: by now it may be another test's.
        assert not list(processes_working_in(self.scratch))


def processes_working_in(directory):
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):  # It has ended, or is another user's.
            if link.readlink().is_relative_to(directory):
                yield link.parent.name


def assert_openings(lines, *openings):
    for line, opening in zip(lines, openings, strict=True):
        assert line.startswith(opening)


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Where Python may keep no bytecode, half of every launch would go on compiling."""
    environment = os.environ | {"COLUMNS": "120", "TERM": "xterm"}
    if environment.pop("PYTHONDONTWRITEBYTECODE", None):
        environment["PYTHONPYCACHEPREFIX"] = str(tmp_path_factory.mktemp("bytecode"))
    return environment


@pytest.fixture
async def demo(tmp_path, environment):
    demo = Demo(tmp_path, environment)
    yield demo
    if demo.process.returncode is None:
        demo.process.kill()
        await demo.process.wait()
    print(demo.output)  # pytest shows it for a test that failed.
    demo.assert_nothing_is_left()


@pytest.fixture
async def pouchy():
    async with Simulator() as simulator:
        yield simulator


async def test_a_linked_encrypted_chat_shows_notes_questions_meetings_and_drafts(demo):
    # The demo works even where a proxy is set that cannot reach its servers.
    demo.environment = demo.environment | {
        "http_proxy": f"http://127.0.0.1:{free_port()}",
        "no_proxy": "",
    }
    await demo.start()
    typed = [
        *("Hello!", "", "/yes", "It's urgent", "/owner [b]I am\x1b here", "Oh good"),
        *("/bot !why bob", "/bot !resume", "/bot !note for bob: The door code is 4711."),
        *("Which code?", "/bot !try Which code?", "For 400?", "/reply 450", "15:00", "/yes"),
        *("/bot !mode draft", "Lunch?", "/yes", "Bye", "/no"),
        *("/bot !lang zh", "你好", "/bot !send"),
    ]
    assert await demo.finish("\n".join(typed)) == 0

    assert "The replies are scripted" in demo.output
    assert_openings(
        demo.said_in_the_chat(),
        "Bob: Hello!",
        "Alice: 🤖 Momo, Alice's AI companion: Hello, Bob!",
        "Not sent: nothing waits for Alice yet.",
        "Bob: It's urgent",
        "Alice: 🤖 Momo, Alice's AI companion: I have let Alice know",
        "Alice: [b]I am here",
        "Bob: Oh good",
        "No reply came.",
        "Bob: Which code?",
        "Alice: 🤖 Momo, Alice's AI companion: Alice's note says: The door code is 4711.",
        "Bob: For 400?",
        "Alice: 🤖 Momo, Alice's AI companion: I don't know, so I have asked Alice.",
        "Alice: 🤖 Momo, Alice's AI companion: I have heard from Alice. She says: 450",
        "Bob: 15:00",
        "Alice: 🤖 Momo, Alice's AI companion: I have asked Alice to confirm",
        "Alice: 🤖 Momo, Alice's AI companion:",
        "Alice: 🤖 Momo, Alice's AI companion: meeting-",
        "Bob: Lunch?",
        "Alice: 🤖 Momo, Alice's AI companion: Tomorrow she is busy 09:00-13:30, busy 15:00-16:00.",
        "Bob: Bye",
        "Bob: 你好",
        "Alice: 🤖 Momo（Alice 的 AI 伙伴）：",
    )
    for told in ("calls for you", "you had taken over", "Dropped draft 6.", "正在发送草稿 7。"):
        assert told in demo.output
    assert re.findall(r"\[unencrypted\] (.*)", demo.output) == ["Alice: 👍"] * 2 + ["Alice: 👎"]
    assert demo.output.count("4711") == 2
    assert "its key has not come" not in demo.output


async def test_invited_each_piped_line_gets_what_it_brings_until_a_signal(demo):
    private = "[private: Alice and the bot]"
    await demo.start("--invited")
    typed = ["你好", "x" * 70_000, "/owner !pause", "Anyone?", "/bot !resume", "!pair", "Thanks"]
    demo.process.stdin.write("".join(f"{line}\n" for line in typed).encode())
    await demo.shows("Any time, Bob.")
    assert await demo.stop_with(signal.SIGTERM) == 0

    lines = demo.transcript()
    [trailing] = [line for line in lines if "Your companion is answering Bob" in line]
    lines.remove(trailing)  # It comes at some time after the first reply.
    assert_openings(
        lines,
        "Bob: 你好",
        "dailiao: 🤖 Momo, Alice's AI companion: 你好，Bob",
        "Not sent: ",
        "Alice: !pause",
        f"{private} dailiao: Answers to @bob:localhost are paused",
        "Bob: Anyone?",
        f"{private} dailiao: Bob (@bob:localhost) wrote to you.",
        f"{private} Alice: !resume",
        f"{private} dailiao: Resumed",
        "Bob: !pair",
        "[private: Bob and the bot] dailiao: You asked to pair",
        "Bob: Thanks",
        "dailiao: 🤖 Momo, Alice's AI companion: Any time, Bob.",
    )


async def test_a_model_answers_from_a_persona_until_quit(demo):
    async with OpenAiSimulator() as server:
        server.models = ["smol"]
        await demo.start("--openai-url", f" {server.url}/", "--model", "smol ")
        assert await demo.finish("/nonsense\nping\n/quit\nunheard\n") == 0
    assert [request.text for request in server.ledger] == ["ping"]
    assert "a cat called Miso" in server.ledger[0].prompt
    assert "You said: ping" in demo.output
    assert f"The replies come from smol at {server.url}" in demo.output


async def test_a_refused_token_is_explained(demo, pouchy):
    await demo.start("--pouchy-token", "pchy_unknown", "--pouchy-url", pouchy.url)
    assert await demo.finish() == 2
    assert "--pouchy-token" in demo.output
    assert "does not accept that token" in demo.output


async def test_a_missing_synapse_names_the_mend(demo):
    await demo.start(program=("-c", WITHOUT_SYNAPSE))
    assert await demo.finish() == 2
    assert "pip install '.[demo]'" in demo.output


async def test_a_signal_during_the_start_stops_everything(demo):
    await demo.start()
    await demo.shows("Starting")
    assert await demo.stop_with(signal.SIGINT) == 0


async def test_a_terminal_edits_the_line_for_a_tokens_companion_and_is_put_back(demo, pouchy):
    token = pouchy.issue_token()
    keys, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    options = ("--pouchy-token", token, "--pouchy-url", pouchy.url)
    await demo.start(*options, stdin=terminal, stdout=terminal)
    demo.screen = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(demo.screen), os.fdopen(keys, "rb", buffering=0)
    )
    try:
        await demo.shows("╯")
        await demo.shows("> ")
        os.write(keys, "oops\x15Than坏\x7fks\x1b[A again\x17\n".encode())
        await demo.shows("You said: Thanks")
        os.write(keys, b"\x04")
        assert await asyncio.wait_for(demo.process.wait(), PATIENCE) == 0
        assert termios.tcgetattr(terminal) == before
    finally:
        transport.close()
        os.close(terminal)
    assert [turn.text for turn in pouchy.ledger] == ["Thanks"]
    assert f"The replies come from {pouchy.url}" in demo.output
    assert token not in demo.output
