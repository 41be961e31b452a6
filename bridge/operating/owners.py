"""Removing an owner, as their own `!logout` would."""

from bridge.companions.catalogue import standalone_companions
from bridge.companions.errors import CompanionError
from bridge.config import Config
from bridge.core.conversations import Owner
from bridge.matrix.errors import MatrixError
from bridge.matrix.homeservers import open_homeservers
from bridge.operating import Outage
from bridge.operating.ids import find_person
from bridge.operating.owner_lists import WHO_IS
from bridge.operating.stores import finish_erasing, outdate_backups, reading, writing
from bridge.relay import notices
from bridge.relay.accounts.unlinking import Unlinking
from bridge.relay.erasing import erase_owner, forget_at_backends
from bridge.texts import Phrase, lines


async def find_owner(config: Config, typed: str) -> tuple[Owner, bool]:
    """The owner, and whether they are linked."""
    async with reading(config) as tx:
        owners = {owner.id: owner for owner in await tx.owners.all()}
        person = find_person(typed, owners, "an owner", WHO_IS)
        return owners[person], await tx.accounts.is_linked(person)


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
    async with standalone_companions(config) as companions:
        results = await forget_at_backends(companions, owner.id, None)
    remains = []
    for name, result in results.items():
        if isinstance(result, CompanionError):
            remains.append(f"The backend `{name}` could not be made to forget them ({result}).")
        elif name == owner.backend and not result:
            remains.append(f"The backend `{name}` keeps a memory that only they can erase.")
    return remains
