"""What the operator is told of a backend's redirect, which is never followed."""

import httpx

from bridge.core.tokens import scrub


def redirect_target(response: httpx.Response) -> str:
    """Only the origin: the rest of a redirect's address may hold anything."""
    try:
        url = response.url.join(response.headers.get("Location", ""))
    except (httpx.InvalidURL, ValueError):
        return "a malformed address"
    return scrub(f"{url.scheme}://{url.netloc.decode()}")
