import asyncio
import json
import math

import pytest
from structlog.testing import capture_logs

from bridge.companions.errors import BadToken, Forbidden, MissingScopes
from bridge.companions.pouchy.position import REMEMBERED_IDS
from bridge.companions.pouchy.transport import MAX_BYTES
from bridge.companions.protocol import ForOwnerKind
from bridge.demo.pouchy.stream import Stream
from tests.companions.rig import until

pytestmark = pytest.mark.usefixtures("either_format")


async def test_the_stream_outlives_its_windows_and_saves_only_what_changed(rig, pouchy):
    pouchy.settings.window = 0.04
    await rig.warm_up()
    await until(lambda: pouchy.requests.count("stream") >= 3)
    saves = rig.host.saves
    await until(lambda: pouchy.requests.count("stream") >= 6)

    assert rig.host.saves == saves
    assert await rig.say("hi") == "You said: hi"
    assert await rig.for_owner() == []


@pytest.mark.parametrize(
    ("ends_after", "patience", "is_reused"), [(0.02, 60, True), (3600, 0.02, False)]
)
async def test_a_window_that_ends_soon_after_its_reconnect_keeps_its_connection(
    rig, pouchy, monkeypatch, ends_after, patience, is_reused
):
    transports, serve = [], Stream.serve

    async def serve_and_linger(stream):
        transports.append(stream._request.transport)
        response = await serve(stream)
        await asyncio.sleep(ends_after)
        return response

    monkeypatch.setattr(Stream, "serve", serve_and_linger)
    pouchy.settings.window = 0.04
    await rig.restart(window_end=patience)
    await rig.warm_up()
    transports.clear()
    await until(lambda: len(transports) >= 9)

    # The pool may also hold the connection of the warm-up's turn, and take turns with it.
    assert (len(set(transports[3:9])) <= 3) == is_reused


@pytest.mark.parametrize("mishap", ["cut_streams", "stall_streams", "replay_streams"])
async def test_a_mishap_neither_loses_nor_doubles_an_aside(rig, pouchy, mishap):
    pouchy.settings.ping_interval = 0.02
    await rig.restart(stall=0.2)
    await rig.warm_up()
    rig.speak_unprompted("before")
    await rig.for_owner()

    getattr(pouchy, mishap)()
    rig.speak_unprompted("after")

    assert await rig.for_owner() == ["before", "after"]
    assert await rig.say("hi") == "You said: hi"


@pytest.mark.parametrize("status", [400, 429, 500])
async def test_the_stream_is_reopened_after_an_error(rig, pouchy, status):
    await rig.warm_up()
    pouchy.fail("stream", status, times=2, html=True)
    pouchy.cut_streams()
    rig.speak_unprompted("psst")

    assert await rig.for_owner() == ["psst"]


@pytest.mark.parametrize("body", ["", 'event: reconnect\ndata: {"cursor": 0}\n\n'])
async def test_a_stream_that_closes_at_once_backs_off(rig, pouchy, body, monkeypatch):
    failures = []
    monkeypatch.setattr(
        "bridge.companions.pouchy.listener.retry_pause", lambda _, n, __: failures.append(n) or 0
    )
    await rig.restart(shortest_window=60)
    await rig.warm_up()
    pouchy.garble("stream", body, "text/event-stream", times=3)
    pouchy.cut_streams()

    await rig.for_owner()
    assert failures == [1, 2, 3, 4]


async def test_a_confirmation_goes_to_the_owner(rig, pouchy):
    await rig.warm_up()

    pouchy.emit("companion.confirm_request", {"confirmId": "c1", "summary": "Pay $5?"})

    assert await rig.for_owner() == ["Pay $5?"]
    assert rig.host.for_owner[0].kind is ForOwnerKind.CONFIRMATION


@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        ("companion.social_message", {"content": "private", "text": "private"}),
        ("companion.typing", {"active": True}),
        ("companion.audio", {"url": "/reply.mp3"}),
        ("control.usage", {"chatTurns": 1}),
        ("control.error", {"code": "call_mint_failed", "message": "No voice."}),
        ("companion.not_invented_yet", {"text": "private"}),
        ("companion.tool_call", "not an object"),
    ],
)
async def test_other_events_reach_neither_visitor_nor_owner(rig, pouchy, kind, payload):
    release = rig.hold_turns()
    asking = await rig.start_turn("hi")

    pouchy.emit(kind, payload)

    assert await rig.for_owner() == []
    release.set()
    assert (await asking).text == "You said: hi"


async def test_an_oversized_event_is_skipped(rig):
    await rig.warm_up()

    rig.speak_unprompted("x" * MAX_BYTES * 2)
    rig.speak_unprompted("small")

    assert await rig.for_owner() == ["small"]


async def test_a_checkpoint_remembers_a_bounded_number_of_ids(rig):
    await rig.warm_up()

    for n in range(REMEMBERED_IDS + 10):
        rig.speak_unprompted(str(n))

    await rig.for_owner()
    assert len(json.loads(rig.host.checkpoints[1])["seen"]) == REMEMBERED_IDS


async def test_an_aside_waits_for_a_host_that_is_down(rig):
    await rig.warm_up()
    rig.host.is_down = True

    with capture_logs() as logs:
        rig.speak_unprompted("psst")
        await until(lambda: rig.host.failures >= 2)
    rig.host.is_down = False

    assert await rig.for_owner() == ["psst"]
    assert "secret" not in repr(logs)


@pytest.mark.parametrize(
    ("status", "code", "error"), [(401, None, BadToken), (403, "missing_scope", MissingScopes)]
)
async def test_a_refused_stream_is_reported_and_left_closed(rig, pouchy, status, code, error):
    await rig.warm_up()
    pouchy.fail("stream", status, code, times=math.inf)

    pouchy.cut_streams()

    await until(lambda: rig.host.refusals)
    assert [type(refusal) for refusal in rig.host.refusals] == [error]
    assert pouchy.requests == ["stream"]


async def test_a_forbidden_stream_fails_the_turn_that_needs_it_and_stops_no_later_one(rig, pouchy):
    pouchy.settings.old_format = True
    pouchy.fail("stream", 403, "forbidden")

    with pytest.raises(Forbidden):
        await rig.ask("hi")

    assert rig.host.refusals == []
    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"
