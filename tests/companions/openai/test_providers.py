"""What providers add, demand and refuse. tests/support/providers.py imitates them."""

from dataclasses import replace

import pytest
from aiohttp import web

from bridge.companions import errors
from bridge.core.context import Exchange
from bridge.core.turns import ToolCall, ToolResult, ToolUse
from tests.companions.openai.rig import BOB, NO_STREAM_OPTIONS, PICTURE
from tests.support import providers
from tests.support.openai import Answer, Failure
from tests.support.providers import call_with, calling, refusing

OWN_KEY = replace(BOB, token="the-owners-key")
USE = ToolUse(
    ToolCall("id", "notify_owner", {"note": "hi"}), ToolResult(ok=True, text="Passed on.")
)
PAST = [Exchange("earlier", "Tell her hi", "I told her.", [USE])]
SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}


def each_of(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


def detail(**fields):
    return {"type": "reasoning.text", "format": "v1", "index": 0, **fields}


async def test_all_that_a_stream_adds_goes_back_and_none_reaches_the_visitor(rig, server):
    sealed = {"type": "reasoning.encrypted", "index": 0, "id": "r", "data": "secret"}
    pieces = [
        {"reasoning_content": "A ", "channel": "mind", "reasoning_details": [detail(text="A ")]},
        {"reasoning_content": "secret", "channel": "mind", "next_year": {"notes": ["secret"]}},
        {"reasoning_details": [detail(text="secret", signature="")], "next_year": {"notes": [2]}},
        {"reasoning_details": [detail(signature="signed"), sealed]},
        "<think>secret</think>",
    ]
    server.play(call_with(*pieces, extra_content=SIGNATURE), "I told her.")
    assert await rig.ask() == "I told her."
    function = {"name": "notify_owner", "arguments": '{"note": "Bob called"}'}
    assert server.ledger[1].messages[-2] == {
        "role": "assistant",
        "content": "<think>secret</think>",
        "reasoning_content": "A secret",
        "channel": "mind",
        "reasoning_details": [detail(text="A secret", signature="signed"), sealed],
        "next_year": {"notes": ["secret", 2]},
        "tool_calls": [
            {"id": "call_0", "type": "function", "function": function, "extra_content": SIGNATURE}
        ],
    }
    assert "secret" not in "".join(rig.progress)


async def test_a_whole_message_goes_back_as_it_came(rig, server):
    function = {"name": "notify_owner", "arguments": '{"note": "a"}', "more": 1}
    message = {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": [{"type": "text", "text": "secret"}]}],
        "reasoning_details": [detail(text="one"), detail(text="two")],
        "tool_calls": [{"id": "c", "type": "function", "function": function, "x": SIGNATURE}],
    }
    server.play(web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]}))
    await rig.ask()
    assert server.ledger[1].messages[-2] == message


@each_of(providers.RULES)
async def test_a_providers_rule_is_met_and_then_never_broken_again(rig, server, case):
    refused = []

    def rule(request):
        refused.extend(filter(None, [refusal := case(request)]))
        return refusal

    async def model(request):
        if not request.tools or request.tool_results[-1:] == ["Done."]:
            return "I told her."
        return call_with({"reasoning_content": "Hm"}, extra_content=SIGNATURE)

    rig.restart(max_reply_tokens=100)
    server.quirk, server.script = rule, model
    assert await rig.ask("Tell her more", history=PAST) == "I told her."
    assert refused
    refused.clear()
    assert await rig.ask("And more", history=PAST) == "I told her."
    assert not refused
    assert rig.calls
    assert all(words in server.ledger[-1].prompt for words in ("AI assistant", "Passed on."))


async def test_a_model_without_a_system_role_is_still_shown_pictures(rig, server):
    server.quirk = providers.RULES["gemma: no system role"]
    await rig.ask("Look", pictures=[PICTURE])
    assert server.ledger[-1].images == [PICTURE.data]


