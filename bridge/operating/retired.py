"""The keys that `rotate-key` has replaced. Each still opens the backups of its time."""

import os
from collections.abc import Sequence
from pathlib import Path

from bridge.core.clock import system_clock
from bridge.operating import Refusal, files
from bridge.store import disk
from bridge.store.places import KEY_FILE, SecretKey

_PREFIX = f"{KEY_FILE}.retired-"


def retired_keys(folders: Sequence[Path]) -> list[SecretKey]:
    """The newest first."""
    found = {file for folder in folders for file in folder.glob(f"{_PREFIX}*")}
    readable = [file for file in found if os.access(file, os.R_OK)]
    return [read_retired(file) for file in sorted(readable, key=lambda it: it.name, reverse=True)]


def read_retired(file: Path) -> SecretKey:
    """Exactly as it was written, since a key from a variable may end in a space or a line break."""
    try:
        text = file.read_bytes().decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise Refusal(f"Cannot read {file} ({error.strerror}).") from None
    return SecretKey(text.removesuffix("\n"), file)


def retire(key: str, folders: Sequence[Path]) -> None:
    """Keep it in the first folder that can be written, unless an interrupted run has."""
    if any(each.read() == key for each in retired_keys(folders)[:1]):
        return
    name = f"{_PREFIX}{system_clock():%Y%m%dT%H%M%S.%fZ}"
    folder = next((each for each in folders if os.access(each, os.W_OK)), None)
    if folder is None:
        raise Refusal(
            f"The old key cannot be kept, since {folders[-1]} is read-only. Nothing was changed. "
            "Name a new key in a folder that can be written, with --new-key-file."
        )
    with files.writing(folder / name), disk.atomic_write(folder / name) as temporary:
        temporary.write_text(f"{key}\n", "utf-8")
