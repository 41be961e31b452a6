"""What a `finish_reason` says of the text before it.

Each provider has words of its own. One that is unknown here counts as a failure, since the other
mistake would send half a reply.
"""

from bridge.companions.errors import Moderated, Unavailable
from bridge.companions.openai.failures import OutOfTokens
from bridge.core.wire import Json, text_at

_NOT_YET = {"", "null", "none"}
_WHOLE = {
    *("stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "endturn", "normal"),
    *("complete", "completed", "finished", "tool_calls", "tool_call", "tool_use", "function_call"),
}
_MODERATED = {
    *("content_filter", "content_filtered", "sensitive", "safety", "refusal", "recitation"),
    *("prohibited_content", "blocklist", "spii", "guardrail_intervened", "error_toxic"),
}
_TOO_LONG = {
    *("length", "model_length", "max_tokens", "max_output_tokens", "error_limit"),
    "model_context_window_exceeded",
}
_BROKEN_OFF = {"error", "network_error", "abort", "insufficient_system_resource", "timeout"}


def has_ended(choice: Json) -> bool:
    """Whether the choice says that its text is whole. Raises if it reports a failure."""
    reason = text_at(choice, "finish_reason").strip().lower()
    # A router such as OpenRouter may say `stop`, and keep its provider's own word beside that.
    reasons = {reason, text_at(choice, "native_finish_reason").lower()}
    if reasons & _MODERATED:
        raise Moderated("content_filter")
    if reasons & _TOO_LONG:
        raise OutOfTokens("the reply outgrew the model's limit")
    if reasons & _BROKEN_OFF or choice.get("error"):
        raise Unavailable("the server gave the reply up")
    if reason not in _WHOLE | _NOT_YET:
        raise Unavailable("the reply ended with an unknown finish_reason")
    return reason in _WHOLE