async def test_what_one_account_may_not_do_another_still_does(rig, server):
    server.play(Failure(400, "Your organization must be verified to stream this model."))
    for chat in (OWN_KEY, BOB, OWN_KEY):
        await rig.ask(chat_info=chat)
    assert [request.body["stream"] for request in server.ledger] == [True, False, True, False]


async def test_a_round_trip_that_is_refused_for_no_known_reason_is_still_answered(rig, server):
    server.quirk = refusing(400, "No.", when=calling)
    server.play(call_with({"reasoning": "Hm"}), "I told her.")
    assert await rig.ask() == "I told her."
    assert "Done." in server.ledger[-1].prompt


@pytest.mark.parametrize(
    ("table", "owners"),
    [
        (providers.BAD_KEY, errors.BadToken),
        (providers.NO_CREDIT, errors.QuotaSpent),
        (providers.REGION, errors.Misconfigured),
        (providers.NO_MODEL, errors.Misconfigured),
        (providers.NOT_ALLOWED, errors.Forbidden),
    ],
)
async def test_an_accounts_fault_fails_the_login_and_blames_no_message(rig, server, table, owners):
    for server.quirk in table.values():
        for chat, kind in ((OWN_KEY, owners), (BOB, errors.Misconfigured)):
            with pytest.raises(kind):
                await rig.companion.check(chat.owner, chat.token)
            with pytest.raises(kind) as caught:
                await rig.ask(chat_info=chat, is_repeat=True)
            assert caught.value.reason
            assert not caught.value.may_be_billed


async def test_an_account_that_cannot_afford_the_longest_reply_is_asked_for_less(rig, server):
    said = "You requested up to 65536 tokens, but can only afford 10114."
    server.quirk = refusing(402, said, when=lambda request: "max_tokens" not in request.body)
    assert await rig.ask() == "You said: Hello"


async def test_a_reason_in_plain_text_is_read(rig, server):
    server.quirk = lambda _: web.Response(status=422, text="unknown field `top_z`")
    with pytest.raises(errors.Misconfigured) as caught:
        await rig.ask()
    assert caught.value.reason == "unknown field `top_z`"


async def test_a_server_that_knows_no_pictures_is_sent_one_only_once(rig, server):
    said = "messages[1]: unknown variant `image_url`, expected `text`"
    server.quirk = refusing(400, said, when=lambda request: request.images)
    for _ in range(2):
        await rig.ask(pictures=[PICTURE])
    assert [len(request.images) for request in server.ledger] == [1, 0, 0]


@pytest.mark.parametrize(
    "pieces",
    [
        ['{"note":', ' "a"}', '{"note": "a"}'],
        ['{"note": "a"}'] * 3,
        ['{"no', '{"note": "', '{"note": "a"}'],
        ["{}", '{"note":', ' "a"}'],
        ['{"note": "a"}', "{}"],
    ],
)
async def test_arguments_that_a_stream_repeats_are_read_once(rig, server, pieces):
    functions = [{"name": "notify_owner", "arguments": piece} for piece in pieces]
    server.play(Answer([{"tool_calls": [{"index": 0, "function": each}]} for each in functions]))
    await rig.ask()
    assert [(call.name, call.arguments) for call in rig.calls] == [("notify_owner", {"note": "a"})]


@each_of(providers.BOTCHED_CALL)
async def test_a_botched_call_costs_an_attempt_and_the_next_has_no_tools(rig, server, case):
    server.quirk = lambda request: case if request.tools else None
    with pytest.raises(errors.AgentFailed):
        await rig.attempt()
    assert (await rig.attempt(is_repeat=True)).text == "You said: Hello"
    server.quirk = lambda _: None
    await rig.ask()
    assert [bool(request.tools) for request in server.ledger] == [True, False, True]


async def test_an_unknown_ending_counts_though_nothing_was_said(rig, server):
    server.play(Answer(finish="OTHER"))
    with pytest.raises(errors.Unavailable) as caught:
        await rig.ask()
    assert caught.value.may_be_billed


