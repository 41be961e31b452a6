"""What a LiveKit server names. No test here looks a name up, or opens a connection."""

import asyncio
import json
import random
import socket
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address

import pytest
from livekit.protocol import rtc

from bridge.calls.lines import ice, rtc_filter
from bridge.calls.lines.rtc_filter import SignalFilter

PUBLIC, LISTED, PRIVATE = "93.184.216.34", "10.1.0.5", "10.2.0.5"
NAMES = {
    "public.test": [PUBLIC],
    "listed.test": [LISTED],
    "private.test": [PRIVATE],
    "mixed.test": [PRIVATE, PUBLIC],
    "mixed6.test": [PUBLIC, "fd00::1"],
    PRIVATE: [PRIVATE],
}


@pytest.fixture(autouse=True)
def names(monkeypatch):
    async def look_up(host, family=socket.AF_UNSPEC):
        if host == "slow.test":
            await asyncio.Future()
        found = map(ip_address, NAMES.get(host, []))
        return [each for each in found if each.version == 4 or family != socket.AF_INET]

    monkeypatch.setattr(ice, "look_up", look_up)


def new_filter():
    return SignalFilter(["10.1.0.0/16"])


async def passed(through=None, **message):
    data = await (through or new_filter()).checked(encoded(**message))
    return data and rtc.SignalResponse.FromString(data)


def encoded(**message):
    return rtc.SignalResponse(**message).SerializeToString()


def candidate(host, protocol="udp", rest="", port=7882):
    return f"candidate:1 1 {protocol} 2130706431 {host} {port} typ host{rest}"


def trickle(line):
    init = {"candidate": line, "sdpMid": "0", "sdpMLineIndex": 1}
    return {"candidateInit": json.dumps(init), "target": "SUBSCRIBER"}


ALLOWED = [
    *map(candidate, (PUBLIC, LISTED, "2606:2800:220:1::1")),
    candidate(PUBLIC, "tcp", " tcptype passive"),
]
REFUSED = [
    *map(candidate, (PRIVATE, "127.0.0.1", "fd00::1", f"::ffff:{PRIVATE}", "public.test", "1.2.3")),
    candidate(PRIVATE, "tcp", " tcptype passive"),
    candidate(PUBLIC, "tcp", " tcptype active"),
    candidate(PUBLIC, "ssltcp"),
    candidate(PUBLIC, port=65536),
]


async def test_a_trickled_candidate_passes_only_if_it_is_allowed():
    for line in ALLOWED:
        assert await passed(trickle=trickle(line)) == rtc.SignalResponse(trickle=trickle(line))
    for line in [*REFUSED, "", None, 5]:
        assert await passed(trickle=trickle(line)) is None


async def test_nothing_rides_along_with_an_allowed_candidate():
    line = candidate(PUBLIC, rest=f" ufrag x\r\na={candidate(PRIVATE)}")
    twice = f'{{"candidate": "{candidate(PRIVATE)}", {trickle(line)["candidateInit"][1:]}'
    message = await passed(trickle={"candidateInit": twice})
    assert message.trickle.candidateInit == trickle(candidate(PUBLIC))["candidateInit"]


@pytest.mark.parametrize("kind", ["offer", "answer"])
@pytest.mark.parametrize("ending", ["\r\n", "\n", "\r"])
async def test_a_description_keeps_only_its_allowed_candidates(kind, ending):
    def description(candidates, ending):
        lines = ["v=0", *(f"a={each}" for each in candidates), "a=mid:0", ""]
        return {kind: {"type": kind, "id": 7, "sdp": ending.join(lines)}}

    message = await passed(**description(REFUSED + ALLOWED, ending))
    assert message == rtc.SignalResponse(**description(ALLOWED, "\r\n"))


