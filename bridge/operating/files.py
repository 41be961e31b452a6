"""Writing files for an operator's command. A failure is a `Refusal` that names the file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bridge.operating import Refusal
from bridge.store import disk


def write(path: Path, content: bytes, *, like: Path) -> None:
    """With another file's owner and mode, so that root leaves none that the bridge cannot read."""
    with writing(path), disk.atomic_write(path) as temporary:
        temporary.write_bytes(content)
        os.chown(temporary, like.stat().st_uid, like.stat().st_gid)
        shutil.copymode(like, temporary)


def move(source: Path, path: Path) -> None:
    with writing(path):
        disk.move(source, path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"Cannot write {path} ({error.strerror}).") from None
