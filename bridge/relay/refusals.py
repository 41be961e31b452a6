"""When to stop trying an event that the homeserver does not take."""

from bridge.matrix.errors import Denied, MatrixError, RateLimited
from bridge.store import Transaction
from bridge.store.queries.outbox import Outgoing

MOST_TRIES = 7
"""With the usual backoff, they take up to half a minute."""
FAILURES_BORNE = 10
"""About two minutes of an outage. A reply is then reported, and a notice lets others pass."""
_FINAL = (None, 400, 413, 415)
"""These refuse the event itself, whether a homeserver says so or a proxy. None is our own word."""


async def is_given_up(tx: Transaction, part: Outgoing, error: MatrixError) -> bool:
    """Most refusals pass, so they get a few tries. Text outlasts any outage.

    A file does not: a proxy may answer one that is too large with a 502, or by hanging up.
    """
    if isinstance(error, Denied) and error.status in _FINAL:
        return True
    if isinstance(error, RateLimited) or not (isinstance(error, Denied) or part.filename):
        return False
    await tx.outbox.record_failure(part)
    return part.failures + 1 >= MOST_TRIES
