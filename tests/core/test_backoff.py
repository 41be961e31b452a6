import math
from datetime import UTC, datetime

import pytest

from bridge.core.backoff import backoff, requested_wait

NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(("failures", "ceiling"), [(1, 0.5), (2, 1), (6, 16), (7, 30), (10**6, 30)])
def test_the_wait_doubles_up_to_a_cap_and_is_jittered(failures, ceiling):
    waits = {backoff(failures) for _ in range(100)}
    assert ceiling / 2 <= min(waits) < max(waits) <= ceiling


@pytest.mark.parametrize(
    ("seconds", "header", "wait"),
    [
        (2.5, "9", 2.5),
        (0, "9", 0),
        (None, "9", 9),
        (None, "Thu, 01 Jan 2026 00:01:00 GMT", 60),
        (None, "Thu Jan  1 00:01:00 2026", 60),
        (10**400, None, 3600),
        *((unusable, "9", 9) for unusable in (-1, math.inf, math.nan, True, "2")),
        *((None, unusable, None) for unusable in (None, "", "soon", "-1", "inf", "nan")),
        (None, "Wed, 31 Dec 2025 00:00:00 GMT", None),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_requested_wait_comes_from_the_body_or_else_the_header(seconds, header, wait):
    assert requested_wait(seconds, header, NOW) == wait
