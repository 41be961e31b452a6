"""Files that appear whole or not at all, and that nobody else may read meanwhile."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A file to fill, which takes the place of `path` if the block ends well."""
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".part")
    temporary = Path(name)
    try:
        yield temporary
        os.fsync(handle)
        move(temporary, path)
    finally:
        os.close(handle)
        temporary.unlink(missing_ok=True)


def move(source: Path, path: Path) -> None:
    """For good: a rename outlasts a power cut only once its directory is on the disk."""
    source.replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
