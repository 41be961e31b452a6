"""Listing the owners, and removing one as their own `!logout` would."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches

from bridge.companions.catalogue import standalone_companions
from bridge.companions.errors import CompanionError
from bridge.config import Config
from bridge.core.conversations import Owner
from bridge.core.devices import Trust
from bridge.core.limits import DAY
from bridge.core.rooms import Role
from bridge.matrix.errors import MatrixError
from bridge.matrix.homeservers import open_homeservers
from bridge.operating import Outage, Refusal
from bridge.relay import notices
from bridge.relay.accounts.restores import Restores
from bridge.relay.accounts.unlinking import Unlinking
from bridge.relay.erasing import erase_more, erase_owner
from bridge.store import Database, StoreUnavailable
from bridge.store.existing import Access, open_existing
from bridge.store.places import location_of, secret_key_of
from bridge.texts import Phrase, lines


@dataclass(frozen=True, slots=True)
class Entry:
    owner: Owner
    is_linked: bool
    trust: Trust | None
    chats: int
    turns: int
    has_control_room: bool


async def list_owners(config: Config) -> list[Entry]:
    entries = []
    async with open_existing(location_of(config), Access.READ) as store:
        await store.unlock(secret_key_of(config))
        async with store.reading() as tx:
            for user, chats, turns in sorted(await tx.owners.usage(turns_since=tx.now - DAY)):
                if owner := await tx.owners.get(user):
                    is_linked = await tx.accounts.is_linked(user)
                    trust = await tx.accounts.trust(user) if is_linked else None
                    rooms = await tx.rooms.of(user, Role.CONTROL)
                    has_room = any(not room.awaits_person for room in rooms)
                    entries.append(Entry(owner, is_linked, trust, chats, turns, has_room))
    return entries


async def find_owner(config: Config, typed: str) -> Entry:
    entries: dict[str, Entry] = {each.owner.id: each for each in await list_owners(config)}
    typed = "@" + typed.strip().removeprefix("@")
    alike = [user for user in entries if user.lower() == typed.lower()]
    if typed in entries or len(alike) == 1:
        return entries.get(typed) or entries[alike[0]]
    near = get_close_matches(typed, entries, n=1)
    mend = f"Did you mean {near[0]}?" if near else "`dailiao owners list` shows who is."
    raise Refusal(f"{typed} is not an owner. {mend}")


async def remove_owner(config: Config, owner: Owner) -> list[str]:
    """Returns what remains of them elsewhere, in sentences."""
    async with _opened(config) as database, open_homeservers(config) as homeservers:
        login, database.language = homeservers.own, config.language
        unlinking = Unlinking(database, homeservers)
        try:
            left = await unlinking.sign_out(owner.id)
        except MatrixError as error:
            raise Outage(
                f"The homeserver could not sign their linked device out ({error}), "
                "so nothing was erased. Try again once `dailiao check` passes."
            ) from None
        async with database.transaction() as tx:
            await tx.locks.owner(owner.id)
            language = await tx.language_of(owner.id)
            await unlinking.erase(tx, owner.id)
            rest = await erase_owner(tx, owner.id)
            news = lines(Phrase("logout.by_operator"), *rest)
            await notices.answer(tx, owner.id, None, news, language)
            bot = await tx.accounts.device(config.matrix.user_id)
        if bot:  # A backup that still has them is now an old one.
            restores = Restores(database, login.client(bot.access_token, bot.user))
            with suppress(MatrixError):  # Then the bridge does it, as it sends their notice.
                await restores.check()
                await restores.advance()
        while due := await erase_more(database, owner.id):  # If cut short, the bridge goes on.
            pause = due - database.clock()
            await asyncio.sleep(pause.total_seconds())
    # Last, since until then a running bridge could give a backend more to remember.
    remains = await _erase_at_backends(config, owner)
    if left:
        remains.append(f"Their homeserver still lists the device {left}. Its tokens are erased.")
    return remains


async def _erase_at_backends(config: Config, owner: Owner) -> list[str]:
    remains = []
    async with standalone_companions(config) as companions:
        for name, companion in companions.items():
            try:
                is_erased = await companion.forget(owner.id, None)
            except CompanionError as error:
                remains.append(f"The backend `{name}` could not be made to forget them ({error}).")
            else:
                if name == owner.backend and not is_erased:
                    remains.append(f"The backend `{name}` keeps a memory that only they can erase.")
    return remains


@asynccontextmanager
async def _opened(config: Config) -> AsyncIterator[Database]:
    async with open_existing(location_of(config), Access.WRITE) as store:
        await store.unlock(secret_key_of(config))
        try:
            async with store.database() as database:
                yield database
        except StoreUnavailable as error:
            raise Outage(f"The store is down, busy or full ({error}). Run this again.") from None
