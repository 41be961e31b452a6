"""`!try` on each real backend, with the relay's own host."""

import pytest

from bridge.core.rooms import Role
from bridge.relay.turns.rehearsals import Rehearser
from tests.companions.contract_rigs import Neko, OpenAi, Pouchy
from tests.relay.rig import ALICE, BOB, TOKEN, open_rig
from tests.support.waiting import eventually


@pytest.mark.parametrize("kind", [Pouchy, OpenAi, Neko])
async def test_a_rehearsal_is_briefed_and_leaves_nothing_behind(kind, tmp_path):
    async with open_rig(tmp_path) as relay:
        await relay.command(f"!login {TOKEN}")
        await (await relay.chat()).write("Hello")
        async with relay.database.transaction() as tx:
            owner, [control] = await tx.owners.get(ALICE), await tx.rooms.of(ALICE, Role.CONTROL)
        stored, backend = await relay.stored(), kind()
        backend.host = relay.host
        async with backend:
            server = backend.server
            if kind is Pouchy:
                server.issue_token(token=TOKEN)
            rehearser = Rehearser(relay.database, relay.knowledge, backend.companion, server.url)

            for text in ("marmalade", "Again"):
                rehearsed = await rehearser.rehearse(owner, "Alice", control, BOB, text)
                assert rehearsed.reply == f"You said: {text}"

            prompt = backend.prompt(server.ledger[-1])
            assert ("2026-01-05" in prompt, '"Bob"' in prompt) == (True, True)
            assert "marmalade" not in prompt
            if kind is Pouchy:
                await eventually(lambda: set(server.ended) == set(server.sessions))
                await eventually(lambda: not server.streams)
            if kind is Neko:
                assert not [
                    name for name in {*server.characters, *server.disk} if "dailiao" in name
                ]
        assert await relay.stored() == stored
