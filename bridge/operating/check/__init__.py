"""`dailiao check`: trying all that the bridge depends on, and changing none of it."""

from bridge.operating.check.findings import Finding, Verdict
from bridge.operating.check.rounds import check

__all__ = ["Finding", "Verdict", "check"]
