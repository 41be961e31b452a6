"""What the simulator's settings change on the wire, seen by a plain HTTP client."""

import httpx
import pytest

from bridge.demo.pouchy import Settings, Simulator


@pytest.fixture
async def pouchy():
    async with Simulator(Settings(window=0.1, ping_interval=0.02)) as simulator:
        yield simulator


@pytest.fixture
async def http(pouchy):
    headers = {"Authorization": f"Bearer {pouchy.issue_token()}"}
    root = f"{pouchy.url}/api/companion"
    async with httpx.AsyncClient(base_url=root, headers=headers, trust_env=False) as client:
        yield client


async def open_session(http):
    return "/session/" + (await http.post("/session", json={})).json()["session"]


@pytest.mark.parametrize("is_new", [True, False])
async def test_only_the_new_format_streams_turns_and_labels_events(pouchy, http, is_new):
    pouchy.settings.old_format = not is_new
    session = await open_session(http)

    turn = await http.post(f"{session}/input", json={"text": "hi", "turnId": "t", "stream": True})
    window = (await http.get(f"{session}/stream?cursor=0")).text

    assert ("X-Pouchy-Api-Version" in turn.headers) == is_new
    assert ("event: done" in turn.text) == is_new
    assert ("replyTo" in window) == is_new
    assert ("\nid: " in window) == is_new
    assert window.endswith('event: reconnect\ndata: {"cursor": 4}\n\n')


@pytest.mark.parametrize(
    ("size", "age", "billed"), [(2, 60, "ab"), (1, 60, "aba"), (0, 60, "aba"), (2, 0, "aba")]
)
async def test_a_turn_id_is_remembered_within_the_size_and_the_age(pouchy, http, size, age, billed):
    pouchy.settings.dedupe_size, pouchy.settings.dedupe_age = size, age
    session = await open_session(http)

    for turn_id in "aba":
        await http.post(f"{session}/input", json={"text": "hi", "turnId": turn_id})

    assert "".join(turn.turn_id for turn in pouchy.ledger) == billed


@pytest.mark.parametrize("gives_new_id", [True, False])
async def test_ending_a_session_may_change_its_id(pouchy, http, gives_new_id):
    pouchy.settings.end_gives_new_id = gives_new_id
    session = await open_session(http)

    await http.post(f"{session}/end")

    assert (await open_session(http) != session) == gives_new_id


async def test_a_session_belongs_to_its_token(pouchy, http):
    session = await open_session(http)

    http.headers["Authorization"] = f"Bearer {pouchy.issue_token()}"

    assert (await http.post(f"{session}/ping")).status_code == 404


def test_a_fault_on_an_unknown_route_is_a_mistake():
    with pytest.raises(ValueError, match="no route 'inptu'"):
        Simulator().fail("inptu")


@pytest.mark.parametrize(
    ("handling", "scopes", "status", "given"),
    [
        ("granted", ["chat", "chat.instructions"], 200, ["Be brief."]),
        ("granted", ["chat"], 403, []),
        ("refused", ["chat", "chat.instructions"], 400, []),
        ("ignored", ["chat"], 200, [""]),
    ],
)
async def test_instructions_are_granted_refused_or_ignored(
    pouchy, http, handling, scopes, status, given
):
    pouchy.settings.instructions = handling
    http.headers["Authorization"] = f"Bearer {pouchy.issue_token(scopes)}"
    body = {"text": "hi", "instructions": "Be brief."}

    answer = await http.post(f"{await open_session(http)}/input", json=body)

    assert (answer.status_code, [turn.instructions for turn in pouchy.ledger]) == (status, given)
