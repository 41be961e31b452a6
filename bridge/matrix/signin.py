"""Signing the bot in, on one device across restarts."""

import secrets
from dataclasses import replace
from typing import Protocol

import structlog

from bridge.config.models import Matrix
from bridge.core.devices import Device
from bridge.core.ids import DeviceId
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied, SignedOut
from bridge.matrix.wire import text_at

log = structlog.get_logger()

DEVICE_NAME = "dailiao"


class SignInError(Exception):
    """The homeserver refuses the configured credentials. The message names the key to mend."""


class DeviceStore(Protocol):
    async def load_device(self) -> Device | None: ...

    async def save_device(self, device: Device) -> None: ...


def new_device_id() -> DeviceId:
    return DeviceId(f"DAILIAO{secrets.token_hex(4).upper()}")


class BotSignIn:
    def __init__(self, config: Matrix, store: DeviceStore) -> None:
        self._config = config
        self._store = store

    async def __call__(self, client: Client, after: SignedOut | None) -> Device:
        """The device to use: at the start, or `after` the last one was signed out."""
        if self._config.access_token:
            return await self._with_token(client, self._config.access_token.get_secret_value())
        device = await self._store.load_device()
        if device and device.access_token and not after:
            return device
        if device is None or (after and not after.keeps_device and device.access_token):
            device = Device(self._config.user_id, new_device_id())
            await self._store.save_device(device)
        return await self._with_password(client, device)

    async def _with_token(self, client: Client, token: str) -> Device:
        client.access_token = token
        try:
            answer = await client.whoami()
        except (SignedOut, Denied):
            raise SignInError(
                "matrix.access_token: the homeserver refuses it. Give a new one, or a password."
            ) from None
        self._require_own(text_at(answer, "user_id"), "access_token")
        device = Device(self._config.user_id, DeviceId(text_at(answer, "device_id")), token)
        await self._store.save_device(device)
        return device

    async def _with_password(self, client: Client, device: Device) -> Device:
        assert self._config.password, "the config requires a password or an access token"
        client.access_token = ""
        try:
            answer = await client.login_raw(
                {
                    "type": "m.login.password",
                    "identifier": {"type": "m.id.user", "user": device.user},
                    "password": self._config.password.get_secret_value(),
                    "device_id": device.id,
                    "initial_device_display_name": DEVICE_NAME,
                }
            )
        except Denied as error:
            raise SignInError(
                f"matrix.password: {self._config.homeserver} refuses to sign {device.user} in "
                f"({error}). Check that the account exists, and its password."
            ) from None
        self._require_own(text_at(answer, "user_id"), "password")
        device = replace(device, access_token=text_at(answer, "access_token"))
        await self._store.save_device(device)
        log.info("signed in", account=device.user, device=device.id)
        return device

    def _require_own(self, user: str, key: str) -> None:
        if user != self._config.user_id:
            raise SignInError(
                f"matrix.{key} signs in as {user}, but matrix.user_id is {self._config.user_id}. "
                "Make them agree."
            )
