"""The stand-in's OAuth 2.0 endpoints, with MAS's paths, statuses and error codes."""

import json
import math
import re
import secrets
import time
from hashlib import sha256
from urllib.parse import urlsplit

from aiohttp import web

from tests.support.mas.state import Grant, Session, localpart

DEVICE_CODE = "urn:ietf:params:oauth:grant-type:device_code"
_DEVICE_SCOPE = re.compile(r"urn:matrix:(?:org\.matrix\.msc2967\.)?client:device:(\S+)")
_SECURE_URL = re.compile(
    r"https://(?!(localhost|127\.0\.0\.1|0\.0\.0\.0)([:/?]|$))"
    r"[a-z0-9][a-z0-9.-]*(:\d+)?(/[\w/.~-]*)?(\?[-\w()@:%+.~#?&/=]*)?",
    re.ASCII,
)


def _error(status, code, **more):
    return web.json_response({"error": code, **more}, status=status)


def _violation(client):
    """MAS's default policy, but for the list of public suffixes and the form of redirect URIs."""
    grants = client["grant_types"]
    if "authorization_code" in grants and not client.get("redirect_uris"):
        return "missing redirect_uris"
    if "code" in client.get("response_types", ()) and "authorization_code" not in grants:
        return "incoherent grant_types and response_types"
    if "client_uri" not in client:
        return "missing client_uri"
    home = urlsplit(client["client_uri"]).hostname
    for name in filter(client.get, ["client_uri", "tos_uri", "policy_uri", "logo_uri"]):
        if not _SECURE_URL.fullmatch(client[name]):
            return f"invalid {name}"
        if not f".{urlsplit(client[name]).hostname}".endswith(f".{home}"):
            return f"{name} not on the same host as the client_uri"
    return None


