"""Connecting to PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

import structlog
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from bridge.store.columns import SEALERS
from bridge.store.errors import NotAccepted, StoreError
from bridge.store.sealing import Sealer, number_after

log = structlog.get_logger()

MOST_CONNECTIONS = 17
"""One for a replica's lease, and the rest for its transactions."""
_FEWEST_CONNECTIONS = 2
_CONNECT_SECONDS = 5
_IN_USE_LOCK = int.from_bytes(b"dailiao!")
# A replica that freezes within a transaction must not keep its locks past its lease.
_SETTINGS = {"idle_in_transaction_session_timeout": "5s"}
# Options for libpq or Prisma. asyncpg would pass them on to the server, which refuses them.
_CLIENT_OPTIONS = (
    *("connect_timeout", "keepalives", "tcp_user_timeout", "channel_binding", "gssencmode"),
    *("sslsni", "sslcompression", "load_balance_hosts", "fallback_application_name"),
    *("pgbouncer", "supa", "connection_limit", "pool_timeout"),
)
_CONNECTION_LIMIT = """
    SELECT least(
        nullif(rolconnlimit, -1), nullif(datconnlimit, -1), current_setting('max_connections')::int
    ) FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()
"""


async def postgres_engine(
    url: str, *, alone: bool = False, settings: Mapping[str, str] | None = None
) -> AsyncEngine:
    """Every connection shares one lock for as long as it lives, unless it needs to be `alone`."""
    # PgBouncer refuses settings that come with the request to connect.
    setup = "".join(f"SET {name} = '{value}';" for name, value in (settings or _SETTINGS).items())

    async def connect() -> Any:
        async with _connecting(url) as connection:
            await connection.execute(setup)
            await (_shut_out_others if alone else _join_others)(connection)
            await _refuse_if_rekeyed(connection, SEALERS.get(engine.dialect))
        return connection

    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=connect,
        pool_size=await _pool_size(url),
        max_overflow=0,
        hide_parameters=True,
    )
    if "channel_binding=require" in url:
        log.warning("channel_binding is not supported", mend="Use sslmode=verify-full.")
    return engine


@asynccontextmanager
async def _connecting(url: str, **options: Any) -> AsyncIterator[Any]:
    """A new connection, which stays open unless the block fails."""
    try:
        import asyncpg
    except ModuleNotFoundError:
        raise StoreError(
            "PostgreSQL needs the `postgres` extra: install dailiao[postgres]."
        ) from None
    try:
        connection = await asyncpg.connect(**_arguments(url), **options)
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                yield connection
        except BaseException:
            connection.terminate()
            raise
    except (
        asyncpg.InvalidAuthorizationSpecificationError,
        asyncpg.InvalidCatalogNameError,
        asyncpg.InsufficientPrivilegeError,
        asyncpg.UndefinedObjectError,
    ) as error:
        raise StoreError(f"PostgreSQL refuses what `database` names: {error}.") from None
    except ValueError:  # Its words would quote a part of the address, perhaps the password.
        raise StoreError(
            "`database` is malformed. Write it like postgresql://user:password@host:5432/name, "
            "with signs such as @ : / # in the password percent-encoded."
        ) from None
    except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise NotAccepted(str(error)) from None


def _arguments(url: str) -> dict[str, Any]:
    """What asyncpg needs to be given for an address that psql understands."""
    address, _, query = url.partition("?")
    given = {"application_name": "dailiao"} | dict(parse_qsl(query))
    arguments = {"timeout": max(_CONNECT_SECONDS, int(given.get("connect_timeout", 0)))}
    if given.get("sslrootcert") == "system":
        arguments["ssl"] = True  # It verifies the certificate and the name, by the system's CAs.
    known = {name: value for name, value in given.items() if not name.startswith(_CLIENT_OPTIONS)}
    return {"dsn": f"{address}?{urlencode(known)}", **arguments}


async def _pool_size(url: str) -> int:
    """Small enough that two replicas and an operator's command fit the server's limit."""
    # Without the cache asyncpg names no statement, so these work through any pooler.
    async with _connecting(url, statement_cache_size=0) as connection:
        limit: int = await connection.fetchval(_CONNECTION_LIMIT)
        if await connection.fetchval("SELECT pg_backend_pid()") != connection.get_server_pid():
            await _refuse_if_pooled_by_transaction(url, connection)
        await connection.close()
    if limit <= _FEWEST_CONNECTIONS:
        raise StoreError(
            f"PostgreSQL limits the user in `database` to {limit} connections. dailiao needs "
            f"{_FEWEST_CONNECTIONS} for each replica and 1 for a command, and is fastest with "
            f"{2 * MOST_CONNECTIONS + 1}. Raise the CONNECTION LIMIT of the role and the database."
        )
    return max(_FEWEST_CONNECTIONS, min(MOST_CONNECTIONS, (limit - 1) // 2))


async def _refuse_if_pooled_by_transaction(url: str, first: Any) -> None:
    """LISTEN and a session's locks need each connection to keep a server process of its own."""
    async with _connecting(url, statement_cache_size=0) as second:
        ours, theirs = [
            {await each.fetchval("SELECT pg_backend_pid()") for _ in range(3)}
            for each in (first, second)
        ]
        await second.close()
    if ours == theirs or len(ours) > 1 or len(theirs) > 1:
        raise StoreError(
            "`database` leads to a pooler, such as PgBouncer, in transaction mode. Give its "
            "address for session mode (`pool_mode = session`), or the database's direct address."
        )


async def _join_others(connection: Any) -> None:
    if not await connection.fetchval("SELECT pg_try_advisory_lock_shared($1)", _IN_USE_LOCK):
        raise NotAccepted("`dailiao rotate-key` or `dailiao copy-database` is at work on it")


async def _shut_out_others(connection: Any) -> None:
    # It waits a moment, since a connection that has just closed may not have let go yet.
    try:
        await connection.execute("SELECT pg_advisory_lock($1)", _IN_USE_LOCK, timeout=1)
    except TimeoutError:
        raise StoreError(
            "A dailiao is running on this PostgreSQL database. Stop every replica first."
        ) from None


async def _refuse_if_rekeyed(connection: Any, sealer: Sealer | None) -> None:
    """A bridge that was cut off during a rotation must not come back and seal with the old key."""
    if sealer is None:
        return
    numbers = {row["number"] for row in await connection.fetch("SELECT number FROM keys")}
    if sealer.newest not in numbers or number_after(sealer.newest) in numbers:
        raise StoreError("The store's key has been rotated. Start again with the new secret_key.")
