import pytest

from bridge.relay.accounts.leases import share_of


@pytest.mark.parametrize("accounts", [0, 1, 2, 7, 200])
@pytest.mark.parametrize("replicas", ["a", "ab", "abc", "abcdefgh"])
def test_shares_add_up_and_are_even(replicas, accounts):
    shares = [share_of(each, replicas, accounts) for each in replicas]
    assert sum(shares) == accounts
    assert max(shares) - min(shares) <= 1
