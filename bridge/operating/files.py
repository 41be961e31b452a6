"""Files that appear whole or not at all, and that nobody else may read meanwhile."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bridge.operating.errors import Refusal


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A file to fill, which takes the place of `path` if the block ends well."""
    with _writing(path):
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".part")
    draft = Path(name)
    try:
        yield draft
        with _writing(path):
            os.fsync(handle)
        move(draft, path)
    finally:
        os.close(handle)
        draft.unlink(missing_ok=True)


def write(path: Path, content: bytes, *, like: Path) -> None:
    """With another file's owner and mode, so that root leaves none that the bridge cannot read."""
    with drafting(path) as draft, _writing(path):
        draft.write_bytes(content)
        os.chown(draft, like.stat().st_uid, like.stat().st_gid)
        shutil.copymode(like, draft)


def move(source: Path, path: Path) -> None:
    """For good: a rename outlasts a power cut only once its directory is on the disk."""
    with _writing(path):
        source.replace(path)
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"Cannot write {path} ({error.strerror}).") from None
