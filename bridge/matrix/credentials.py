"""How each kind of account gets its device: the bot from the config, an owner from a link."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from typing import Protocol

import structlog

from bridge.config.models import Matrix
from bridge.core.devices import Device, Trust
from bridge.core.ids import DeviceId
from bridge.core.vault import Vault
from bridge.matrix.crypto.identity import Identity
from bridge.matrix.crypto.recovery import RecoveryError
from bridge.matrix.errors import BadAddress, Denied, MatrixError, SignedOut
from bridge.matrix.inspection import NO_LOGIN, better_address
from bridge.matrix.login import Login, new_device

log = structlog.get_logger()


class SignInError(Exception):
    """The account cannot sign in, and will not by trying again. The message has the mend."""


class Loss(Enum):
    """What the account has lost, which decides how it signs in again."""

    TOKEN = auto()
    DEVICE = auto()
    KEYS = auto()


class DeviceStore(Protocol):
    async def load_device(self) -> Device | None: ...

    async def save_device(self, device: Device) -> None: ...

    async def save_tokens(self, device: Device) -> None:
        """Unlike `save_device`, it brings back no device that has been unlinked meanwhile."""

    async def load_vault(self) -> Vault: ...

    async def save_vault(self, device: DeviceId, vault: Vault) -> None: ...


class Credentials(Protocol):
    async def device(self, loss: Loss | None) -> Device: ...

    async def renew(self, refusal: SignedOut) -> str | None:
        """A new token for the same device. If there is none, the sync loop will find out why."""

    async def cross_sign(self, identity: Identity) -> None:
        """Cross-sign the device, if the bridge may do that itself."""


async def _check_address(login: Login) -> None:
    """A bad address at the start is a mistake in the config. Later it counts as an outage."""
    try:
        await login.flows()
    except BadAddress as error:
        raise SignInError(f"{error}.{await better_address(login)}") from None
    except MatrixError:
        pass  # The requests that follow meet it too, and try again.


class BotCredentials:
    def __init__(self, config: Matrix, login: Login, store: DeviceStore) -> None:
        self._config = config
        self._login = login
        self._store = store
        self._has_started = False

    async def device(self, loss: Loss | None) -> Device:
        if not self._has_started:
            self._has_started = True
            await _check_address(self._login)
        if self._config.access_token:
            return await self._by_token(self._config.access_token.get_secret_value(), loss)
        device = await self._store.load_device()
        if device and device.access_token and loss is None:
            return device
        if device is None or (device.access_token and loss is not Loss.TOKEN):
            device = new_device(self._config.user_id)
            await self._store.save_device(device)
        return await self._by_password(device)

    async def renew(self, refusal: SignedOut) -> str | None:
        with suppress(SignInError):
            if refusal.keeps_device:
                return (await self.device(Loss.TOKEN)).access_token
        return None

    async def cross_sign(self, identity: Identity) -> None:
        trust = (await identity.published()).trust
        try:
            if trust is Trust.NO_IDENTITY:
                password = self._config.password
                await identity.create(password.get_secret_value() if password else None)
            if trust is Trust.SIGNED or await identity.sign_with_own_seed():
                return
            if self._config.recovery_key:
                await identity.sign_with_recovery_key(self._config.recovery_key.get_secret_value())
                return
            cause = "the account has an identity that this store did not make"
        except RecoveryError as error:
            cause = f"matrix.recovery_key is no good ({error})"
        except Denied as error:
            cause = f"the homeserver refuses ({error})"
        log.error(
            "the bot's device is not cross-signed, so strict clients will not talk to it",
            cause=cause,
            mend="Put the account's recovery key in matrix.recovery_key. If it has none, sign in "
            "as the bot in Element, reset its identity and set up recovery.",
        )

    async def _by_token(self, token: str, loss: Loss | None) -> Device:
        if loss is Loss.KEYS:
            raise SignInError(
                "matrix.access_token belongs to a device whose encryption keys are not in this "
                "store. Give the token of a new, unused sign-in, or a password."
            )
        try:
            return await self._save_if_ours(
                await self._login.by_access_token(token), "access_token"
            )
        except Denied:
            raise SignInError(
                "matrix.access_token: the homeserver refuses it. Give a new one, or a password."
            ) from None

    async def _by_password(self, device: Device) -> Device:
        assert self._config.password, "the config requires a password or an access token"
        password = self._config.password.get_secret_value()
        try:
            device = await self._login.by_password(device, password, expiring=False)
        except Denied as error:
            if error.code == "M_UNRECOGNIZED":
                raise SignInError(f"{NO_LOGIN}{await better_address(self._login)}") from None
            raise SignInError(
                f"matrix.password: {self._config.homeserver} refuses to sign {device.user} in "
                f"({error}). Check that the account exists, and its password."
            ) from None
        return await self._save_if_ours(device, "password")

    async def _save_if_ours(self, device: Device, key: str) -> Device:
        if device.user != self._config.user_id:
            raise SignInError(
                f"matrix.{key} signs in as {device.user}, but matrix.user_id is "
                f"{self._config.user_id}. Make them agree."
            )
        await self._store.save_device(device)
        return device


class LinkedCredentials:
    def __init__(self, login: Login, store: DeviceStore) -> None:
        self._login = login
        self._store = store
        self._lock = asyncio.Lock()

    async def device(self, loss: Loss | None) -> Device:
        async with self._lock:  # A second refresh with the same token would undo the first.
            return await self._device(loss)

    async def renew(self, refusal: SignedOut) -> str | None:
        with suppress(SignInError):
            loss = Loss.TOKEN if refusal.keeps_device else Loss.DEVICE
            return (await self.device(loss)).access_token
        return None

    async def _device(self, loss: Loss | None) -> Device:
        """Only an expired token is renewed: an owner who signs the device out means it.

        Under MAS an expiry is reported as a sign-out, so a refresh token is tried after either.
        """
        device = await self._store.load_device()
        if device and device.is_impersonated and not self._login.has_appservice:
            raise SignInError("the device needs matrix.appservice_token")
        if device and device.linked_at and loss is None:
            return device
        may_refresh = device and device.refresh_token and loss is Loss.DEVICE
        if device is None or not (loss is Loss.TOKEN or may_refresh):
            raise SignInError("the device was signed out")
        try:
            renew = self._login.refresh if device.refresh_token else self._login.by_appservice
            renewed = await renew(device)
        except Denied:
            raise SignInError("the device's token has expired") from None
        if renewed.is_impersonated:
            raise SignInError("the homeserver no longer signs an appservice's users in")
        device = replace(renewed, linked_at=device.linked_at)
        await self._store.save_tokens(device)  # The old refresh token lasts until the new is used.
        return device

    async def cross_sign(self, identity: Identity) -> None:
        """An owner's identity is theirs alone: they sign the device, by emoji or recovery key."""
