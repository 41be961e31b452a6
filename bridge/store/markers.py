"""Remembering where the store is, so that a lost or a stale one is not served in its place.

Two small files say which kind of database holds it. The one in data_dir counts. The one beside
the config stands in for it when all of data_dir is gone, as when a volume is not mounted.
"""

import os
from contextlib import suppress
from pathlib import Path

from bridge.store import disk
from bridge.store.errors import StoreError
from bridge.store.places import Location

_SQLITE, _POSTGRESQL = "SQLite", "PostgreSQL"


def record(location: Location) -> None:
    """A folder that is read-only goes without its marker."""
    text = f"{_kind_of(location)}\n{location.file}\n"
    for marker in _markers_of(location):
        if _read(marker) != text.splitlines():
            with suppress(OSError):
                marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with disk.atomic_write(marker) as draft:
                    draft.write_text(text, "utf-8")
                    draft.chmod(0o644)  # So that the bridge can read one that root has written.


def is_in_postgresql(location: Location) -> bool:
    return _recorded_kind(location) == _POSTGRESQL


def refuse_if_elsewhere(location: Location) -> None:
    recorded = _recorded_kind(location)
    if recorded == _POSTGRESQL and not location.url:
        raise StoreError(
            "The store is in PostgreSQL, but `database` is not set. Set it again: with Compose, it "
            "comes from .env. To go back to SQLite, back up from PostgreSQL and restore that. "
            "Nothing was changed."
        )
    if recorded == _SQLITE and location.url:
        raise StoreError(
            f"{_not_moved(location)} If PostgreSQL already holds the store that you want, delete "
            f"{_listed(_found(location))}. Nothing was changed."
        )


def refuse_if_lost(location: Location) -> None:
    """For a location that holds no store: only the very first start may create one."""
    file, traces = location.file, _found(location)
    if location.url and os.path.lexists(file) and not is_in_postgresql(location):
        raise StoreError(f"{_not_moved(location)} Nothing was changed.")
    if not location.url:  # A store of version 0.1 has no marker, but leaves these.
        traces += filter(os.path.lexists, (file.with_suffix(".lock"), Path(f"{file}-wal")))
    if traces:
        check = "`database`" if location.url else "data_dir and its volume"
        raise StoreError(
            f"There has been a store in {location}, and it is gone. Check {check}, or restore a "
            "backup with `dailiao copy-database --from BACKUP`. To begin again without any owner, "
            f"delete {_listed(traces)}. Nothing was changed."
        )
    for marker in _markers_of(location)[1:]:
        other = Path("".join(_read(marker)[1:]))
        if other.name and any(map(os.path.lexists, (other, other.with_suffix(".store")))):
            raise StoreError(
                f"There is no store in {location}, but this config has had one with the data_dir "
                f"{other.parent}. Set data_dir to that again. To begin again without any "
                f"owner, delete {marker}. Nothing was changed."
            )


def _not_moved(location: Location) -> str:
    return (
        f"The store is in {location.file}, but `database` names PostgreSQL. Move it there with "
        "`dailiao copy-database`, or remove `database`."
    )


def _kind_of(location: Location) -> str:
    return _POSTGRESQL if location.url else _SQLITE


def _recorded_kind(location: Location) -> str | None:
    return next((kind for marker in _found(location) for kind in _read(marker)[:1]), None)


def _markers_of(location: Location) -> list[Path]:
    if location.config_file is None:
        return []
    return [location.file.with_suffix(".store"), Path(f"{location.config_file}.store")]


def _found(location: Location) -> list[Path]:
    """The config's marker is about another store once the config names another data_dir."""
    if not (markers := _markers_of(location)):
        return []
    own, configs = markers
    found = [own] if os.path.lexists(own) else []
    return [*found, configs] if _read(configs)[1:] == [str(location.file)] else found


def _read(marker: Path) -> list[str]:
    try:
        return marker.read_text("utf-8", errors="replace").splitlines()
    except OSError:
        return []


def _listed(files: list[Path]) -> str:
    return " and ".join(map(str, files))
