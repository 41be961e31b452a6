"""Listing the owners, and removing one as their own `!logout` would."""

from dataclasses import dataclass

from bridge.companions.catalogue import standalone_companions
from bridge.companions.errors import CompanionError
from bridge.config import Config
from bridge.core.conversations import Owner
from bridge.core.devices import Trust
from bridge.core.limits import DAY
from bridge.core.rooms import Role
from bridge.matrix.errors import MatrixError
from bridge.matrix.homeservers import open_homeservers
from bridge.operating import Outage
from bridge.operating.ids import find_person
from bridge.operating.stores import finish_erasing, outdate_backups, reading, writing
from bridge.relay import notices
from bridge.relay.accounts.unlinking import Unlinking
from bridge.relay.erasing import erase_owner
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
    async with reading(config) as tx:
        for user, chats, turns in sorted(await tx.owners.usage(turns_since=tx.now - DAY)):
            if owner := await tx.owners.get(user):
                is_linked = await tx.accounts.is_linked(user)
                trust = await tx.accounts.trust(user) if is_linked else None
                rooms = await tx.rooms.of(user, Role.CONTROL)
                has_room = any(not room.awaits_person for room in rooms)
                entries.append(Entry(owner, is_linked, trust, chats, turns, has_room))
    return entries


async def find_owner(config: Config, typed: str) -> Entry:
    entries = {each.owner.id: each for each in await list_owners(config)}
    return entries[find_person(typed, entries, "an owner", "`dailiao owners list` shows who is.")]


async def remove_owner(config: Config, owner: Owner) -> list[str]:
    """Returns what remains of them elsewhere, in sentences."""
    async with writing(config) as database, open_homeservers(config) as homeservers:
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
        await outdate_backups(config, database, homeservers)
        await finish_erasing(database, owner.id)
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
