"""A homeserver's OAuth 2.0 API: the device grant of RFC 8628, refreshing and revoking.

The bridge is a public client, so it has no secret there. The homeserver names the endpoints, so
they are reached only through the pool that guards against that.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from bridge.config.values import is_safe_for_passwords
from bridge.core.devices import Grant
from bridge.core.ids import DeviceId
from bridge.core.wire import Json, count_at, id_at, parse_object, text_at, texts_at
from bridge.matrix.client import Server, fetch_small
from bridge.matrix.errors import Denied, Unreachable

_DEVICE_CODE = "urn:ietf:params:oauth:grant-type:device_code"
_USUAL_INTERVAL_SECONDS = 5
_LONGEST_GRANT_SECONDS = 1800
_PASSING = ("server_error", "temporarily_unavailable")


@dataclass(frozen=True, slots=True)
class OAuth:
    """A refusal is a `Denied`, whose message is its OAuth error code. All else is an outage."""

    server: Server
    metadata: Json

    @classmethod
    async def of(cls, server: Server) -> Self | None:
        """None if the homeserver has no such API."""
        url = f"{server.address}/_matrix/client/v1/auth_metadata"
        response = await fetch_small(server.pool, "GET", url)
        if response.status == 429 or response.status >= 500:
            raise Unreachable(f"{response.status} for its auth_metadata")
        metadata = parse_object(response.body) if response.status == 200 else {}
        return cls(server, metadata) if text_at(metadata, "token_endpoint") else None

    @property
    def has_device_grant(self) -> bool:
        return _DEVICE_CODE in texts_at(self.metadata, "grant_types_supported")

    async def register(self, name: str, home_page: str) -> str:
        """Gives a client id. MAS gives the same one each time."""
        client = {
            "client_name": name,
            "client_uri": home_page,
            "application_type": "native",
            "grant_types": [_DEVICE_CODE, "refresh_token"],
            "response_types": [],
            "token_endpoint_auth_method": "none",
        }
        return id_at(await self._post("registration_endpoint", json=client), "client_id")

    async def begin(self, client: str, device: DeviceId, now: datetime) -> Grant:
        scope = f"urn:matrix:client:api:* urn:matrix:client:device:{device}"
        form = {"client_id": client, "scope": scope}
        answer = await self._post("device_authorization_endpoint", data=form)
        url = id_at(answer, "verification_uri_complete") or id_at(answer, "verification_uri")
        device_code, user_code = text_at(answer, "device_code"), id_at(answer, "user_code")
        is_page = url.startswith(("https://", "http://")) and is_safe_for_passwords(url)
        if not (device_code and user_code and is_page):
            raise Denied("no code, or no https page for it")
        lifetime = min(count_at(answer, "expires_in") or 0, _LONGEST_GRANT_SECONDS)
        expires_at = now + timedelta(seconds=lifetime or _LONGEST_GRANT_SECONDS)
        interval = min(
            count_at(answer, "interval") or _USUAL_INTERVAL_SECONDS, _LONGEST_GRANT_SECONDS
        )
        return Grant(client, device_code, user_code, url, expires_at, interval, polled_at=now)

    async def exchange(self, grant: Grant) -> Json:
        form = {"grant_type": _DEVICE_CODE, "device_code": grant.device_code}
        return await self._post("token_endpoint", data=form | {"client_id": grant.client})

    async def refresh(self, client: str, token: str) -> Json:
        form = {"grant_type": "refresh_token", "refresh_token": token, "client_id": client}
        return await self._post("token_endpoint", data=form)

    async def revoke(self, client: str, token: str) -> None:
        """It succeeds for a spent token too, and then revokes nothing."""
        await self._post("revocation_endpoint", data={"token": token, "client_id": client})

    async def _post(self, endpoint: str, **body: Any) -> Json:
        if not (url := text_at(self.metadata, endpoint)):
            raise Denied(f"no {endpoint}")
        response = await fetch_small(self.server.oauth_pool, "POST", url, **body)
        answer = parse_object(response.body)
        if response.status in (200, 201):
            return answer
        # The RFCs refuse with 400, and MAS with 403 too. A proxy's refusal has no code.
        code = id_at(answer, "error")[:40]
        if response.status in (400, 401, 403) and code and code not in _PASSING:
            raise Denied(code, response.status)
        if response.status == 403 and endpoint == "registration_endpoint":
            raise Denied("403", 403)  # An admin may close it at the proxy.
        raise Unreachable(f"{response.status} from its {endpoint}")
