"""Cross-signing: whether the account's identity has signed our device, and signing it."""

import os
from dataclasses import dataclass

from unpaddedbase64 import encode_base64

from bridge.core.devices import Trust
from bridge.core.vault import Vault
from bridge.core.wire import Json, object_at, objects_at, text_at
from bridge.matrix.client import Client
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.crypto.peers import Flush
from bridge.matrix.crypto.recovery import RecoveryError, RecoveryFault, self_signing_seed
from bridge.matrix.crypto.signatures import is_signed, public_key, signed
from bridge.matrix.errors import Denied

SEEDS = "identity"
_UPLOAD = "/keys/device_signing/upload"
_USAGES = ("master", "self_signing", "user_signing")


@dataclass(frozen=True, slots=True)
class Published:
    """What the homeserver shows others of this account."""

    device_key: str
    self_signing_key: str
    trust: Trust


class Identity:
    def __init__(self, client: Client, olm: Olm, vault: Vault, flush: Flush) -> None:
        self._client = client
        self._olm = olm
        self._vault = vault
        self._flush = flush
        self._user, self._device = olm.user_id, olm.device_id

    async def published(self) -> Published:
        answer = await self._client.request(
            "POST", "/keys/query", {"device_keys": {self._user: []}}
        )
        device = object_at(answer, "device_keys", self._user, self._device)
        master, self_signing = (
            str(next(iter(object_at(answer, section, self._user, "keys").values()), ""))
            for section in ("master_keys", "self_signing_keys")
        )
        if not master:
            trust = Trust.NO_IDENTITY
        elif is_signed(device, self._user, self_signing, self_signing):
            trust = Trust.SIGNED
        else:
            trust = Trust.UNSIGNED
        key = text_at(device, "keys", f"ed25519:{self._device}")
        if key == self._olm.ed25519:
            self._olm.cross_signatures = object_at(device, "signatures", self._user)
        return Published(key, self_signing, trust)

    async def create(self, password: str | None = None) -> None:
        """Give the account its first identity. Only the bot does this, never an owner."""
        if self._vault.get(SEEDS) is None:
            self._vault.put(SEEDS, {usage: encode_base64(os.urandom(32)) for usage in _USAGES})
        await self._flush()
        seeds = self._seeds()
        keys = {
            f"{usage}_key": signed(self._key(usage, seed), self._user, seeds["master"])
            for usage, seed in seeds.items()
        }
        try:
            await self._client.request("POST", _UPLOAD, keys)
        except Denied as refusal:
            if refusal.status != 401 or "flows" not in refusal.body:
                raise
            auth = self._answer(refusal.body, password)
            await self._client.request("POST", _UPLOAD, keys | {"auth": auth})

    def _answer(self, challenge: Json, password: str | None) -> Json:
        """Before version 1.11 of the specification, even the first upload was challenged."""
        flows = [flow.get("stages") for flow in objects_at(challenge, "flows")]
        session = {key: challenge[key] for key in ("session",) if key in challenge}
        if ["m.login.dummy"] in flows:
            return session | {"type": "m.login.dummy"}
        if ["m.login.password"] not in flows:
            raise Denied("it wants a sign-in in a browser before it takes a first identity")
        if password is None:
            raise Denied("it wants matrix.password before it takes a first identity")
        user = {"type": "m.id.user", "user": self._user}
        return session | {"type": "m.login.password", "identifier": user, "password": password}

    async def sign_with_own_seed(self) -> bool:
        seed = self._seeds().get("self_signing")
        return seed is not None and await self._sign(seed)

    async def sign_with_recovery_key(self, recovery_key: str) -> None:
        """The key opens all of the account's secrets, so neither it nor the seed is kept."""
        if not await self._sign(await self_signing_seed(self._client, recovery_key)):
            raise RecoveryError(RecoveryFault.OUTDATED)

    async def _sign(self, seed: str) -> bool:
        if public_key(seed) != (await self.published()).self_signing_key:
            return False
        device = signed(self._olm.device_keys(), self._user, seed)
        body: Json = {self._user: {self._device: device}}
        answer = await self._client.request("POST", "/keys/signatures/upload", body)
        if object_at(answer, "failures"):
            raise Denied("the homeserver refuses the device's signature")
        return True

    def _seeds(self) -> dict[str, str]:
        return self._vault.get(SEEDS) or {}

    def _key(self, usage: str, seed: str) -> Json:
        key = public_key(seed)
        return {"user_id": self._user, "usage": [usage], "keys": {f"ed25519:{key}": key}}
