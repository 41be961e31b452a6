"""How a request to the homeserver fails.

MatrixError
├── Unreachable   the network, a 5xx or a locked account: try again
│   ├── RateLimited  … after its wait
│   ├── TooLarge     … asking for less
│   └── BadAddress   … once the homeserver's address is mended
├── SignedOut     the access token is no longer good
└── Denied        any other refusal: trying again at once will not help
"""

from bridge.core.wire import Json, text_at


class MatrixError(Exception):
    pass


class Unreachable(MatrixError):
    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


class RateLimited(Unreachable):
    """A 429. The request had no effect."""


class TooLarge(Unreachable):
    """The response has passed its limit."""


class BadAddress(Unreachable):
    """The address is refused, or has moved. The message has the cause and the mend."""


class SignedOut(MatrixError):
    def __init__(self, *, keeps_device: bool) -> None:
        super().__init__("401 M_UNKNOWN_TOKEN")
        self.keeps_device = keeps_device


class Denied(MatrixError):
    """`status` is None if the refusal is our own. `body` may quote people, so never log it."""

    def __init__(self, cause: str, status: int | None = None, body: Json | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.body = body or {}

    @property
    def code(self) -> str:
        return text_at(self.body, "errcode")
