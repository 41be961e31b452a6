"""What the commands have in common: their options, their tables, and the ways to end."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

import typer
import uvloop

from bridge.config import ConfigError
from bridge.core.failures import innermost
from bridge.logs import configure_logging
from bridge.operating import Outage, Refusal
from bridge.store import StoreError, StoreUnavailable

FAILURE = 1
OPERATOR_MISTAKE = 2
INTERRUPTED = 130
_USUAL_CONFIGS = (os.environ.get("DAILIAO_CONFIG") or "config.yaml").split(os.pathsep)
DEFAULT_CONFIG = Path(next(filter(os.path.lexists, _USUAL_CONFIGS), _USUAL_CONFIGS[0]))
ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The YAML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for a script.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Result = TypeVar("Result")


def print_rows(rows: Sequence[Mapping[str, object]], as_json: bool, if_none: str) -> None:
    if as_json:
        typer.echo(json.dumps(rows, indent=2))
    elif rows:
        table = [[name.upper() for name in rows[0]]]
        table += [list(map(cell, row.values())) for row in rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for cells in table:
            typer.echo("  ".join(map(str.ljust, cells, widths)).rstrip())
    else:
        typer.echo(if_none)


def cell(fact: object) -> str:
    if isinstance(fact, bool):
        return "yes" if fact else "no"
    return "unknown" if fact is None else str(fact)


def confirm(question: str) -> None:
    """Exits unless the answer is yes."""
    try:
        is_agreed = typer.confirm(question, err=True)
    except typer.Abort:
        is_agreed = False
    if not is_agreed:
        hint = "" if sys.stdin.isatty() else " To go ahead without being asked, add --yes."
        fail(f"Nothing was changed.{hint}")


def fail(mistake: BaseException | str, status: int = OPERATOR_MISTAKE) -> NoReturn:
    if isinstance(mistake, BaseException):
        mistake = innermost(mistake)
    typer.echo(str(mistake), err=True)
    raise SystemExit(status)


@contextmanager
def failing_plainly(after_an_outage: str = "") -> Iterator[None]:
    try:
        yield
    except (ConfigError, StoreError, Refusal) as mistake:
        fail(mistake)
    except PermissionError as error:
        fail(f"This user may not use {error.filename}. Run this as the bridge's user.")
    except (StoreUnavailable, Outage) as outage:
        fail(f"{outage} {after_an_outage}".rstrip(), FAILURE)


def complete(job: Coroutine[Any, Any, Result], if_interrupted: str = "Interrupted.") -> Result:
    """Run a task to its end. A signal cancels it, so that it tidies up."""
    configure_logging("critical", "text")
    try:
        return uvloop.run(until_signalled(job, signal.SIGHUP))
    except asyncio.CancelledError:
        fail(if_interrupted, INTERRUPTED)


async def until_signalled(
    job: Coroutine[Any, Any, Result],
    *others: signal.Signals,
    on_signal: Callable[[], None] = lambda: None,
) -> Result:
    """Raises `CancelledError` after SIGTERM, SIGINT or one of the others."""
    task = asyncio.create_task(job)

    def stop() -> None:
        on_signal()
        task.cancel()

    for number in (signal.SIGTERM, signal.SIGINT, *others):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    return await task
