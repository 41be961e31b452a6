"""Bringing a database's schema up to date."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from bridge.store.errors import StoreError
from bridge.store.sealing import Sealer

# The wheel carries the migrations inside this package; a checkout has them at its root.
_PACKAGED = Path(__file__).with_name("migrations")
MIGRATIONS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "migrations"


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def revision(connection: Connection) -> str | None:
    """None for a database that holds no store."""
    return MigrationContext.configure(connection).get_current_revision()


def latest() -> str | None:
    return ScriptDirectory(str(MIGRATIONS)).get_current_head()


def refuse_if_newer(connection: Connection) -> None:
    stored = revision(connection)
    known = {script.revision for script in ScriptDirectory(str(MIGRATIONS)).walk_revisions()}
    if stored is not None and stored not in known:
        raise StoreError(
            f"The store has schema {stored}, from a newer dailiao than this one. "
            "Upgrade dailiao, or restore an older backup. Nothing was changed."
        )


def migrate(connection: Connection, to: str = "head", sealer: Sealer | None = None) -> None:
    """An empty store needs no `sealer`."""
    config = alembic_config(connection)
    config.attributes["sealer"] = sealer
    command.upgrade(config, to)
