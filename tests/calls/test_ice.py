"""Which addresses a legacy call may reach. Nothing here opens a socket or looks up a name."""

from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.calls.lines import ice
from bridge.calls.protocol import CallEnded
from tests.properties.strategies import seeded

LISTED = ["10.1.0.0/16"]


def line(host, port=5000, transport="udp"):
    return f"candidate:842 1 {transport} 2122260223 {host} {port} typ host generation 0"


def accepted(candidates):
    return [candidates.accepted.get_nowait()["ip"] for _ in range(candidates.accepted.qsize())]


def accepted_of(*lines):
    candidates = ice.Candidates(LISTED)
    for each in lines:
        candidates.add(each)
    return accepted(candidates)


@pytest.mark.parametrize("host", ["93.184.216.34", "2606:2800:220:1::1", "10.1.2.3"])
def test_a_public_or_listed_address_is_taken_once(host):
    assert accepted_of(line(host, transport="UDP"), line(host)) == [host]


@pytest.mark.parametrize(
    "host",
    [
        *("10.2.0.1", "127.0.0.1", "169.254.0.1", "100.64.0.1", "224.0.0.251", "0.0.0.0"),
        *("::1", "fe80::1", "fd00::1", "::ffff:10.2.0.1", "2002:a02:1::1", "64:ff9b::a02:1"),
        *("2130706433", "010.1.0.1", "example.org", "0a1b2c3d.local", "cafe.de"),
    ],
)
def test_a_private_address_or_a_name_is_dropped(host):
    assert not accepted_of(line(host))


def test_tcp_and_impossible_ports_are_dropped():
    host = "10.1.0.1"
    assert not accepted_of(line(host, transport="tcp"), line(host, 0), line(host, 65536))


def test_their_number_is_capped_however_fast_they_are_used():
    candidates, taken = ice.Candidates(LISTED), []
    for port in range(1, 100):
        candidates.add(line("10.1.0.1", port))
        taken += accepted(candidates)
    assert len(taken) == ice.MOST_CANDIDATES


PIECES = [
    *("\r\n", "\n", "\r", "\x85", "\u2028", "\x0b", " ", "a=", "a=end-of-candidates", "v=0"),
    *(line("10.1.0.1"), line("10.2.0.1"), line("10.2.0.1").upper(), "candi", "date:"),
]


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_no_description_keeps_a_candidate_or_yields_a_forbidden_one(sdp):
    candidates = ice.Candidates(LISTED)
    assert "candidate" not in candidates.take_from(sdp).lower()
    assert set(accepted(candidates)) <= {"10.1.0.1"}


async def uris_of(*uris, is_operators):
    offered = {"uris": list(uris), "username": "u", "password": "p"}
    servers = await ice.turn_servers(offered, LISTED, is_operators=is_operators)
    return [each["uri"] for each in servers]


async def test_the_operators_homeserver_may_name_any_turn_server_and_a_few_are_kept():
    uris = ["turns:turn.internal:5349?transport=tcp", "turn:10.2.0.1", "turn:a:1", "turn:b"]
    assert await uris_of("stun:stun.internal", "turn:", *uris, is_operators=True) == uris[:3]
    assert await uris_of("stun:stun.internal", is_operators=True) == []


async def test_another_homeservers_turn_server_is_checked_and_then_reached_by_number(monkeypatch):
    async def look_up(host, family):
        return [ip_address("10.2.0.1"), *[ip_address("10.1.0.1")] * (host == "listed.example")]

    monkeypatch.setattr(ice, "look_up", look_up)
    refused = ["turn:private.example", "turns:listed.example"]
    uris = await uris_of(*refused, "turn:listed.example:3478?transport=tcp", is_operators=False)
    assert uris == ["turn:10.1.0.1:3478?transport=tcp"]
    with pytest.raises(CallEnded, match="TURN"):
        await uris_of(*refused, is_operators=False)
