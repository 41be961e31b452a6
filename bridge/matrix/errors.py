"""How a request to the homeserver fails.

MatrixError
├── Unreachable   the network, a 5xx or a 429: try again
│   └── BadAddress   … once the operator has mended the homeserver's address
├── SignedOut     the access token is no longer good
└── Denied        any other refusal: trying again will not help
"""


class MatrixError(Exception):
    pass


class Unreachable(MatrixError):
    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


class BadAddress(Unreachable):
    """The address is refused, or has moved. The message has the cause and the mend."""


class SignedOut(MatrixError):
    def __init__(self, *, keeps_device: bool) -> None:
        super().__init__("401 M_UNKNOWN_TOKEN")
        self.keeps_device = keeps_device


class Denied(MatrixError):
    pass