async def test_a_turn_that_goes_on_after_a_restart_shows_no_call_without_its_signature(rig, server):
    server.quirk = providers.RULES["gemini: a signature in every call"]
    call = call_with(extra_content=SIGNATURE)
    server.play(call, Failure(503), call, "I told her.")
    with pytest.raises(errors.Unavailable):
        await rig.attempt()
    rig.restart()
    assert (await rig.attempt(is_repeat=True)).text == "I told her."
    assert len(server.ledger) == 4
    assert rig.calls[0].id == rig.calls[1].id


def stopping_marmalade(status, message="Blocked."):
    return refusing(status, message, when=lambda request: "marmalade" in request.prompt)


@pytest.mark.parametrize(("status", "kind"), [(403, errors.Rejected), (500, errors.AgentFailed)])
async def test_a_message_that_alone_is_never_served_does_not_jam_its_chat(
    rig, server, status, kind
):
    await rig.ask("one")
    server.quirk = stopping_marmalade(status)
    with pytest.raises(kind):
        await rig.ask("marmalade", is_repeat=True)
    await rig.ask("two")
    assert "You said: one" in server.ledger[-1].prompt


@pytest.mark.parametrize("status", [403, 500])
async def test_a_past_that_is_never_served_does_not_jam_its_chat(rig, server, status):
    await rig.ask("marmalade")
    server.quirk = stopping_marmalade(status)
    assert await rig.ask("two", is_repeat=True) == "You said: two"


@each_of(providers.STOPPED_IN_THE_STREAM)
async def test_a_refusal_that_follows_a_200_does_not_jam_its_chat(rig, server, case):
    await rig.ask("marmalade")
    server.quirk = lambda request: case if "marmalade" in request.prompt else None
    assert await rig.ask("two", is_repeat=True) == "You said: two"
    with pytest.raises((errors.Rejected, errors.AgentFailed)):
        await rig.ask("marmalade", is_repeat=True)


async def test_a_500_in_the_middle_of_a_reply_costs_one_request_and_no_history(rig, server):
    await rig.ask("one")
    server.play(providers.in_the_stream({"error": {"code": 500}}, "Half"))
    with pytest.raises(errors.Unavailable) as caught:
        await rig.ask("two", is_repeat=True)
    assert (caught.value.may_be_billed, len(server.ledger)) == (True, 2)
    await rig.ask("two", is_repeat=True)
    assert "You said: one" in server.ledger[-1].prompt


@pytest.mark.parametrize("status", [403, 500])
async def test_a_refusal_that_passes_costs_no_history(rig, server, status):
    await rig.ask("one")
    server.play(Failure(status))
    await rig.ask("two", is_repeat=True)
    assert "You said: one" in server.ledger[-1].prompt


async def test_a_server_that_fails_everyone_costs_no_attempt(rig, server):
    server.quirk = refusing(500, "Down.")
    with pytest.raises(errors.Unavailable) as caught:
        await rig.ask(is_repeat=True)
    assert not caught.value.may_be_billed


async def test_what_the_operator_is_told_answers_nobodys_words(rig, server):
    server.quirk = lambda request: Failure(403, f"Denied at '{request.text[-6:]}'")
    with pytest.raises(errors.Misconfigured) as caught:
        await rig.ask("My PIN is 271828")
    assert "Denied" in caught.value.reason
    assert "271828" not in caught.value.reason


async def test_a_visitor_who_is_quoted_in_part_cannot_stop_the_owners_companion(rig, server):
    server.quirk = stopping_marmalade(400, "不接受：欠费")
    with pytest.raises(errors.Rejected):
        await rig.ask("marmalade 欠费了", OWN_KEY)


async def test_a_quota_that_passes_is_waited_out(rig, server):
    server.quirk = providers.google(429, "You exceeded your current quota. Please retry in 36.5s.")
    with pytest.raises(errors.RateLimited) as caught:
        await rig.ask(chat_info=OWN_KEY)
    assert caught.value.wait == 36.5


