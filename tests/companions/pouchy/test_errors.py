import math
import traceback

import httpx
import pytest

from bridge.companions import errors
from bridge.companions.pouchy.briefings import REMINDER
from bridge.companions.pouchy.failures import failure
from bridge.companions.pouchy.pictures import UNSEEN
from bridge.companions.pouchy.transport import MAX_BYTES

TABLE = [
    (400, "invalid_request", errors.Rejected),
    (401, "invalid_token", errors.BadToken),
    (401, "missing_token", errors.BadToken),
    (402, "quota_exhausted", errors.QuotaSpent),
    (403, "missing_scope", errors.MissingScopes),
    (403, "forbidden", errors.Forbidden),
    (413, "payload_too_large", errors.Rejected),
    (429, "rate_limited", errors.RateLimited),
    (500, "internal", errors.Unavailable),
    (503, "unavailable", errors.Unavailable),
]


@pytest.mark.parametrize(("status", "code", "error"), TABLE)
async def test_each_error_means_the_same_in_every_form(
    rig, pouchy, either_format, status, code, error
):
    for route, form in [
        ("session", {}),
        ("input", {}),
        ("input", {"html": True}),
        ("input", {"in_done_frame": True}),
    ]:
        pouchy.fail(route, status, code, **form)
        with pytest.raises(errors.CompanionError) as raised:
            await rig.ask("hi")
        # A page of HTML has no code, and so blames no scope.
        is_bare_403 = status == 403 and "html" in form
        assert type(raised.value) is (errors.Forbidden if is_bare_403 else error)

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"
    assert len(pouchy.ledger) == 1


def refusal(**body):
    return failure(httpx.Response(403), {"ok": False, **body}, "chat")


def test_forbidden_gives_the_servers_reason_without_the_token_and_blames_no_scope():
    error = refusal(code="forbidden", error="pchy_s3cr3t may not\nchat in this scope")

    assert (type(error), str(error)) == (errors.Forbidden, "403 forbidden")
    assert error.reason == "[token removed] may not chat in this scope"


def test_a_403_without_a_code_still_names_the_scope_that_its_words_name():
    assert refusal(error="Token lacks the represent scope").scopes == ("represent",)


@pytest.mark.parametrize("status", [404, 409])
async def test_an_attempt_gets_past_these_by_itself(rig, pouchy, either_format, status):
    pouchy.fail("input", status, times=2)

    assert await rig.say("hi") == "You said: hi"


async def test_a_server_that_loses_every_session_is_unavailable(rig, pouchy):
    pouchy.settings.session_lifetime = 0

    with pytest.raises(errors.Unavailable):
        await rig.ask("hi")


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        ({"retry_after": 7}, 7),
        ({"retry_after": 7, "html": True}, 7),
        ({"retry_after": -1}, None),
        ({"retry_after": math.inf}, None),
    ],
)
async def test_a_rate_limit_says_how_long_to_wait(rig, pouchy, fault, wait):
    pouchy.fail("input", 429, **fault)

    with pytest.raises(errors.RateLimited) as raised:
        await rig.ask("hi")

    assert raised.value.wait == wait


async def test_a_redirect_is_named_and_not_followed(rig, pouchy):
    pouchy.fail("session", 308, headers={"Location": f"{pouchy.url}/api/companion/session?a=b"})

    with pytest.raises(errors.Redirected) as raised:
        await rig.ask("hi")

    assert raised.value.target == pouchy.url
    assert pouchy.requests == ["session"]


async def test_the_length_limit_is_the_servers(rig):
    longest = "😀" * ((rig.companion.abilities.max_question_length + len(UNSEEN + REMINDER)) // 2)

    assert await rig.say(longest) == f"You said: {longest}"
    with pytest.raises(errors.Rejected):
        await rig.ask(longest + "!")


@pytest.mark.parametrize("route", ["session", "input"])
@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        pytest.param("<h1>Welcome</h1>", "text/html", id="html"),
        pytest.param("[" * 100_000, "application/json", id="deep"),
        pytest.param('event: delta\ndata: {"text": "Hal"}\n\n', "text/event-stream", id="cut"),
        pytest.param("event: done\ndata: {\n\n", "text/event-stream", id="malformed"),
    ],
)
async def test_nonsense_is_worth_another_try(rig, pouchy, route, body, content_type):
    pouchy.garble(route, body, content_type)

    with pytest.raises(errors.Unavailable):
        await rig.ask("hi")


@pytest.mark.parametrize(
    ("route", "error"), [("session", errors.Unavailable), ("input", errors.ReplyTooLong)]
)
async def test_an_enormous_body_is_not_read(rig, pouchy, route, error):
    pouchy.garble(route, f'{{"session": "{"x" * MAX_BYTES}"}}', "application/json")

    with pytest.raises(error):
        await rig.ask("hi")


@pytest.mark.parametrize("fault", ["hang", "disconnect"])
async def test_a_network_fault_is_worth_another_try(rig, pouchy, fault):
    await rig.restart(request=0.1)
    getattr(pouchy, fault)("session")

    with pytest.raises(errors.Unavailable):
        await rig.ask("hi")


async def test_a_response_that_is_not_http_shows_no_token(rig, pouchy):
    """httpx-aiohttp lets aiohttp's error through, and that holds the request's headers."""

    async def babble(request):
        request.transport.write(f"babble {rig.token}\r\n\r\n".encode())
        return await disconnect(request)

    pouchy.disconnect("session")
    [fault] = pouchy.faults
    disconnect, fault.respond = fault.respond, babble
    with pytest.raises(errors.Unavailable, match="ClientResponseError") as raised:
        await rig.ask("hi")

    assert rig.token not in "".join(traceback.format_exception(raised.value))


async def test_an_error_never_repeats_the_servers_words(rig, pouchy):
    pouchy.fail("input", 500, code=rig.token)

    with pytest.raises(errors.Unavailable, match=r"^500$"):
        await rig.ask("hi")
