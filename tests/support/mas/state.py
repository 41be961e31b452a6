"""What the stand-in remembers, and the cues that a test can give it."""

import asyncio
import math
import secrets
import time
from dataclasses import dataclass, field

import httpx

API_SCOPES = ("urn:matrix:client:api:*", "urn:matrix:org.matrix.msc2967.client:api:*")


@dataclass(eq=False)
class Session:
    user: str
    device: str | None
    scope: str
    # None for a session of the compatibility `/login`.
    client: str | None = None
    refreshes: int = 0
    # "revocation", "logout", "account page" or "new login".
    ended_by: str | None = None


@dataclass(eq=False)
class Tokens:
    """An access token, and the refresh token that was issued with it."""

    session: Session
    access: str
    refresh: str | None
    expires_at: float
    is_used: bool = False
    is_revoked: bool = False
    successor: "Tokens | None" = None

    @property
    def is_active(self):
        is_over = self.is_revoked or self.successor or self.session.ended_by
        return not is_over and time.time() < self.expires_at

    @property
    def can_refresh(self):
        return not (self.is_revoked or self.successor or self.session.ended_by)


@dataclass
class Grant:
    client: str
    scope: str
    device: str | None
    user_code: str
    expires_at: float
    # "pending", "approved", "denied" or "exchanged".
    state: str = "pending"
    user: str | None = None
    slow_downs: int = 0
    polled_at: list[float] = field(default_factory=list)


@dataclass
class Fault:
    fragment: str
    status: int
    times: float
    after_effect: bool


class Mas:
    def __init__(self, url, server_name):
        self.url = url
        self.server_name = server_name
        self.secret = secrets.token_hex()
        self.synapse_url = None
        self.passwords = {}
        self.clients = {}
        self.grants = {}
        self.by_access = {}
        self.by_refresh = {}
        # Raised whenever Synapse must ask about tokens again. See `Front`.
        self.generation = 0
        self._sessions = []
        self.reset()

    def reset(self):
        self.access_seconds = 300
        self.code_seconds = 1200
        self.interval = 1  # MAS says 5.
        self.in_browser = None
        self.faults = []
        self.requests = []
        self.grants.clear()

    def codes(self):
        return [each.user_code for each in list(self.grants.values()) if each.state == "pending"]

    def grant(self, code):
        (grant,) = [each for each in list(self.grants.values()) if each.user_code == code]
        return grant

    def approve(self, code, user):
        grant = self.grant(code)
        # MAS applies its policy on the consent page, not when it issues the code.
        others = [scope for scope in grant.scope.split() if scope not in ("openid", *API_SCOPES)]
        assert len(others) <= 1, "MAS allows one device, and no unknown scope"
        assert not others or len(grant.device or "") >= 10, "MAS wants 10 characters of device id"
        grant.user, grant.state = user, "approved"

    def deny(self, code):
        self.grant(code).state = "denied"

    def expire_code(self, code):
        self.grant(code).expires_at = 0

    def slow_down(self, code, times=1):
        """RFC 8628 has this answer, though MAS never gives it."""
        self.grant(code).slow_downs = times

    def expire_access_tokens(self, user):
        """A request that Synapse has already admitted, such as a waiting `/sync`, goes on."""
        for tokens in list(self.by_access.values()):
            if tokens.session.user == user and tokens.expires_at < math.inf:
                tokens.expires_at = 0
        self.generation += 1

    def fail(self, fragment, status=503, *, times=math.inf, after_effect=False):
        """Answer so to paths that have the fragment, before or after the stand-in acts."""
        self.faults.append(Fault(fragment, status, times, after_effect))

    def heal(self):
        self.faults = []

    def sessions(self, user):
        return [session for session in self._sessions if session.user == user]

    async def sign_out(self, session):
        await self.end(session, "account page")

    async def begin(self, session, device_name):
        self._sessions.append(session)
        if session.device:
            details = {"device_id": session.device, "display_name": device_name}
            await asyncio.to_thread(self.tell_synapse, "upsert_device", session.user, **details)
        return session

    async def end(self, session, how):
        """MAS then has Synapse delete each of the user's devices that has no session.

        So a device that an appservice has made goes too. MAS does it in a job, a moment later.
        """
        session.ended_by = how
        devices = [s.device for s in self.sessions(session.user) if s.device and not s.ended_by]
        await asyncio.to_thread(self.tell_synapse, "sync_devices", session.user, devices=devices)

    def issue(self, session, *, expires, refreshable):
        access, refresh = ("mat", "mar") if session.client else ("mct", "mcr")
        tokens = Tokens(
            session,
            f"{access}_{secrets.token_hex(18)}",
            f"{refresh}_{secrets.token_hex(18)}" if refreshable else None,
            time.time() + self.access_seconds if expires else math.inf,
        )
        self.by_access[tokens.access] = tokens
        if refreshable:
            self.by_refresh[tokens.refresh] = tokens
        return tokens

    def rotate(self, tokens):
        tokens.session.refreshes += 1
        tokens.successor = self.issue(tokens.session, expires=True, refreshable=True)
        return tokens.successor

    def tell_synapse(self, action, user, **details):
        httpx.post(
            f"{self.synapse_url}/_synapse/mas/{action}",
            json={"localpart": localpart(user), **details},
            headers={"Authorization": f"Bearer {self.secret}"},
            timeout=60,
            trust_env=False,
            verify=False,  # It is plain HTTP, and loading the certificates is slow.
        ).raise_for_status()


def localpart(user):
    return user.removeprefix("@").partition(":")[0]
