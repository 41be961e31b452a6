"""How a backend fails. The class says what the relay does next.

    CompanionError
    ├── Unavailable          try the same turn again later
    │   ├── RateLimited      … and hold all of this owner's turns meanwhile
    │   ├── Redirected       … the operator must mend the backend's address
    │   ├── Misconfigured    … the operator must mend the backend, or its settings
    │   ├── Forbidden        … the owner must mend their account with the provider
    │   └── AgentFailed      … the model ran, and gave no reply
    ├── Refused              stop this owner's turns until they act
    │   ├── BadToken
    │   ├── NotPersonalToken
    │   ├── MissingScopes
    │   ├── NotRepresentative
    │   └── QuotaSpent
    └── Rejected             give this one request up
        ├── Moderated
        ├── ReplyTooLong
        └── VisitorTokenRejected

A message is a short cause for the log, such as `503 unavailable`. It never holds a token, a
person's text or a server's free-form words.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bridge import http, metrics, troubles
from bridge.texts import Phrase


class CompanionError(Exception):
    may_be_billed = False
    """The model had begun to work, and asking again is paid for again. The relay counts these."""
    reason = ""
    """The server's own words, on one line, without secrets or people's text. They are for whoever
    can mend the fault."""

    def turned_into(self, other: "CompanionError") -> "CompanionError":
        """The other error, with this one's reason."""
        other.reason = self.reason
        return other

    @property
    def kind(self) -> str:
        """The nearest class of the tree above. A backend's own subclasses are unknown to alerts."""
        return next(each.__name__ for each in type(self).__mro__ if each.__module__ == __name__)


class Unavailable(CompanionError):
    pass


class RateLimited(Unavailable):
    def __init__(self, wait: float | None) -> None:
        super().__init__("429 rate_limited")
        self.wait = wait


class Redirected(Unavailable):
    def __init__(self, target: str) -> None:
        super().__init__(f"the backend redirects to {target}; put that address in base_url")
        self.target = target


class Misconfigured(Unavailable):
    """Its message says what is wrong and the mend, in our own words."""


class Forbidden(Unavailable):
    """The owner's key is good, but is not served. That can end with no word from the owner."""


class AgentFailed(Unavailable):
    may_be_billed = True


class Refused(CompanionError):
    pass


class BadToken(Refused):
    pass


class NotPersonalToken(Refused):
    """A project's secret key or an admin key."""


class MissingScopes(Refused):
    def __init__(self, scopes: Sequence[str]) -> None:
        super().__init__(f"missing scopes: {', '.join(scopes)}")
        self.scopes = tuple(scopes)


class NotRepresentative(Refused):
    """The backend would take the visitor for the owner."""


class QuotaSpent(Refused):
    pass


class Rejected(CompanionError):
    pass


class Moderated(Rejected):
    """The backend's moderation refused the visitor's text."""


class ReplyTooLong(Rejected):
    may_be_billed = True


class VisitorTokenRejected(Rejected):
    """Pairing failed for a fault of the visitor's token, not the owner's."""


@contextmanager
def network_errors(config_key: str = "base_url") -> Iterator[None]:
    """Turns the errors of `bridge.http` into those above. The key is where the address is set."""
    try:
        yield
    except http.AddressRefused as refusal:
        raise Misconfigured(f"{config_key} {refusal}") from None
    except http.TooLarge:
        raise Unavailable("the response is too large") from None
    except http.NETWORK_ERRORS as error:
        raise Unavailable(type(error).__name__) from None


def report_if_operators(service: str, error: CompanionError) -> None:
    """The service is a backend's name, or a section of the config such as `speech`."""
    if isinstance(error, Misconfigured | Redirected):
        metrics.MISCONFIGURED.labels(service).inc()
        phrase = Phrase("admin.misconfigured", service=service, cause=str(error))
        troubles.note(f"misconfigured:{service}", phrase)


@contextmanager
def reporting(service: str) -> Iterator[None]:
    try:
        yield
    except CompanionError as error:
        report_if_operators(service, error)
        raise
