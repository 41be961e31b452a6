"""Logging is global, so each test configures it in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

PREAMBLE = """
import logging, sys, structlog
from bridge.logs import configure_logging

configure_logging(*sys.argv[1:])
log = structlog.get_logger()
"""
in_both_formats = pytest.mark.parametrize("format", ["json", "text"])


def logged(script, *, level="debug", format="json", stderr=subprocess.PIPE):
    return subprocess.run(
        [sys.executable, "-c", PREAMBLE + dedent(script), level, format],
        cwd=Path(__file__).parents[1],
        stderr=stderr,
        text=True,
        timeout=60,
    ).stderr


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def test_our_records_and_the_libraries_are_json_with_their_context():
    script = """
        structlog.contextvars.bind_contextvars(room="!a")
        log.debug("too fine")
        log.info("sent", parts=2)
        logging.getLogger("other").warning("%d left", 3)
    """
    ours, theirs = records(logged(script, level="info", format="auto"))
    assert ours.items() >= {"event": "sent", "parts": 2, "room": "!a", "level": "info"}.items()
    assert theirs.items() >= {"event": "3 left", "room": "!a", "logger": "other"}.items()


def test_a_terminal_gets_readable_lines():
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", 0) as screen, os.fdopen(terminal, "wb", 0):
        logged('log.info("sent")', format="auto", stderr=terminal)
        line = screen.readline()
    assert b"sent" in line
    assert not line.startswith(b"{")


def test_indiscreet_libraries_say_only_that_they_complained():
    names = "nio.events httpx httpcore.http11 aiohttp.access aiosqlite sqlalchemy.engine.Engine"
    names = [*names.split(), "alembic.runtime", "markdown_it.rules_block", "asyncio"]
    output = logged(f"""
        for logger in map(logging.getLogger, {names}):
            logger.setLevel("DEBUG")
            logger.info("CANARY")
            logger.warning("CANARY %s", "CANARY")
    """)
    assert "CANARY" not in output
    assert [record["logger"] for record in records(output)] == names


@in_both_formats
def test_a_traceback_has_frames_and_types_but_nobodys_text(format):
    script = """
        class Ours(Exception):
            __module__ = "bridge.relay"

        def parse(text):
            int(text)

        try:
            try:
                parse("CANARY")
            except ValueError as error:
                log.warning("as a value", error=error)
                raise ExceptionGroup("CANARY", [Ours("our words"), OSError("disk full")]) from error
        except Exception:
            log.exception("ours")
            logging.exception("theirs")
            raise
    """
    output = logged(script, format=format)
    assert "CANARY" not in output
    for expected in ("in parse", "bridge.relay.Ours: our words", "OSError: disk full"):
        assert output.count(expected) == 3
    assert output.count("ValueError") == 4


@in_both_formats
def test_a_token_is_scrubbed_wherever_it_is(format):
    script = """
        token = "pchy_CANARY"
        log.info(token, deep={token: [(token.encode(),)]}, exc_info=OSError(token))
        logging.info("got %s", token)
    """
    output = logged(script, format=format)
    assert "CANARY" not in output
    assert output.count("[token removed]") == 5


def test_a_record_that_cannot_be_formatted_is_not_printed_raw():
    [record] = records(logged('logging.info("%d", "CANARY")'))
    assert record["event"].startswith("message withheld")


@in_both_formats
def test_a_value_cannot_forge_a_line(format):
    script = r"""
        forged = "a\nb\rc\x1b[2Jd\u2028e\x85f\ud800"
        log.info(forged, name=forged, nested=[forged], exc_info=OSError(forged))
    """
    first, *traceback = logged(script, format=format).splitlines()
    assert len(traceback) == (format == "text")
    assert all(line.isprintable() for line in [first, *traceback])


QUEUED = """
from bridge.log_queue import LogQueue

drops = []
configure_logging("info", "json", LogQueue(2, lambda: drops.append(1)).write)
for number in range(7000):
    log.info("a line", number=number)
logging.warning("a library's line")
print(len(drops), flush=True)
sys.stdin.read()
"""


def flooding_the_log():
    command = [sys.executable, "-c", PREAMBLE + QUEUED, "info", "json"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], text=True, **pipes)


def test_lines_that_nobody_reads_are_dropped_and_counted():
    with flooding_the_log() as process:
        dropped = int(process.stdout.readline())
        *kept, last = (json.loads(process.stderr.readline()) for _ in range(7002 - dropped))

    assert last.items() >= {"event": "log lines dropped", "count": dropped}.items()
    assert kept[0]["number"] == 0


def test_a_log_that_nobody_reads_does_not_keep_the_process_alive():
    with flooding_the_log() as process:
        process.stdin.close()
        assert process.wait(60) == 0


def test_a_crash_is_written_before_the_process_ends():
    script = """
        from bridge.log_queue import LogQueue
        configure_logging("info", "json", LogQueue(2, print).write)
        for _ in range(500):
            log.info("a line")
        raise OSError
    """
    assert records(logged(script))[500]["event"] == "crashed"
