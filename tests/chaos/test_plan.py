from collections import Counter

from tests.chaos.faults import SHARES
from tests.chaos.run import plan, some_faults


def test_a_seed_decides_the_whole_plan():
    faults = some_faults(20, SHARES)
    assert plan(1, 8, 200, faults) == plan(1, 8, 200, faults) != plan(2, 8, 200, faults)


def test_a_plan_holds_all_that_was_asked_for_and_ends_with_messages():
    steps = plan(1, 56, 10_000, some_faults(250, SHARES))
    messages = [step for step in steps if step not in SHARES]
    assert (len(messages), set(messages)) == (10_000, set(range(56)))
    assert Counter(step for step in steps if step in SHARES) == {
        kind: 2 * share for kind, share in SHARES.items()
    }
    assert steps[-400:] == messages[-400:]