@each_of(providers.TOO_LONG)
async def test_each_providers_word_for_too_long_halves_the_history(rig, server, case):
    await rig.ask("one")
    await rig.ask("two")
    server.play(case)
    await rig.ask("three")
    assert [each["content"] for each in server.ledger[-1].messages[1::2]] == ["two", "three"]


@each_of(providers.FILTERED)
async def test_a_chat_recovers_from_a_filter_that_objects_to_its_past(rig, server, case):
    server.play("Have some marmalade.")
    await rig.ask("one")
    server.quirk = lambda request: case if "marmalade" in request.prompt else None
    assert [await rig.ask("two"), await rig.ask("three")] == ["You said: two", "You said: three"]
    assert len(server.ledger) == 4
    with pytest.raises(errors.Moderated):
        await rig.ask("marmalade")
    await rig.ask("four")
    assert "You said: two" in server.ledger[-1].prompt


async def test_a_filter_that_lets_the_model_run_first_costs_an_attempt(rig, server):
    await rig.ask("one")
    server.play(Answer(["Half"], finish="content_filter"))
    with pytest.raises(errors.AgentFailed):
        await rig.ask("two")
    await rig.ask("two")
    assert [len(request.messages) for request in server.ledger] == [2, 4, 2]


async def test_a_message_that_the_filter_stops_by_itself_costs_no_history(rig, server):
    await rig.ask("one")
    server.play(*[Answer(["Half"], finish="content_filter")] * 2)
    with pytest.raises(errors.AgentFailed):
        await rig.attempt("two")
    with pytest.raises(errors.Moderated):
        await rig.attempt("two", is_repeat=True)
    await rig.ask("three")
    assert "You said: one" in server.ledger[-1].prompt


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("ending", ["length", "model_length", "MAX_TOKENS"])
async def test_a_reply_that_reaches_the_limit_is_sent_and_marked(rig, server, streams, ending):
    server.streams = streams
    server.play(Answer(["She is away until"], finish=ending))
    assert await rig.ask() == "She is away until…"
    assert len(server.ledger) == 1


async def test_a_call_that_reaches_the_limit_is_not_made(rig, server):
    server.play(replace(call_with("One moment"), finish="length"))
    assert await rig.ask() == "One moment…"
    assert rig.calls == []


async def test_unmarked_reasoning_that_reaches_the_limit_is_no_reply(rig, server):
    rig.restart(max_reply_tokens=5)
    server.play("secret</think>Hi", Answer(["secret"], finish="length"))
    await rig.ask()
    with pytest.raises(errors.AgentFailed, match="max_reply_tokens"):
        await rig.ask()


async def test_the_operators_fields_headers_and_cap_are_sent(rig, server):
    rig.restart(max_reply_tokens=50, extra_body={"top_k": 3}, headers={"Api-Key": "k"})
    await rig.ask()
    [request] = server.ledger
    assert (request.body["max_tokens"], request.body["top_k"]) == (50, 3)
    assert request.headers["api-key"] == "k"


@pytest.mark.parametrize(
    "text", ["marmalade", "I like marmalade\non my toast", "我的密码是 marmalade"]
)
async def test_a_reason_holds_no_secret_and_nobodys_text(rig, server, text):
    rig.restart(
        api_key="canary-key", headers={"Gate": "Bearer canary-header"}, extra_body=NO_STREAM_OPTIONS
    )
    said = (
        f"Bad\x1b input '{text}' from org-canary12345\nwith canary-key, canary-header, can***ary."
    )
    server.play(Failure(400, said))
    with pytest.raises(errors.Rejected) as caught:
        await rig.ask(text)
    assert caught.value.reason == "Bad input '…' from … with [token removed], [token removed], …"


@pytest.mark.parametrize("text", ["insufficient balance", "arrearage", "API key not valid"])
async def test_a_visitor_who_is_quoted_cannot_stop_the_owners_companion(rig, server, text):
    rig.restart(extra_body=NO_STREAM_OPTIONS)
    server.play(Failure(400, f"Cannot read '{text}'"))
    with pytest.raises(errors.Rejected):
        await rig.ask(text, OWN_KEY)
