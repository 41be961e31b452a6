"""The one filter between a model's raw output and a visitor.

raw text ─► less its reasoning ─► less its tool calls ─► the answer, for the visitor
                                           └───────────► the calls, for the host
"""

from bridge.companions.output.filtered import OutputFilter
from bridge.companions.output.parsing import parse_output

__all__ = ["OutputFilter", "parse_output"]
