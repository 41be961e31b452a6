"""Getting a device from a homeserver, keeping its access token good, and signing it out."""

import secrets
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

import structlog
from pydantic import SecretStr

from bridge import http
from bridge.core.devices import Device, Grant
from bridge.core.ids import DeviceId, UserId, is_user_id, server_of
from bridge.core.wire import Json, objects_at, text_at
from bridge.matrix.client import SIGN_IN_BYTES, SIGN_IN_SECONDS, Client, Impersonation, Server
from bridge.matrix.errors import Denied, SignedOut, Unreachable
from bridge.matrix.oauth import OAuth

log = structlog.get_logger()

DEVICE_NAME = "dailiao"
DEVICE_PREFIX = "DAILIAO"
_SIGN_OUT_ATTEMPTS = 3
_NO_SUCH_LOGIN = (400, 404, 405)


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

    def client_of(self, device: Device) -> Client:
        client = self.client(device.access_token, device.user)
        if device.is_impersonated and self._appservice_token:
            client.impersonation = Impersonation(self._appservice_token, device.id)
        return client

    async def flows(self) -> set[str]:
        answer = await self._ask(self.client(), "GET", "/login")
        return {text_at(flow, "type") for flow in objects_at(answer, "flows")}

    async def oauth(self) -> OAuth | None:
        return await OAuth.of(self.server)

    async def by_password(self, device: Device, password: str, *, expiring: bool) -> Device:
        flow = {"type": "m.login.password", "password": password} | _identifier(device)
        return await self._sign_in(self.client(), device, flow, expiring=expiring)

    async def by_login_token(self, device: Device, token: str) -> Device:
        """Finish single sign-on. The device belongs to whoever signed in, who may be anyone."""
        flow = {"type": "m.login.token", "token": token}
        return await self._sign_in(self.client(), device, flow, expiring=True)

    async def by_grant(self, device: Device, grant: Grant) -> Device:
        """Ask once whether the code is approved. Anyone may have done that: see `identified`."""
        tokens = await (await self._known_oauth()).exchange(grant)
        return _with_tokens(replace(device, oauth_client=grant.client), tokens)

    async def by_appservice(self, device: Device) -> Device:
        """A token for that one device is safer, so ours is used only where there is no login."""
        if self._appservice_token is None:
            raise Denied("no appservice token")
        appservice = self.client(self._appservice_token.get_secret_value())
        flow = {"type": "m.login.application_service"} | _identifier(device)
        try:
            return await self._sign_in(appservice, device, flow, expiring=False)
        except Denied as refusal:
            if refusal.status not in _NO_SUCH_LOGIN:
                raise
        path = f"/devices/{device.id}?user_id={quote(device.user, safe='')}"
        await self._ask(appservice, "PUT", path, {"display_name": DEVICE_NAME})
        return await self.identified(Device(device.user, device.id, is_impersonated=True))

    async def by_access_token(self, token: str) -> Device:
        answer = await self._ask(self.client(token), "GET", "/account/whoami")
        user, device = text_at(answer, "user_id"), text_at(answer, "device_id")
        return Device(UserId(user), DeviceId(device), token)

    async def identified(self, device: Device) -> Device:
        """The device under the id of whoever has signed in."""
        answer = await self._ask(self.client_of(device), "GET", "/account/whoami")
        return self._named(device, answer)

    async def refresh(self, device: Device) -> Device:
        if device.oauth_client:
            oauth = await self._known_oauth()
            answer = await oauth.refresh(device.oauth_client, device.refresh_token or "")
        else:
            body = {"refresh_token": device.refresh_token}
            try:
                answer = await self._ask(self.client(), "POST", "/refresh", body)
            except Denied as refusal:  # Without a code it is a firewall's, and must end no link.
                raise refusal if refusal.code else Unreachable(str(refusal)) from None
        log.debug("token refreshed", account=device.user)
        return _with_tokens(device, answer)

    async def sign_out(self, device: Device) -> bool:
        """Delete the device. False if its tokens are dead, as they are if it is gone by now.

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
        """True if the homeserver says that it worked. Its answer to a revocation says nothing."""
        if device.oauth_client:
            token = device.refresh_token or device.access_token or ""
            await (await self._known_oauth()).revoke(device.oauth_client, token)
        elif device.access_token or device.is_impersonated:
            method, path = "POST", "/logout"
            if device.is_impersonated:
                method, path = "DELETE", f"/devices/{device.id}"
            with suppress(SignedOut):  # Any other refusal leaves the device signed in.
                await _request(self.client_of(device), method, path, {})
                return True
        return False

    async def _sign_in(
        self, client: Client, device: Device, flow: Json, *, expiring: bool
    ) -> Device:
        body = flow | {"device_id": device.id, "initial_device_display_name": DEVICE_NAME}
        # MAS spends a token of `/refresh` at once, so one lost answer would end the link.
        if expiring and not await self.oauth():
            body["refresh_token"] = True
        answer = await self._ask(client, "POST", "/login", body)
        device = _with_tokens(Device(device.user, device.id), answer)
        return self._named(device, answer) if self.server.is_own else await self.identified(device)

    def _named(self, device: Device, answer: Json) -> Device:
        """Another server can speak only for its own users."""
        user = UserId(text_at(answer, "user_id"))
        is_theirs = is_user_id(user) and server_of(user).lower() == self.server.name.lower()
        if not (self.server.is_own or is_theirs):
            raise Denied("it has signed in an account of another server")
        log.info("signed in", account=user, device=device.id)
        return replace(device, user=user, homeserver=self.server.stored_as)

    async def _known_oauth(self) -> OAuth:
        """For a server that has had it. A proxy's 404 in an outage must end no link."""
        if oauth := await self.oauth():
            return oauth
        raise Unreachable("no auth_metadata")

    async def _ask(self, client: Client, method: str, path: str, body: Json | None = None) -> Json:
        try:
            return await _request(client, method, path, body)
        except SignedOut as error:
            raise Denied(str(error), 401, {"errcode": "M_UNKNOWN_TOKEN"}) from None


async def _request(client: Client, method: str, path: str, body: Json | None) -> Json:
    return await client.request(
        method, path, body, seconds=SIGN_IN_SECONDS, max_bytes=SIGN_IN_BYTES
    )


def _identifier(device: Device) -> Json:
    return {"identifier": {"type": "m.id.user", "user": device.user}}


def _with_tokens(device: Device, answer: Json) -> Device:
    token = text_at(answer, "access_token")
    if not (token and http.fits_in_a_header(token)):
        raise Unreachable("its answer holds no token")
    refresh_token = text_at(answer, "refresh_token") or device.refresh_token
    return replace(device, access_token=token, refresh_token=refresh_token)
