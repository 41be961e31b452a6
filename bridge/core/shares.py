"""How linked accounts are shared among replicas."""

from collections.abc import Sequence


def share_of(replica: str, replicas: Sequence[str], accounts: int) -> int:
    """The shares add up to the accounts and differ by one at most, so each replica can work out
    its own, and none need agree with another on anything but the order of `replicas`."""
    each, remainder = divmod(accounts, len(replicas))
    return each + (replicas.index(replica) < remainder)
