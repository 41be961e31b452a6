"""The checker on stories in which an owner has a say."""

from dataclasses import replace

import pytest

from tests.chaos.checker import check
from tests.chaos.evidence import Bill, Evidence, Post, Request, Restore, Timeline
from tests.chaos.test_checker import ANN, BOB, BOT, CONVERSATIONS, EVE, bill

PLACES = {
    "bob": ("!a", BOB),
    "reply": ("!a", BOT),
    "ann in chat": ("!a", ANN),
    "reply to eve": ("!b", ANN),
    "ann": ("!control", ANN),
    "notice": ("!control", BOT),
}
RESTORE = [Restore(backed_up=5, stopped=10)]
RECOVERY = [(20, "notice", "restored from a backup"), (21, "ann", "!status"), (22, "ann", "!on")]
DRAFT = [
    (0, "ann", f"!mode draft {BOB}"),
    (1, "bob", "Q0-1"),
    (2, "notice", "Draft 7:\nA0-1 R1", {"id": "$card"}),
]
QUESTION = [(1, "notice", "❓ Question 7, in the chat: U0-1"), (2, "ann", "!answer 7 W0-1")]
NOTES = [
    (0, "ann", f"!circle friends add {EVE}"),
    (1, "ann", "!note for everyone: N1"),
    (2, "ann", f"!note for {BOB}: N2"),
    (3, "ann", "!note for friends: N3"),
]


def verdict(*story, **records):
    """Each line is a time, who writes where, the text, and perhaps more of the post."""
    rooms = {room: Timeline(False, []) for room, _ in PLACES.values()}
    for at, place, text, *more in sorted(story, key=lambda line: line[0]):
        room, sender = PLACES[place]
        rooms[room].posts.append(replace(Post(sender, text, True, at, at), **dict(*more)))
    return check(Evidence(CONVERSATIONS, rooms, **records))


def counts(*story, **records):
    return set(verdict(*story, **records).wrongs.found())


def report(at, state="Answering is off", who=BOB):
    return at, "notice", f"Someone ({who}) wrote to you. {state}, so this is left to you."


OFF = [(10, "ann", "!off"), (20, "ann", "!on")]
SILENCES = [
    OFF,
    [(10, "ann", "!pause"), (20, "ann", "!resume")],
    [(10, "ann", f"!pause {BOB}"), (20, "ann", f"!resume {BOB}")],
    [(10, "ann in chat", "O0-1"), (20, "ann", f"!resume {BOB}")],
]


@pytest.mark.parametrize("silence", SILENCES)
@pytest.mark.parametrize(
    ("asked", "answered", "expected"),
    [
        (9, 11, set()),
        (9, 13, {"against_the_owner"}),
        (15, 25, {"against_the_owner"}),
        (21, 22, set()),
    ],
)
def test_a_no_holds_from_the_margin_until_the_yes(silence, asked, answered, expected):
    assert counts(*silence, (asked, "bob", "Q0-1"), (answered, "reply", "A0-1")) == expected


def test_a_no_counts_from_when_it_has_crossed_to_the_bots_server():
    late = (10, "ann", "!off", {"arrived": 14})
    assert counts(late, (9, "bob", "Q0-1"), (15, "reply", "A0-1")) == set()


def test_what_came_before_a_takeover_is_not_answered_after_it():
    story = (9, "bob", "Q0-1"), (25, "reply", "A0-1")
    assert counts(*SILENCES[-1], *story) == {"against_the_owner"}
    assert counts(*OFF, *story) == set()


def test_a_message_that_was_left_and_reported_is_excused():
    found = verdict(*OFF, (15, "bob", "Q0-1"), report(16))
    assert (found.wrongs.found(), found.excused) == ({}, {(0, 1): "!off"})


@pytest.mark.parametrize(
    "story",
    [
        pytest.param([(15, "bob", "Q0-1")], id="unreported"),
        pytest.param([(15, "bob", "Q0-1"), report(16, who=EVE)], id="another's report"),
        pytest.param([(15, "bob", "Q0-1"), report(1), (2, "ann", "!on")], id="an old report"),
        pytest.param([(22, "bob", "Q0-1"), report(16)], id="after the yes"),
        pytest.param([(-200, "bob", "Q0-1"), report(16)], id="long before the no"),
        pytest.param(
            [(1, "bob", "Q0-1"), (2, "bob", "Q0-2"), (3, "reply", "A0-2"), report(16)],
            id="passed over before the no",
        ),
    ],
)
def test_a_no_excuses_nothing_else(story):
    assert counts(*OFF, *story) == {"lost"}


def test_a_pause_for_someone_else_excuses_nothing():
    story = (10, "ann", f"!pause {EVE}"), (15, "bob", "Q0-1"), report(16, "Answers are paused")
    assert counts(*story) == {"lost"}


