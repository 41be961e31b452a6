import pytest

from bridge.companions.errors import AgentFailed
from bridge.companions.neko.connection import Displaced
from bridge.companions.openai.failures import Overflow
from bridge.companions.pouchy.failures import NotFound
from tests.support.metrics import since_now


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (NotFound, "Unavailable"),
        (Displaced, "Unavailable"),
        (Overflow, "Rejected"),
        (AgentFailed, "AgentFailed"),
    ],
)
async def test_a_failure_is_counted_under_a_kind_that_all_backends_share(rig, chat, error, kind):
    def fail(_text):
        raise error

    failures = since_now("turn_failures_total", kind=kind)
    rig.companion.script = fail
    await chat.write("hello")
    [attempts] = rig.companion.turns.values()
    assert failures() == len(attempts)
