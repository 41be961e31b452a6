"""A token bucket. It tells a flood from the burst that follows a stall."""

import time


class Allowance:
    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second, self._burst = per_second, burst
        self._left, self._counted_at = burst, time.monotonic()

    def covers(self, amount: float) -> bool:
        now = time.monotonic()
        earned = (now - self._counted_at) * self._per_second
        self._left, self._counted_at = min(self._burst, self._left + earned) - amount, now
        return self._left >= 0
