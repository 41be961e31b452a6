"""`/login`, `/refresh` and `/logout`, which MAS serves in Synapse's place."""

import secrets

from aiohttp import web
from yarl import URL

from tests.support.mas.state import API_SCOPES, Session, localpart

_PREFIX = "/_matrix/client/{version}"


def _error(status, errcode, text):
    return web.json_response({"errcode": errcode, "error": text}, status=status)


class Compat:
    def __init__(self, mas):
        self.mas = mas
        self._login_tokens = {}

    def routes(self):
        return [
            web.get(f"{_PREFIX}/login", self.flows),
            web.post(f"{_PREFIX}/login", self.login),
            web.get(f"{_PREFIX}/login/sso/redirect", self.sign_on),
            web.post(f"{_PREFIX}/refresh", self.refresh),
            web.post(f"{_PREFIX}/logout", self.logout),
        ]

    async def flows(self, _request):
        sso = {"type": "m.login.sso", "oauth_aware_preferred": True}
        flows = [{"type": "m.login.password"}, sso, {"type": "m.login.token"}]
        return web.json_response({"flows": flows})

    async def sign_on(self, request):
        """MAS first asks whoever is signed in to confirm."""
        token = secrets.token_hex(16)
        self._login_tokens[token] = self.mas.in_browser
        raise web.HTTPSeeOther(URL(request.query["redirectUrl"]).update_query(loginToken=token))

    async def login(self, request):
        mas, body = self.mas, await request.json()
        if body.get("type") == "m.login.token":
            if not (user := self._login_tokens.pop(body["token"], None)):
                return _error(403, "M_FORBIDDEN", "Invalid login token")
        elif body.get("type") == "m.login.password":
            name = body.get("user") or body["identifier"]["user"]
            user = name if name.startswith("@") else f"@{localpart(name)}:{mas.server_name}"
            if user not in mas.passwords or mas.passwords[user] != body["password"]:
                return _error(403, "M_FORBIDDEN", "Invalid username/password")
        else:
            return _error(400, "M_UNKNOWN", "Invalid login type")
        device = body.get("device_id") or secrets.token_hex(5)
        for earlier in mas.sessions(user):
            if earlier.device == device and not earlier.ended_by:
                earlier.ended_by = "new login"
        session = Session(user, device, " ".join(API_SCOPES))
        await mas.begin(session, body.get("initial_device_display_name"))
        expires = bool(body.get("refresh_token"))
        tokens = mas.issue(session, expires=expires, refreshable=expires)
        return web.json_response({"user_id": user, "device_id": device, **self._fields(tokens)})

    async def refresh(self, request):
        """Unlike at the token endpoint, a token is spent at once."""
        tokens = self.mas.by_refresh.get((await request.json()).get("refresh_token"))
        if not tokens or tokens.session.client or not tokens.can_refresh:
            return _error(401, "M_UNKNOWN_TOKEN", "Invalid refresh token")
        return web.json_response(self._fields(self.mas.rotate(tokens)))

    async def logout(self, request):
        """It does not take the token of an OAuth session."""
        if "Authorization" not in request.headers:
            return _error(401, "M_MISSING_TOKEN", "Missing access token")
        tokens = self.mas.by_access.get(request.headers["Authorization"].removeprefix("Bearer "))
        if not tokens or tokens.session.client or not tokens.is_active:
            return _error(401, "M_UNKNOWN_TOKEN", "Invalid access token")
        await self.mas.end(tokens.session, "logout")
        return web.json_response({})

    def _fields(self, tokens):
        fields = {"access_token": tokens.access}
        if tokens.refresh:
            milliseconds = self.mas.access_seconds * 1000
            fields |= {"refresh_token": tokens.refresh, "expires_in_ms": milliseconds}
        return fields
