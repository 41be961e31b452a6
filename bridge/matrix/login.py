"""Getting a device from the homeserver, and keeping its access token good."""

import secrets
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace

import structlog
from nio import Api
from pydantic import SecretStr

from bridge import http
from bridge.core.devices import Device
from bridge.core.ids import DeviceId, UserId, is_user_id, server_of
from bridge.core.wire import Json, objects_at, text_at
from bridge.matrix.client import Client, Server
from bridge.matrix.errors import Denied, SignedOut, Unreachable

log = structlog.get_logger()

DEVICE_NAME = "dailiao"
DEVICE_PREFIX = "DAILIAO"
_SIGN_OUT_ATTEMPTS = 3


def new_device(user: UserId) -> Device:
    return Device(user, DeviceId(DEVICE_PREFIX + secrets.token_hex(4).upper()))


class Login:
    """Signs devices in and out of one homeserver. Each method raises `Denied` if that refuses."""

    def __init__(self, server: Server, appservice_token: SecretStr | None = None) -> None:
        self.server = server
        self._appservice_token = appservice_token

    @property
    def has_appservice(self) -> bool:
        return self._appservice_token is not None

    def client(self, token: str | None = None, user: str = "") -> Client:
        client = Client(self.server.address, self.server.pool, is_own=self.server.is_own)
        client.access_token, client.user_id = token, UserId(user)
        return client

    async def flows(self) -> set[str]:
        answer = await self.client().request("GET", "/login")
        return {text_at(flow, "type") for flow in objects_at(answer, "flows")}

    async def by_password(self, device: Device, password: str, *, expiring: bool) -> Device:
        flow = {"type": "m.login.password", "password": password, "refresh_token": expiring}
        return await self._sign_in(self.client(), device, flow | _identifier(device))

    async def by_login_token(self, device: Device, token: str) -> Device:
        """Finish single sign-on. The device belongs to whoever signed in, who may be anyone."""
        flow = {"type": "m.login.token", "token": token, "refresh_token": True}
        return await self._sign_in(self.client(), device, flow)

    async def by_appservice(self, device: Device) -> Device:
        if self._appservice_token is None:
            raise Denied("no appservice token")
        client = self.client(self._appservice_token.get_secret_value())
        flow = {"type": "m.login.application_service"} | _identifier(device)
        return await self._sign_in(client, device, flow)

    async def by_access_token(self, token: str) -> Device:
        answer = await _signed_out_as_denied(self.client(token).call(Api.whoami))
        user, device = text_at(answer, "user_id"), text_at(answer, "device_id")
        return Device(UserId(user), DeviceId(device), token)

    async def refresh(self, device: Device) -> Device:
        body = {"refresh_token": device.refresh_token}
        answer = await _signed_out_as_denied(self.client().request("POST", "/refresh", body))
        log.debug("token refreshed", account=device.user)
        return _with_tokens(device, answer)

    async def sign_out(self, device: Device) -> bool:
        """Delete the device. False if its tokens are dead, as they are if it is gone already.

        A homeserver need not let an expired token sign itself out. And the device's own account may
        be refreshing at this moment, which takes away the token that our refresh has just got.
        """
        if await self._log_out(device):
            return True
        if not device.refresh_token:
            return False
        for _ in range(_SIGN_OUT_ATTEMPTS):
            try:
                renewed = await self.refresh(device)  # Its token lasts until a new one is used.
            except Denied:
                return False
            if await self._log_out(renewed):
                return True
        raise Unreachable("it refuses to sign the device out")

    async def _log_out(self, device: Device) -> bool:
        if device.access_token:
            with suppress(SignedOut, Denied):
                await self.client(device.access_token).call(Api.logout)
                return True
        return False

    async def _sign_in(self, client: Client, device: Device, flow: Json) -> Device:
        naming = {"device_id": device.id, "initial_device_display_name": DEVICE_NAME}
        answer = await _signed_out_as_denied(client.request("POST", "/login", flow | naming))
        return await self._identified(_with_tokens(device, answer))

    async def _identified(self, device: Device) -> Device:
        """The device under the id of whoever has signed in. A server can speak only for its own."""
        answer = await _signed_out_as_denied(self.client(device.access_token).call(Api.whoami))
        user = UserId(text_at(answer, "user_id"))
        if not self.server.is_own:
            if not is_user_id(user) or server_of(user).lower() != self.server.name.lower():
                raise Denied("it has signed in an account of another server")
            device = replace(device, homeserver=self.server.address)
        log.info("signed in", account=user, device=device.id)
        return replace(device, user=user)


async def _signed_out_as_denied(request: Awaitable[Json]) -> Json:
    try:
        return await request
    except SignedOut as error:
        raise Denied(str(error)) from None


def _identifier(device: Device) -> Json:
    return {"identifier": {"type": "m.id.user", "user": device.user}}


def _with_tokens(device: Device, answer: Json) -> Device:
    token = text_at(answer, "access_token")
    if not (token and http.fits_in_a_header(token)):
        raise Unreachable("its answer holds no token")
    return replace(
        device,
        access_token=token,
        refresh_token=text_at(answer, "refresh_token") or device.refresh_token,
    )
