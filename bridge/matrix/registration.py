"""The appservice registration that lets the bridge sign owners in without their password."""

import hmac
import re

import yaml

from bridge.config import Config
from bridge.core.ids import UserId, matches, server_of


def registration(config: Config, token: str) -> str:
    """The YAML. It covers those who may enrol and nobody else, and receives no event."""
    server = server_of(config.matrix.user_id)
    patterns = config.access.owners
    if patterns is None or any(matches(each, UserId(f"@:{server}")) for each in patterns):
        users = [f"@.*:{re.escape(server)}"]
    else:
        local = [each for each in patterns if matches(f"*:{server}", UserId(each))]
        users = [f"(?i:{re.escape(each)})" for each in local]  # Enrolling ignores case too.
    return yaml.safe_dump(
        {
            "id": "dailiao",
            "url": None,
            "as_token": token,
            # Required, though a homeserver never calls an appservice that has no URL.
            "hs_token": hmac.digest(token.encode(), b"hs_token", "sha256").hex(),
            "sender_localpart": "dailiao-appservice",
            "rate_limited": False,
            "namespaces": {"users": [{"exclusive": False, "regex": f"^{each}$"} for each in users]},
        },
        sort_keys=False,
    )
