"""The registry is the process's, so a test looks at changes alone."""

from bridge.metrics import REGISTRY


def since_now(name, **labels):
    def read():
        return REGISTRY.get_sample_value(f"dailiao_{name}", labels) or 0

    before = read()
    return lambda: read() - before
