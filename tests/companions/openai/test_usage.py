import json

import pytest

from bridge.companions.errors import AgentFailed, Unavailable
from bridge.companions.openai.plain import complete
from bridge.config import OpenAiBackend
from bridge.core.spending import Meter, Totals
from tests.companions.openai.rig import NO_STREAM_OPTIONS
from tests.support.openai import MODEL, USAGE, Answer
from tests.support.providers import answering, refusing

ONE_REQUEST = Totals(reported_turns=1, input_tokens=100, output_tokens=10)
CALL = Answer(calls=[("notify_owner", {"note": "Bob called"})])
EXTRA = {"type": "extra_forbidden", "loc": ["body", "stream_options"], "msg": "Not permitted"}
NAMING_IT = {
    "azure": refusing(400, "Unknown parameter: 'stream_options'."),
    "mistral": answering(422, {"object": "error", "message": {"detail": [EXTRA]}}),
}
NAMING_NOTHING = refusing(400, "INVALID_PARAMETER_VALUE")


async def metered(rig):
    await rig.ask(meter=(meter := Meter()))
    return meter.correction


def refuse_the_field(server, refusal):
    server.quirk = lambda request: refusal(request) if "stream_options" in request.body else None


def chunk(**fields):
    return f"data: {json.dumps(fields)}\n\n".encode()


@pytest.mark.parametrize("streams", [True, False])
async def test_the_tokens_of_every_tool_round_are_added_up(rig, server, streams):
    server.streams = streams
    server.play(CALL)
    assert await metered(rig) == Totals(reported_turns=1, input_tokens=200, output_tokens=20)


@pytest.mark.parametrize(
    "pieces",
    [
        [chunk(usage=USAGE | {"completion_tokens": 1, "total_tokens": 101}), chunk(usage=USAGE)],
        [chunk(x_groq={"usage": USAGE})],
        [chunk(choices=[{"delta": {}, "usage": USAGE}])],
        [chunk(usage=USAGE | {"completion_tokens": 2})],
    ],
    ids=["a running total", "in its own field", "in the choice", "reasoning in the total alone"],
)
async def test_servers_report_in_several_ways(rig, server, pieces):
    server.play(Answer(["Hi", *pieces], usage=None))
    assert await metered(rig) == ONE_REQUEST


@pytest.mark.parametrize("figure", [None, 0, -1, "7", 2**63])
async def test_figures_that_are_not_credible_are_unknown(rig, server, figure):
    server.play(Answer(["Hi"], usage=dict.fromkeys(USAGE, figure)))
    assert await metered(rig) == Totals()


async def test_a_failed_attempt_keeps_the_tokens_that_were_reported(rig, server):
    server.play(Answer([" "]), CALL, Answer(["Half"], drops_connection=True))
    with pytest.raises(AgentFailed):
        await rig.ask(meter=(empty := Meter()))
    with pytest.raises(Unavailable):
        await rig.ask(meter=(cut := Meter()))
    assert empty.correction == ONE_REQUEST
    assert cut.correction == Totals(reported_turns=0, input_tokens=100, output_tokens=10)


async def test_a_reply_that_could_not_be_stored_is_counted_once(rig, server):
    await rig.attempt()
    await rig.attempt(meter=(meter := Meter()), is_repeat=True)
    assert meter.correction == Totals(-1, reported_turns=1, input_tokens=100, output_tokens=10)


@pytest.mark.parametrize(
    ("refusal", "requests"), [*((each, 3) for each in NAMING_IT.values()), (NAMING_NOTHING, 4)]
)
async def test_a_server_that_refuses_stream_options_still_streams(rig, server, refusal, requests):
    refuse_the_field(server, refusal)
    assert [await metered(rig), await metered(rig)] == [Totals(), Totals()]
    assert len(server.ledger) == requests
    assert server.ledger[-1].body["stream"]
    assert len(server.ledger[-1].messages) == 4, "it keeps its history"


@pytest.mark.parametrize("refusal", [NAMING_IT["azure"], NAMING_NOTHING])
async def test_such_a_server_translates_sentences_too(server, refusal):
    refuse_the_field(server, refusal)
    config = OpenAiBackend(type="openai", base_url=server.url, model=MODEL)
    assert await complete(config, "", "Translate.", "hello", Meter()) == "You said: hello"


async def test_the_operator_can_leave_stream_options_out(rig, server):
    rig.restart(extra_body=NO_STREAM_OPTIONS)
    await rig.ask()
    assert "stream_options" not in server.ledger[0].body