class OAuth:
    def __init__(self, mas):
        self.mas = mas

    def routes(self):
        return [
            web.get("/.well-known/openid-configuration", self.discovery),
            web.post("/oauth2/registration", self.register),
            web.post("/oauth2/device", self._for_a_client(self.authorize)),
            web.post("/oauth2/token", self._for_a_client(self.token)),
            web.post("/oauth2/revoke", self._for_a_client(self.revoke)),
            web.post("/oauth2/introspect", self.introspect),
        ]

    async def discovery(self, _request):
        """Synapse serves this as `auth_metadata`."""
        url = self.mas.url
        return web.json_response(
            {
                "issuer": f"{url}/",
                "authorization_endpoint": f"{url}/authorize",
                "token_endpoint": f"{url}/oauth2/token",
                "registration_endpoint": f"{url}/oauth2/registration",
                "revocation_endpoint": f"{url}/oauth2/revoke",
                "introspection_endpoint": f"{url}/oauth2/introspect",
                "device_authorization_endpoint": f"{url}/oauth2/device",
                "account_management_uri": f"{url}/account/",
                "grant_types_supported": ["authorization_code", "refresh_token", DEVICE_CODE],
                "response_types_supported": ["code"],
                "response_modes_supported": ["query", "fragment"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["client_secret_basic", "none"],
            }
        )

    async def register(self, request):
        if request.content_type != "application/json":
            return _error(400, "invalid_request")
        defaults = {
            "grant_types": ["authorization_code"],
            "token_endpoint_auth_method": "client_secret_basic",
        }
        client = defaults | await request.json()
        if violation := _violation(client):
            code = "invalid_redirect_uri" if "redirect" in violation else "invalid_client_metadata"
            return _error(400, code, error_description=violation)
        # The same metadata gets the same id.
        client_id = sha256(json.dumps(client, sort_keys=True).encode()).hexdigest()[:26].upper()
        self.mas.clients[client_id] = client
        return web.json_response({"client_id": client_id, **client}, status=201)

    def _for_a_client(self, handler):
        """Only public clients are served."""

        async def handle(request):
            if request.content_type != "application/x-www-form-urlencoded":
                return _error(400, "invalid_request")
            form = await request.post()
            client = self.mas.clients.get(form.get("client_id"))
            if not client or client["token_endpoint_auth_method"] != "none":
                return _error(401, "invalid_client")
            return await handler(form, client)

        return handle

    async def authorize(self, form, client):
        if DEVICE_CODE not in client["grant_types"]:
            return _error(401, "unauthorized_client")
        mas, scope = self.mas, form.get("scope", "")
        device_code, user_code = secrets.token_hex(16), secrets.token_hex(3).upper()
        device = next(iter(_DEVICE_SCOPE.findall(scope)), None)
        expires_at = time.time() + mas.code_seconds
        mas.grants[device_code] = Grant(form["client_id"], scope, device, user_code, expires_at)
        return web.json_response(
            {
                "device_code": device_code,
                "user_code": user_code,
                "verification_uri": f"{mas.url}/link",
                "expires_in": mas.code_seconds,
                "interval": mas.interval,
            }
        )

    async def token(self, form, client):
        kind = form.get("grant_type")
        if kind not in (DEVICE_CODE, "refresh_token"):
            return _error(400, "unsupported_grant_type")
        if kind not in client["grant_types"]:
            return _error(401, "unauthorized_client")
        return await self._exchange(form, client) if kind == DEVICE_CODE else self._refresh(form)

    async def _exchange(self, form, client):
        grant = self.mas.grants.get(form.get("device_code"))
        if not grant or grant.client != form["client_id"]:
            return _error(400, "invalid_grant")
        grant.polled_at.append(time.monotonic())
        if refusal := _refusal(grant):
            return _error(*refusal)
        grant.state = "exchanged"
        session = Session(grant.user, grant.device, grant.scope, grant.client)
        await self.mas.begin(session, client.get("client_name"))
        refreshable = "refresh_token" in client["grant_types"]
        return self._granted(self.mas.issue(session, expires=True, refreshable=refreshable))

    def _refresh(self, form):
        tokens = self.mas.by_refresh.get(form.get("refresh_token"))
        if not tokens or tokens.session.client != form["client_id"]:
            return _error(400, "invalid_grant")
        if not tokens.can_refresh:
            # A spent token works again while nothing that it was exchanged for has been used:
            # the answer may have been lost.
            lost = tokens.successor
            if not lost or not lost.can_refresh or lost.is_used:
                return _error(400, "invalid_grant")
            lost.is_revoked = True
        return self._granted(self.mas.rotate(tokens))

    def _granted(self, tokens):
        answer = {
            "access_token": tokens.access,
            "token_type": "Bearer",
            "expires_in": self.mas.access_seconds,
            "scope": tokens.session.scope,
        }
        return web.json_response(
            answer | ({"refresh_token": tokens.refresh} if tokens.refresh else {})
        )

    async def revoke(self, form, _client):
        """An expired or spent token, or one under the wrong hint, gets 200 and revokes nothing."""
        token, hint = form.get("token"), form.get("token_type_hint")
        if not token:
            return _error(400, "invalid_request")
        if hint not in (None, "access_token", "refresh_token"):
            return _error(400, "unsupported_token_type")
        if tokens := self.mas.by_access.get(token):
            counts = tokens.is_active and hint != "refresh_token"
        else:
            tokens = self.mas.by_refresh.get(token)
            counts = tokens and tokens.can_refresh and hint != "access_token"
        if counts and tokens.session.client:
            if tokens.session.client != form["client_id"]:
                return _error(401, "unauthorized_client")
            await self.mas.end(tokens.session, "revocation")
        return web.Response()

    async def introspect(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.mas.secret}":
            return _error(401, "invalid_client")
        token, _, _generation = (await request.post())["token"].partition("~")
        tokens = self.mas.by_access.get(token)
        if not tokens or not tokens.is_active:
            return web.json_response({"active": False})
        tokens.is_used, session = True, tokens.session
        answer = {"active": True, "scope": session.scope, "username": localpart(session.user)}
        if not session.client:
            answer["device_id"] = session.device
        if tokens.expires_at < math.inf:
            answer["expires_in"] = int(tokens.expires_at - time.time())
        return web.json_response(answer)


def _refusal(grant):
    """MAS answers 403 where RFC 8628 has 400."""
    if grant.expires_at < time.time():
        return 403, "expired_token"
    if grant.slow_downs:
        grant.slow_downs -= 1
        return 400, "slow_down"
    return {
        "pending": (403, "authorization_pending"),
        "denied": (403, "access_denied"),
        "exchanged": (400, "invalid_grant"),
    }.get(grant.state)