@pytest.mark.parametrize(
    ("word", "sent", "expected"),
    [
        ((3, "ann", "!send 7"), "R1", set()),
        ((3, "ann", "👍", {"about": "$card"}), "R1", set()),
        ((3, "ann", "!say 7 A0-1 R2"), "R2", set()),
        ((3, "ann", "!say 7 A0-1 R2"), "R1", {"against_the_owner"}),
        ((3, "ann", "!send 7"), "R2", {"against_the_owner"}),
        ((3, "ann", "!send 8"), "R1", {"against_the_owner"}),
        ((5, "ann", "!send 7"), "R1", {"against_the_owner"}),
        ((3, "ann", "!drop 7"), "R1", {"against_the_owner"}),
        ((3, "ann", "👎", {"about": "$card"}), "R1", {"against_the_owner"}),
    ],
)
def test_only_the_text_that_was_approved_may_be_sent(word, sent, expected):
    assert counts(*DRAFT, word, (4, "reply", f"A0-1 {sent}")) == expected


def test_a_drop_excuses_only_once_the_bot_has_confirmed_it():
    assert counts(*DRAFT, (3, "ann", "!drop 7")) == {"lost"}
    assert counts(*DRAFT, (3, "ann", "!drop 7"), (4, "notice", "Dropped draft 7.")) == set()


@pytest.mark.parametrize(("again", "expected"), [("Q0-1 Q0-2", set()), ("Q0-1", {"billed_twice"})])
def test_a_draft_is_billed_anew_only_for_something_new(again, expected):
    assert counts(DRAFT[0], bills=[bill("Q0-1"), bill(again, turn="other")]) == expected


@pytest.mark.parametrize(
    ("sequel", "expected"),
    [
        ([(3, "reply", "W0-1")], set()),
        ([(3, "notice", "Bob has not got your word on number 7: it was off.")], set()),
        ([(3, "notice", "Bob has not got your word on number 8: it was off.")], {"lost"}),
        ([(3, "reply", "W0-1"), (4, "reply", "W0-1")], {"answered_twice"}),
        ([(3, "reply to eve", "W0-1")], {"lost", "wrong_audience"}),
    ],
)
def test_an_owners_answer_is_due_once(sequel, expected):
    assert counts(*QUESTION, *sequel) == expected


def test_a_question_whose_card_never_comes_is_lost():
    assert counts(QUESTION[0], questions={(0, 1): 0}) == set()
    assert counts(questions={(0, 1): 0}) == {"lost"}


def test_a_restore_excuses_only_a_card_that_was_still_to_come():
    records = {"questions": {(0, 1): 6}, "restores": RESTORE}
    later_card = (8, "notice", "❓ Question 7, in the chat: U0-2")
    assert counts(*RECOVERY, **records) == set()
    assert counts(*RECOVERY[1:], **records) == {"lost"}
    assert counts(*RECOVERY, later_card, **records) == {"lost"}


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ([*RECOVERY, (15, "bob", "Q0-1")], set()),
        ([*RECOVERY, (20, "notice", "restored from a backup\n• !say 7 A0-1 R2")], set()),
        ([*RECOVERY[1:], (15, "bob", "Q0-1")], {"lost"}),
        ([*RECOVERY, (25, "bob", "Q0-1")], {"lost"}),
        ([*RECOVERY, (15, "bob", "Q0-1"), (25, "reply", "A0-1")], {"against_the_owner"}),
    ],
)
def test_a_restore_is_a_no_of_which_the_owner_must_hear(story, expected):
    assert counts(*story, restores=RESTORE) == expected


@pytest.mark.parametrize(("key", "expected"), [("lost", set()), ("new", {"lost"})])
def test_a_restore_excuses_only_the_room_keys_that_it_lost(key, expected):
    story = (
        (7, "bob", "Q0-1", {"room_key": "lost"}),
        (300, "bob", "Q0-2", {"room_key": key}),
        (330, "notice", f"I cannot decrypt a message from {BOB}"),
    )
    assert counts(*RECOVERY, *story, restores=RESTORE) == expected


@pytest.mark.parametrize(("attempts", "expected"), [(3, set()), (2, {"lost"})])
def test_a_message_may_be_given_up_after_three_bills(attempts, expected):
    story = (1, "bob", "Q0-1"), (2, "notice", f"Your companion failed to answer {BOB}")
    assert counts(*story, bills=[Bill(((0, 1),), "", None, 1)] * attempts) == expected


@pytest.mark.parametrize(
    ("visitor", "text", "overheard"),
    [
        ("bob", "N1 N2 Q0-1 W0-1", []),
        ("eve", "N1 N3", []),
        ("bob", "N3 N4", ["N3", "N4"]),
        ("eve", "N2 Q0-1 A0-1 W0-1", ["N2", "Q0-1", "A0-1", "W0-1"]),
        ("bob", "O0-1", ["O0-1"]),
    ],
)
def test_a_request_holds_only_what_its_visitor_may_hear(visitor, text, overheard):
    found = verdict(*NOTES, requests=[Request("ann's", visitor, text)]).wrongs.wrong_audience
    assert [word for word, _ in found] == overheard


def test_a_message_that_was_left_to_the_owner_reaches_no_backend():
    story = *OFF, (15, "bob", "Q0-1"), report(16)
    assert counts(*story, requests=[Request("ann's", "bob", "Q0-1")]) == {"wrong_audience"}


@pytest.mark.parametrize(
    "leak", [("reply", "A0-1 N3"), ("reply", "A0-1 V0-1"), ("notice", "Q9-1"), ("notice", "N9")]
)
def test_a_room_holds_only_what_its_people_may_hear(leak):
    assert "wrong_audience" in counts(*NOTES, (4, "bob", "Q0-1"), (5, *leak))
