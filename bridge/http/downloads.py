"""Fetching a file from an address that the operator did not give."""

import asyncio
from base64 import b64encode
from collections.abc import Collection, Mapping

from yarl import URL

from bridge.http.clients import NETWORK_ERRORS, Response, TooLarge, fetch, session
from bridge.http.routes import AddressRefused

_MOST_REDIRECTS = 5


class DownloadFailed(Exception):
    """The link could not, or may not, be fetched. The message never quotes it."""


class LinkRefused(DownloadFailed):
    """It leads, or redirects, to where the bridge may not go."""


class FileTooLarge(DownloadFailed):
    pass


class BadStatus(DownloadFailed):
    def __init__(self, status: int) -> None:
        super().__init__(f"status {status}")
        self.status = status


async def download(
    link: str,
    *,
    seconds: float,
    limit: int,
    base_url: str = "",
    private_hosts: Collection[str] = (),
    may_hold_login: bool = False,
    headers: Mapping[str, str] | None = None,
) -> Response:
    """Fetch a link, with none of our credentials.

    The link and each of its redirects must be public and https. Spared are the operator's
    `private_hosts`, each a `host:port`, and the server at `base_url`, if it gave the link.
    A user name and password in the link go to its own origin alone.
    """
    try:
        async with asyncio.timeout(seconds):
            base = URL(base_url)
            url = first = base.join(_as_spelled(link))
            login = _login_in(url) if may_hold_login else {}
            url = url.with_user(None) if login else url
            listed = {_origin(URL(f"//{each}"))[1:] for each in private_hosts}
            is_at_base = bool(base_url)
            for _ in range(1 + _MOST_REDIRECTS):
                # Another server must not redirect us back to the backend, nor steer the login.
                is_at_base = is_at_base and _origin(url) == _origin(base)
                login = login if _origin(url) == _origin(first) else {}
                is_listed = is_at_base or _origin(url)[1:] in listed
                if url.raw_user is not None or url.raw_password is not None:
                    raise LinkRefused("the link holds a login")
                if not is_listed and url.scheme != "https":
                    raise LinkRefused("neither listed nor https")
                sent = {**(headers or {}), **login}
                async with session(public_only=not is_listed) as pool:
                    response = await fetch(
                        pool, "GET", url, seconds=seconds, limit=limit, headers=sent
                    )
                if response.status == 200:
                    return response
                if not (300 <= response.status < 400 and "Location" in response.headers):
                    raise BadStatus(response.status)
                url = url.join(_as_spelled(response.headers["Location"]))
    except AddressRefused as refusal:
        raise LinkRefused(f"the link {refusal}") from None
    except TooLarge:
        raise FileTooLarge(TooLarge.__name__) from None
    except (*NETWORK_ERRORS, ValueError) as error:
        raise DownloadFailed(type(error).__name__) from None
    raise DownloadFailed("too many redirects")


def _as_spelled(link: str) -> URL:
    """A signed link works only as it was spelled, so it is escaped only if it must be."""
    return URL(link, encoded=link.isascii() and link.isprintable() and " " not in link)


def _login_in(url: URL) -> dict[str, str]:
    if url.user is None and url.password is None:
        return {}
    both = f"{url.user or ''}:{url.password or ''}"
    return {"Authorization": f"Basic {b64encode(both.encode()).decode()}"}


def _origin(url: URL) -> tuple[str, str, int | None]:
    return url.scheme, (url.raw_host or "").lower(), url.port
