"""Which homeserver is a person's, and where requests to it may go.

| Its name is       | Its address         | Requests may go to                            |
|-------------------|---------------------|-----------------------------------------------|
| the bot's server  | `matrix.homeserver` | anywhere; for OAuth, as in the next row       |
| in `link.servers` | the one given there | that host, a listed address, or a public one  |
| any other         | its `.well-known`   | public addresses, over https                  |

The name decides, and never the address: anyone's `.well-known` can give one that is listed.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import aiohttp
from yarl import URL

from bridge import http
from bridge.config import Config
from bridge.config.values import is_safe_for_passwords, web_address
from bridge.core.devices import Device
from bridge.core.ids import UserId, server_of
from bridge.core.wire import parse_object, text_at
from bridge.matrix.client import Server, fetch_small
from bridge.matrix.errors import BadAddress, Unreachable
from bridge.matrix.login import Login

_LONGEST_ADDRESS = 255


@dataclass(frozen=True, slots=True)
class Homeservers:
    own: Login
    """At the bot's homeserver. No other is given the appservice token."""
    listed: dict[str, Login]
    """By name, those whose address the operator has given."""
    _public: aiohttp.ClientSession

    async def find(self, person: UserId) -> Login:
        """Raises `Unreachable`, or `BadAddress` if their homeserver may not be reached."""
        name = server_of(person)
        return self.listed.get(name.lower()) or self._other(name, await self._discover(name))

    def of(self, device: Device) -> Login:
        """Neither a later `.well-known` nor a move of the bot draws its tokens elsewhere."""
        name = server_of(device.user)
        address = device.homeserver or f"https://{name}"
        return self.listed.get(name.lower()) or self._other(name, address)

    def _other(self, name: str, address: str) -> Login:
        return Login(Server(name, address, address, self._public, self._public))

    async def _discover(self, name: str) -> str:
        try:
            url = URL(f"https://{name}/.well-known/matrix/client").with_port(None)
        except ValueError:
            raise BadAddress("its name is malformed") from None
        response = await fetch_small(self._public, "GET", url, follow_redirects=True)
        if response.status == 429 or response.status >= 500:
            raise Unreachable(f"{response.status} for its .well-known")
        found = parse_object(response.body) if response.status == 200 else {}
        # As in Element, a server that names no address is tried under its own name.
        address = text_at(found, "m.homeserver", "base_url") or f"https://{name}"
        try:
            if len(address) <= _LONGEST_ADDRESS and URL(web_address(address)).scheme == "https":
                return str(URL(address)).rstrip("/")
        except ValueError:
            pass
        raise BadAddress("its .well-known gives no plain https address")


@asynccontextmanager
async def open_homeservers(config: Config) -> AsyncIterator[Homeservers]:
    matrix, servers = config.matrix, config.link.servers
    origins = {URL(each.url).origin() for each in servers}

    def is_listed(homeserver: str, url: URL) -> bool:
        return url.host == URL(homeserver).host or url.origin() in origins

    async with AsyncExitStack() as stack:

        async def pool_for(homeserver: str) -> aiohttp.ClientSession:
            pool = http.session(public_only=True, is_listed=partial(is_listed, homeserver))
            return await stack.enter_async_context(pool)

        listed = {}
        for each in servers:
            pool = await pool_for(each.url)
            sign_on_url = each.url if is_safe_for_passwords(each.url) else None
            listed[each.name.lower()] = Login(Server(each.name, each.url, sign_on_url, pool, pool))
        name, anywhere = server_of(matrix.user_id), await stack.enter_async_context(http.session())
        oauth_pool = await pool_for(matrix.homeserver)
        own = Server(name, matrix.homeserver, matrix.sign_on_url, anywhere, oauth_pool, is_own=True)
        listed[name.lower()] = Login(own, matrix.appservice_token)
        public = await stack.enter_async_context(http.session(public_only=True))
        yield Homeservers(listed[name.lower()], listed, public)
