"""The short form of `make test-leaks`, and that its check can fail."""

import pytest

from bridge.store.queries import notes
from bridge.store.queries.transcripts import Transcripts
from tests.leaks.backends import BACKENDS, OpenAi, Pouchy
from tests.leaks.run import act_out, random_steps
from tests.leaks.story import Story

FOR_BOB = 1


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(dict.fromkeys(BACKENDS))))
async def test_no_request_holds_a_word_that_its_visitor_may_not_hear(tmp_path, seed, kind):
    steps = [(Story.note, FOR_BOB, 0), (Story.write, 0, 0), (Story.revoke_in_mid_turn, 0, 0)]
    oracle, turns = await act_out(tmp_path, kind, [*steps, *random_steps(seed, 60)])
    assert oracle.leaks == []
    assert turns >= 15
    assert oracle.heard["note"]


async def test_a_judge_that_admits_everyone_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(notes, "may_hear", lambda *_: True)
    oracle, _ = await act_out(tmp_path, Pouchy, [(Story.note, FOR_BOB, 0), (Story.write, 1, 0)])
    assert oracle.leaks


async def test_a_removal_that_leaves_the_history_is_caught(tmp_path, monkeypatch):
    async def keep(*_):
        pass

    monkeypatch.setattr(Transcripts, "withhold_replies_since", keep)
    write = Story.write, 0, 0
    steps = [(Story.note, FOR_BOB, 0), write, (Story.unnote, 0, 0), write]
    oracle, _ = await act_out(tmp_path, OpenAi, steps)
    assert oracle.leaks


async def test_a_quoted_confirmation_of_a_meeting_does_not_bring_a_note_back(tmp_path):
    steps = [(Story.share_calendar, 0, 0), (Story.note, FOR_BOB, 0), (Story.write, 0, 0)]
    steps += [(Story.judge, 0, 0), (Story.unnote, 0, 0), (Story.quote, 0, 2)]
    oracle, turns = await act_out(tmp_path, OpenAi, steps)
    assert (oracle.leaks, turns) == ([], 2)
