"""The kinds of call. Each module's `line_for` gives None for a ring that is not of its kind."""

from bridge.calls.lines import legacy, matrix_rtc
from bridge.calls.protocol import Line, Ring


def line_for(ring: Ring) -> Line | None:
    return legacy.line_for(ring) or matrix_rtc.line_for(ring)
