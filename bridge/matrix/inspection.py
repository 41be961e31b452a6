"""Read-only checks of the homeserver and of an account, for `dailiao check` and the start."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from bridge.config.values import web_address
from bridge.core.devices import Device, Trust
from bridge.core.ids import UserId
from bridge.core.vault import Vault
from bridge.core.wire import id_at, parse_object
from bridge.matrix.client import Client, fetch_small
from bridge.matrix.crypto.identity import SEEDS, Identity
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.crypto.recovery import RecoveryError, RecoveryFault, self_signing_seed
from bridge.matrix.crypto.signatures import public_key
from bridge.matrix.errors import Denied, MatrixError
from bridge.matrix.login import Login

NO_LOGIN = (
    "matrix.homeserver has no /login, as is so on Synapse's own port when another service "
    "signs people in. Give the address that clients use, or matrix.access_token."
)


@dataclass(frozen=True, slots=True)
class KeyStatus:
    """A device's keys as the homeserver shows them, against those in the store."""

    trust: Trust
    has_lost_keys: bool
    can_sign_itself: bool
    self_signing_key: str


async def better_address(login: Login) -> str:
    """A sentence to append, if the address is that of a site that names another client API."""
    server = login.server
    with suppress(MatrixError, ValueError):
        url = f"{server.address}/.well-known/matrix/client"
        response = await fetch_small(server.oauth_pool, "GET", url, follow_redirects=True)
        named = web_address(id_at(parse_object(response.body), "m.homeserver", "base_url"))
        if named != server.address:
            return f" Its .well-known says that the right address is {named}."
    return ""


async def key_status(client: Client, device: Device, vault: Vault) -> KeyStatus:
    olm = Olm(device, vault)
    published = await Identity(client, olm, vault, flush=_refuse_to_save).published()
    seed = (vault.get(SEEDS) or {}).get("self_signing")
    return KeyStatus(
        published.trust,
        has_lost_keys=published.device_key not in ("", olm.ed25519),
        can_sign_itself=bool(seed and public_key(seed) == published.self_signing_key),
        self_signing_key=published.self_signing_key,
    )


async def try_recovery_key(client: Client, recovery_key: str, of: KeyStatus) -> None:
    """Raises `RecoveryError` unless it could sign a device."""
    if public_key(await self_signing_seed(client, recovery_key)) != of.self_signing_key:
        raise RecoveryError(RecoveryFault.OUTDATED)


async def may_act_as(appservice: Client, user: UserId) -> bool:
    try:
        await appservice.request("GET", f"/account/whoami?user_id={quote(user, safe='')}")
    except Denied:
        return False
    return True


async def _refuse_to_save() -> None:
    raise AssertionError("an inspection changes no keys")
