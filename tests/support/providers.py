"""Hosted providers' refusals and rules, imitated from their documents and their users' reports.

A rule is an `OpenAiSimulator.quirk`: it sees each request, and refuses it or lets it pass.
"""

import json

from aiohttp import web

from tests.support.openai import Answer, Failure


def answering(status, body):
    return lambda _: web.json_response(body, status=status)


def refusing(status, message, code=None, when=lambda _: True):
    return lambda request: Failure(status, message, code) if when(request) else None


def google(status, message):
    return answering(status, [{"error": {"code": status, "message": message}}])


def routed(status, message):
    """OpenRouter passes its provider's answer on as a string."""
    raw = json.dumps({"error": {"message": message}})
    return answering(status, {"error": {"message": "Provider failed", "metadata": {"raw": raw}}})


def in_the_stream(body, *before):
    return Answer([*before, f"data: {json.dumps(body)}\n\n".encode()])


def said_by_the_model(request):
    return [message for message in request.messages if message["role"] == "assistant"]


def calling(request):
    return [message for message in request.messages if message.get("tool_calls")]


def has_system_role(request):
    return request.messages[0]["role"] == "system"


def call_with(*additions, **in_the_call):
    function = {"name": "notify_owner", "arguments": '{"note": "Bob called"}'}
    call = {"index": 0, "id": "call_0", "type": "function", "function": function, **in_the_call}
    return Answer([*additions, {"tool_calls": [call]}], finish="tool_calls")


def _lacks_signature(request):
    return any("extra_content" not in each["tool_calls"][0] for each in calling(request))


def _has_strange_roles(request):
    roles = [message["role"] for message in request.messages]
    return roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]


RULES = {
    "gemma: no system role": refusing(
        400, "Developer instruction is not enabled for this model", when=has_system_role
    ),
    "vllm: no system role": refusing(400, "System role not supported", when=has_system_role),
    "llama.cpp: no system role": refusing(
        500, "Only user, assistant and tool roles are supported, got system", when=has_system_role
    ),
    "lm studio: strict turns": refusing(
        400, "Jinja template: Conversation roles must alternate", when=_has_strange_roles
    ),
    "openai: no streaming": refusing(
        400,
        "Your organization must be verified to stream this model.",
        when=lambda request: request.body["stream"],
    ),
    "openai: the newer cap": refusing(
        400,
        "'max_tokens' is not supported here. Use 'max_completion_tokens' instead.",
        when=lambda request: "max_tokens" in request.body,
    ),
    "openai: tools without reasoning": refusing(
        400,
        "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'.",
        when=lambda request: request.tools and request.body.get("reasoning_effort") != "none",
    ),
    "deepseek: reasoning in every message": refusing(
        400,
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        when=lambda request: any(
            "reasoning_content" not in each for each in said_by_the_model(request)
        ),
    ),
    "moonshot: reasoning in every call": refusing(
        400,
        "reasoning_content is missing in assistant tool call message",
        when=lambda request: any(not each.get("reasoning_content") for each in calling(request)),
    ),
    "gemini: a signature in every call": refusing(
        400, "Function call is missing a thought_signature.", when=_lacks_signature
    ),
    "databricks: no empty text": refusing(
        400,
        "messages: text content blocks must be non-empty",
        when=lambda request: any(each.get("content") == "" for each in request.messages),
    ),
    "minimax: no system role": refusing(
        400, "chat content has invalid message role: system (2013)", when=has_system_role
    ),
    "groq: no streamed calls": refusing(
        400,
        "Tool and function calls do not currently support streaming",
        when=lambda request: request.tools and request.body["stream"],
    ),
    "groq: not its own reasoning": refusing(
        400,
        "'messages.2' : property 'reasoning_content' is unsupported",
        when=lambda request: any("reasoning_content" in each for each in request.messages),
    ),
}

BAD_KEY = {
    "gemini": google(400, "API key not valid. Please pass a valid API key."),
    "azure": refusing(401, "Access denied due to invalid subscription key."),
    "under a 200": answering(200, {"code": 401, "msg": "The token has expired."}),
}
NO_CREDIT = {
    "openai": refusing(429, "You exceeded your current quota.", "insufficient_quota"),
    "anthropic": refusing(400, "Your credit balance is too low to access the API."),
    "deepseek": refusing(402, "Insufficient Balance"),
    "dashscope": refusing(400, "Make sure your account is in good standing.", "Arrearage"),
    "zhipu": refusing(429, "余额不足或无可用资源包,请充值。", "1113"),
    "moonshot, routed": routed(429, "Your account is suspended due to insufficient balance"),
    "xai": refusing(429, "Your team has used all available credits or reached its spending limit."),
    "anthropic, capped": refusing(400, "You have reached your specified API usage limits."),
    "new-api": refusing(403, "用户额度不足"),
    "openrouter": refusing(402, "You requested up to 32000 tokens, but can only afford 391."),
    "minimax": lambda _: in_the_stream(
        {"choices": None, "base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}
    ),
    "gemini": google(429, "Quota exceeded for free_tier_requests, limit: 0, model: pro"),
}
REGION = {
    "openai": refusing(403, "Not in your country.", "unsupported_country_region_territory"),
    "gemini": google(400, "User location is not supported for the API use."),
}
NOT_ALLOWED = {
    "unknown": refusing(400, "Sign the new terms."),
    "openai": refusing(403, "Your project lacks access."),
    "openrouter": refusing(404, "No endpoints available matching your data policy."),
}
NO_MODEL = {
    "ollama": refusing(500, "model requires more system memory (5 GiB) than is available"),
    "mistral": refusing(400, "Invalid model: simulated"),
}
TOO_LONG = {
    "dashscope": Failure(400, "InvalidParameter: Range of input length should be [1, 6000]"),
    "groq": Failure(413, "Request too large on tokens per minute. See /settings/billing"),
    "openai": Failure(429, "Request too large on tokens per min (TPM).", "rate_limit_exceeded"),
}
FILTERED = {
    "azure": Failure(400, "The prompt triggered our content management policy.", "content_filter"),
    "deepseek": Failure(400, "Content Exists Risk"),
    "dashscope": Failure(400, "The input was not accepted.", "data_inspection_failed"),
    "minimax": Failure(500, "input new_sensitive (1026)"),
    "gemini": Answer(finish="content_filter: PROHIBITED_CONTENT"),
    "gemini, a picture": Answer(finish="IMAGE_SAFETY"),
}
STOPPED_IN_THE_STREAM = {
    "openai": in_the_stream(
        {"error": {"message": "Your prompt was flagged.", "type": "invalid_request_error"}}
    ),
    "a named 403": in_the_stream({"error": {"message": "Blocked.", "code": 403}}),
    "a named 500": in_the_stream({"error": {"message": "Failed to parse input", "code": 500}}),
}
BOTCHED_CALL = {
    "gemini": Answer(finish="MALFORMED_FUNCTION_CALL"),
    "groq": in_the_stream({"error": {"code": "tool_use_failed", "status_code": 400}}, "I will"),
}
