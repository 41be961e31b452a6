"""Changing the secret key. At every moment, a key that opens the store is on the disk.

    write <key file>.next ─► keep the old key ─► switch the store ─► replace the file ─► reseal

The key file is the file with the key in it: the config, or the generated one. A key that lives
elsewhere is the operator's to replace, so they bring the new one in a file of their own.
"""

from dataclasses import dataclass
from pathlib import Path

from bridge.config import Config, load_config, values
from bridge.config.raw import Unreadable, read_text
from bridge.operating import Refusal, files
from bridge.operating.retired import retire, retired_keys
from bridge.operating.starter import complaint, is_in_environment
from bridge.store.existing import Access, Progress, open_existing
from bridge.store.places import SecretKey, location_of, secret_key_of
from bridge.store.rekeying import Rekeying, Tally
from bridge.store.sealing import new_secret_key

_BRING_A_KEY = (
    "Nothing was changed. Save a new key in a file that you keep, as with "
    "`openssl rand -hex 32 > new.key`, and run this again with --new-key-file new.key."
)


@dataclass(frozen=True, slots=True)
class Rotated:
    tally: Tally
    was_resumed: bool
    key_file: Path | None
    """Where the new key has been put, if that was ours to do."""
    is_configured: bool
    """Whether the bridge will find the new key."""
    retired: Path | None
    """The file with the old key. None if it was taken away after an interruption."""


async def rotate_key(config: Config, new_key_file: Path | None, progress: Progress) -> Rotated:
    brought = _read_key(new_key_file) if new_key_file else None
    folders = [each.parent for each in (config.sources.config, new_key_file) if each]
    async with open_existing(location_of(config), Access.ALONE) as store:
        store.require_up_to_date()
        async with store.engine.connect() as connection:
            rekeying, current, key_file = Rekeying(connection), secret_key_of(config).read(), None
            if brought:
                new, was_resumed = brought, await _switch_to(rekeying, current, brought, folders)
            else:
                key_file = _KeyFile(config)
                new, was_resumed = await _switch_in_place(rekeying, current, key_file, folders)
            tally = await rekeying.reseal(new, progress)
    is_configured = key_file is not None or new == current
    retired = next((each.file for each in retired_keys(folders)), None)
    return Rotated(tally, was_resumed, key_file.file if key_file else None, is_configured, retired)


async def _switch_to(store: Rekeying, current: str, new: str, folders: list[Path]) -> bool:
    """True if an earlier run has done it."""
    count = await store.count_keys(new)
    if count == 1 and new == current:
        raise Refusal("That key is the one in use, and no rotation is unfinished. Bring a new one.")
    if not count:
        await store.unwrap(current)  # It raises if that is the wrong key.
        retire(current, folders)
        await store.switch(current, new)
    return bool(count)


async def _switch_in_place(
    store: Rekeying, current: str, key_file: "_KeyFile", folders: list[Path]
) -> tuple[str, bool]:
    """The new key, and whether an earlier run has made it."""
    if await store.count_keys(current) > 1:
        return current, True
    pending = key_file.pending_key()
    if pending and pending != current and await store.count_keys(pending):
        key_file.write_next(current, pending)
        key_file.commit()
        return pending, True
    await store.unwrap(current)  # It raises if that is the wrong key.
    new = key_file.prepare(current)
    retire(current, folders)
    await store.switch(current, new)
    key_file.commit()
    return new, False


class _KeyFile:
    def __init__(self, config: Config) -> None:
        self._is_config = config.secret_key is not None
        generated = None if self._is_config else secret_key_of(config).file
        self.file = generated or config.sources.config
        self._real = self.file.resolve()
        self._next = Path(f"{self._real}.next")

    def pending_key(self) -> str | None:
        if not self._next.exists():
            return None
        if self._is_config:
            return secret_key_of(load_config(self._next)).given
        return SecretKey(None, self._next).read()

    def prepare(self, current: str) -> str:
        content, new = self._real.read_bytes(), new_secret_key()
        if is_in_environment("secret_key") or content.count(current.encode()) != 1:
            raise Refusal(
                f"The secret key is not simply written in {self.file}, so it is yours to replace. "
                + _BRING_A_KEY
            )
        try:
            # A trial, since a file that is mounted into a container cannot be renamed over.
            files.write(self._real, content, like=self._real)
            self.write_next(current, new)
        except Refusal as refusal:
            raise Refusal(f"{refusal} {_BRING_A_KEY}") from None
        if self.pending_key() != new:  # The text that was replaced was in a comment, say.
            self._next.unlink()
            raise Refusal(f"The secret key does not come from {self.file}. {_BRING_A_KEY}")
        return new

    def write_next(self, current: str, pending: str) -> None:
        """Starts from the file as it is now: the operator may edit it after an interruption."""
        content = self._real.read_bytes()
        if current.encode() in content:
            replaced = content.replace(current.encode(), pending.encode())
            files.write(self._next, replaced, like=self._real)

    def commit(self) -> None:
        files.move(self._next, self._real)


def _read_key(file: Path) -> str:
    """Just as `secret_key_file` is read, so that the file can serve as that."""
    try:
        key = read_text(file).rstrip("\n")
    except Unreadable as error:
        raise Refusal(f"{file} {error}") from None
    if key != key.strip() or not key.isprintable():
        raise Refusal(f"{file} must hold the key alone, on one line, with no space around it.")
    if complaint(values.SecretKey, key):
        raise Refusal(
            f"The key in {file} needs 32 characters or more. Make one with `openssl rand -hex 32`."
        )
    return key
