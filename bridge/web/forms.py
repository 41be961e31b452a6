"""What a browser sends to the link page."""

import hashlib
import secrets
from dataclasses import dataclass, field
from enum import StrEnum

from aiohttp import web

NONCE = "nonce"
"""A hidden field, which is random for each form that is shown, and is stored nowhere."""


class Field(StrEnum):
    PASSWORD = "password"
    RECOVERY_KEY = "recovery_key"
    LOGIN_TOKEN = "loginToken"


@dataclass(frozen=True, slots=True)
class Submission:
    kind: Field | None
    """None if the form was too long to read."""
    secret: str = field(default="", repr=False)
    nonce: str = field(default="", repr=False)

    @property
    def fingerprint(self) -> str:
        """Equal for two taps on one form. Without the nonce, it tells nothing of a password."""
        text = f"{self.nonce}\0{self.secret}"
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def new_nonce() -> str:
    return secrets.token_urlsafe(16)


async def read_submission(request: web.Request) -> Submission | None:
    if request.method == "GET":  # Single sign-on comes back this way. Its token is random itself.
        token = request.query.get(Field.LOGIN_TOKEN.value)
        return Submission(Field.LOGIN_TOKEN, token) if token else None
    if request.content_type != "application/x-www-form-urlencoded":
        return None
    try:
        form = {name: str(value) for name, value in (await request.post()).items()}
    except web.HTTPRequestEntityTooLarge:
        return Submission(None)
    except (ValueError, LookupError):  # Bad bytes, or an unknown charset.
        return None
    for kind in (Field.PASSWORD, Field.RECOVERY_KEY):
        if secret := form.get(kind):
            return Submission(kind, secret, form.get(NONCE) or new_nonce())
    return None