async def test_past_the_limit_only_known_candidates_pass():
    through = new_filter()
    for port in range(1, ice.MOST_CANDIDATES + 1):
        assert await passed(through, trickle=trickle(candidate(PUBLIC, port=port)))
    assert not await passed(through, trickle=trickle(candidate(PUBLIC, port=999)))
    assert await passed(through, trickle=trickle(candidate(PUBLIC, port=1)))


@pytest.mark.parametrize("kind", ["join", "reconnect"])
@pytest.mark.parametrize(
    ("uri", "kept"),
    [
        ("stun:public.test:3478", f"stun:{PUBLIC}:3478"),
        ("turn:listed.test?transport=tcp", f"turn:{LISTED}?transport=tcp"),
        ("TURN:mixed.test", f"turn:{PUBLIC}"),
        ("turns:public.test:443?transport=tcp", "turns:public.test:443?transport=tcp"),
        *((f"turns:{name}.test", None) for name in ("private", "mixed", "mixed6", "unknown")),
        *((uri, None) for uri in (f"stun:{PRIVATE}", "turn:private.test", "stun:[::1]", "")),
        ("turn:public.test@private.test", None),
    ],
)
async def test_a_stun_or_turn_server_passes_only_if_it_is_allowed(kind, uri, kept):
    login = {"username": "name", "credential": "password"}
    message = await passed(**{kind: {"ice_servers": [{"urls": [uri], **login}]}})
    servers = [{"urls": [kept], **login}] if kept else []
    assert message == rtc.SignalResponse(**{kind: {"ice_servers": servers}})


async def test_lookups_are_few_and_a_slow_one_is_given_up(monkeypatch):
    async def count(through, *uris):
        return len((await passed(through, join={"ice_servers": [{"urls": uris}]})).join.ice_servers)

    through = new_filter()
    assert await count(through, *["stun:public.test"] * 100) == ice.MOST_URIS
    assert await count(through, "stun:public.test") == 0
    monkeypatch.setattr(rtc_filter, "LOOKUP_SECONDS", 0.01)
    assert await count(new_filter(), "stun:public.test", "stun:slow.test") == 1


async def test_no_other_server_is_named():
    url = "wss://public.test"
    assert await passed(join={"alternative_url": url}) == rtc.SignalResponse(join={})
    leave = await passed(leave={"action": "RECONNECT", "regions": {"regions": [{"url": url}]}})
    assert leave == rtc.SignalResponse(leave={"action": "RECONNECT"})


async def test_what_is_unknown_or_overridden_is_left_out():
    unknown, pong = b"\xfa\x7f\x01x", encoded(pong=1)
    hidden = encoded(trickle=trickle(candidate(PRIVATE)))
    assert await new_filter().checked(unknown) is None
    assert await new_filter().checked(hidden + pong + unknown) == pong


async def test_a_damaged_message_is_refused_or_comes_out_clean():
    chance, line = random.Random(0), candidate(PRIVATE)
    servers = [{"urls": [f"stun:{PRIVATE}"]}]
    messages = [encoded(trickle=trickle(line)), encoded(reconnect={"ice_servers": servers})]
    for _ in range(2000):
        data = bytearray(chance.choice(messages))
        data[chance.randrange(2, len(data))] = chance.randrange(256)
        with suppress(ValueError):
            assert PRIVATE.encode() not in (await new_filter().checked(bytes(data)) or b"")


@pytest.mark.parametrize(
    ("missing", "is_installed"), [([], True), (["livekit.protocol"], False), (["livekit"], False)]
)
def test_the_bridge_loads_without_the_extra_and_loads_no_media_library(missing, is_installed):
    script = f"""
import sys
sys.modules.update(dict.fromkeys({missing}))
import bridge.calls.lines.matrix_rtc
assert bridge.calls.is_installed() is {is_installed}
assert "google.protobuf" not in sys.modules
if {is_installed}:
    import bridge.calls.lines.rtc_filter
assert not {{"aiortc", "av", "numpy", "livekit.rtc"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
