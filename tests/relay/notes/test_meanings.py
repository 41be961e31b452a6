"""Ranking by meaning, with a simulated server for embeddings."""

import pytest
from aiohttp import web

from bridge.core.audience import Audience
from bridge.operating.check.backends import try_embeddings
from bridge.operating.check.findings import Verdict
from bridge.relay.notes import meanings
from tests.relay.notes.test_search import PARKING, handbook, texts
from tests.relay.rig import CAROL
from tests.support.embeddings import embeddings_server
from tests.support.notes import add_note
from tests.support.waiting import PATIENCE, eventually

IN_CHINESE = "哪里可以停车？"


@pytest.fixture
async def server(rig, monkeypatch):
    monkeypatch.setattr(meanings, "DEADLINE_SECONDS", PATIENCE)
    async with embeddings_server() as server:
        await rig.reconfigure(embeddings={"base_url": server.url})
        await add_note(rig.database, handbook("Each invoice is due in May.", PARKING), title="h.md")
        yield server
        await rig.knowledge.notes.aclose()


async def test_a_chinese_question_finds_an_english_note(rig, server, chat):
    await add_note(rig.database, "A secret on parking.", Audience(people=frozenset([CAROL])))
    await chat.write(IN_CHINESE)
    assert texts(rig.companion.briefing).startswith(PARKING)
    assert "secret" not in repr(server.texts)


async def test_a_restart_pays_only_for_the_question_but_another_model_for_all(rig, server, chat):
    await chat.write(IN_CHINESE)
    paid, server.texts = len(server.texts), []
    await rig.restart()
    await chat.write(IN_CHINESE)
    assert server.texts == [IN_CHINESE]
    assert texts(rig.companion.briefing).startswith(PARKING)
    await rig.reconfigure(embeddings={"base_url": server.url, "model": "another"})
    await chat.write(IN_CHINESE)
    assert len(server.texts) == 1 + paid


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 500},
        {"status": 400},
        {"status": 401},
        {"text": "<html>"},
        {"text": '{"data": []}'},
        {"text": '{"data": [{"embedding": []}]}'},
        {"text": '{"data": [{"embedding": "AAAA"}]}'},
    ],
)
async def test_a_failing_server_leaves_the_words_and_fails_the_check(rig, server, chat, answer):
    server.answer = lambda: web.Response(**answer)
    await chat.write("parking?")
    assert texts(rig.companion.briefing).startswith(PARKING)
    assert (await try_embeddings(rig.config.embeddings)).verdict is Verdict.FAILED


async def test_a_working_server_passes_the_check(rig, server):
    assert (await try_embeddings(rig.config.embeddings)).verdict is Verdict.OK


async def test_a_slow_server_holds_up_no_turn_and_serves_a_later(rig, server, chat, monkeypatch):
    server.is_open.clear()
    with monkeypatch.context() as patch:
        patch.setattr(meanings, "DEADLINE_SECONDS", 0.01)
        await chat.write("parking?")
    assert texts(rig.companion.briefing).startswith(PARKING)
    server.is_open.set()
    await eventually(lambda: not rig.knowledge.notes._meanings._tasks)
    await chat.write(IN_CHINESE)
    assert texts(rig.companion.briefing).startswith(PARKING)
