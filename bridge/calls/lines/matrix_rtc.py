from bridge.calls.protocol import Line, Ring


def line_for(ring: Ring) -> Line | None:
    return None
