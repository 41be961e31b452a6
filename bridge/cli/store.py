"""`dailiao backup`, `dailiao copy-database` and `dailiao rotate-key`."""

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import rich.progress
import typer
from rich.console import Console

from bridge.cli.conventions import DEFAULT_CONFIG, ConfigFile, complete, fail, failing_plainly
from bridge.config import Config, load_config
from bridge.core.clock import system_clock
from bridge.operating import copies, rotation
from bridge.store.existing import Progress
from bridge.store.places import location_of, secret_key_of

SECONDS_BETWEEN_LINES = 5.0


def backup(
    to: Annotated[
        str, typer.Argument(help="The new file, or a directory in which to name it by the time.")
    ] = ".",
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Copy the store, as it is at one moment, into a SQLite file. The bridge may be running."""
    with failing_plainly("No copy was kept."):
        settings = load_config(config)
        file = Path(to)
        if file.is_dir() or to.endswith("/"):
            file /= f"dailiao-{system_clock():%Y%m%dT%H%M%SZ}.db"
        with _showing_progress("Backing up") as progress:
            rows = complete(copies.back_up(settings, file, progress))
    typer.echo(
        f"Backed up {rows:,} rows to {file}.\n"
        f"It opens only with {_key_location(settings)}, which is not in it. Keep that too.\n"
        "To restore it, stop the bridge, move its store away or name an empty database, and run:\n"
        f"  dailiao copy-database {shlex.join(['--from', str(file), '--config', str(config)])}"
    )


def copy_database(
    config: ConfigFile = DEFAULT_CONFIG,
    source: Annotated[Path | None, typer.Option("--from", help="The backup to restore.")] = None,
    old_key_file: Annotated[
        Path | None, typer.Option(help="The backup's key, if it is retired and kept elsewhere.")
    ] = None,
) -> None:
    """Copy the SQLite store into the PostgreSQL that the config names, or restore a backup."""
    with failing_plainly("No copy was kept."):
        settings = load_config(config)
        target = location_of(settings)
        if source is None and target.url is None:
            fail(
                "There is nowhere to copy to. Set `database` in the config to an empty PostgreSQL "
                "database, or restore a backup with --from."
            )
        if old_key_file and source is None:
            fail("--old-key-file is the key of a backup. Name that backup with --from.")
        with _showing_progress("Copying") as progress:
            rows = complete(copies.copy_database(settings, source, old_key_file, progress))
    typer.echo(f"Copied {rows:,} rows from {source or target.file} to {target}. Start the bridge.")
    if source is None:
        typer.echo(f"Once it runs well, delete {target.file}: nothing prunes or erases it now.")
    else:
        typer.echo("Answering is now off for every owner. Each is told, and starts again with !on.")
    if target.url and settings.secret_key is None:
        typer.echo(f"Keep {_key_location(settings)}. Other replicas need it as their secret_key.")


def rotate_key(
    config: ConfigFile = DEFAULT_CONFIG,
    new_key_file: Annotated[
        Path | None, typer.Option(help="A file with the new key, which you then put in place.")
    ] = None,
) -> None:
    """Seal the store under a new secret key. If it is interrupted, run it again."""
    again = "Nothing is lost: run the same command again to finish."
    with failing_plainly(again), _showing_progress("Resealing") as progress:
        settings = load_config(config)
        rotated = complete(
            rotation.rotate_key(settings, new_key_file, progress),
            if_interrupted=f"Interrupted. {again}",
        )
    beginning = "Finished an earlier rotation, and resealed" if rotated.was_resumed else "Resealed"
    typer.echo(f"{beginning} {rotated.tally.resealed:,} values. The old key opens none of them.")
    if rotated.tally.damaged:
        typer.echo(
            f"Damaged values, which no key opened and which stay: {rotated.tally.damaged:,}."
        )
    if not rotated.is_configured:
        typer.echo(
            f"Now make the key in {new_key_file} the secret_key, or the bridge cannot start."
        )
    elif rotated.key_file:
        typer.echo(f"The new key is in {rotated.key_file}. Keep a copy elsewhere.")
    if settings.database:
        typer.echo("Every replica needs the new key.")
    if rotated.retired:
        typer.echo(
            f"The old key is kept in {rotated.retired}. Earlier backups need it, so delete it "
            "only with the last of them."
        )


def _key_location(config: Config) -> str:
    key = secret_key_of(config)
    return "the configured secret_key" if key.given else f"the key in {key.file}"


@contextmanager
def _showing_progress(title: str) -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere a line now and then, so that short work prints none."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _in_lines(console, title)
        return
    columns = (*rich.progress.Progress.get_default_columns(), rich.progress.MofNCompleteColumn())
    with rich.progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _in_lines(console: Console, title: str) -> Progress:
    shown_at = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal shown_at
        if time.monotonic() >= shown_at + SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            console.print(f"{title}: {done:,} of {total:,}")

    return show
