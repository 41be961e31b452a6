"""The one filter between a model's raw output and a visitor.

raw text ─► less its reasoning ─► less echoes of our notes ─► less its tool calls ─► the answer
                                                                       └───────────► the calls
"""

from bridge.companions.output.filtered import OutputFilter
from bridge.companions.output.parsing import parse_output

__all__ = ["OutputFilter", "parse_output"]
