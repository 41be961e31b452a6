from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest

from bridge.core.cards import Approval, Card, CardKind
from bridge.core.conversations import Conversation, Owner, Waiting
from bridge.core.decide import (
    Hold,
    Leave,
    Proceed,
    Propose,
    burst_hold,
    decide,
    decide_again,
    decide_draft,
    flaw_of_reply,
    one_turn,
)
from bridge.core.hours import parse_hours
from bridge.core.limits import (
    BURST_WAIT,
    DAY,
    LAST_WORD_WAIT,
    LOOP_WINDOW,
    MAX_REPLY_LENGTH,
    MINUTE,
    Limits,
    Usage,
)
from bridge.core.moments import FOREVER
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room, Roster
from bridge.core.rules import Contact, Mode, Rules
from bridge.core.turns import Turn

NOW = datetime(2026, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)
SOON = NOW + 5 * SECOND
EXPIRY = NOW + DAY
LIMITS = Limits(
    visitor_per_minute=10, visitor_per_day=100, owner_per_day=500, max_age=DAY, max_length=10
)
ROOM = Room(1, "@bot:hs", "!r", Role.CONVERSATION, Presence.PRESENT, "@a:hs", "@b:hs", NOW)
FULL_MINUTE = {"visitor_minute": 10, "oldest_in_minute": SOON - MINUTE}

# Each table is in the order of precedence. A rule is its facts, and the decision that they bring.
OBJECTIONS = [
    ({"sent_at": NOW - DAY}, Leave(Reason.TOO_OLD)),
    ({"has_pending_command": True}, Hold(Reason.COMMAND_PENDING, EXPIRY)),
    ({"misfit": Reason.CROWDED}, Leave(Reason.CROWDED)),
    ({"owner": None}, Leave(Reason.NOT_ENROLLED)),
    ({"owner_wrote_at": NOW - 30 * MINUTE + SECOND}, Leave(Reason.TAKEOVER)),
    ({"is_on": False}, Leave(Reason.OFF)),
    ({"contacts": {"*:hs": Contact(is_allowed=False)}}, Leave(Reason.BLOCKED)),
    ({"only_allowed": True}, Leave(Reason.NOT_ALLOWED)),
    ({"paused_until": SOON}, Leave(Reason.PAUSED)),
    ({"pause": Reason.LOOP}, Leave(Reason.LOOP)),
    ({"account": "@a:hs", "is_bridged": True}, Leave(Reason.BRIDGED)),
    ({"mode": Mode.WATCH}, Leave(Reason.WATCHED)),
    ({"hours": parse_hours("9-17"), "timezone": "UTC"}, Leave(Reason.OUTSIDE_HOURS)),
    ({"hours": parse_hours("0-17")}, Leave(Reason.NO_ZONE)),
    ({"is_unsigned": True}, Hold(Reason.UNSIGNED, EXPIRY)),
]
BACKEND_HOLDS = [
    ({"fault": Reason.BAD_TOKEN}, Hold(Reason.BAD_TOKEN, EXPIRY)),
    ({"held_until": SOON}, Hold(Reason.RATE_LIMITED, SOON)),
]
RETRYING = ({"retry_at": SOON}, Hold(Reason.RETRYING, SOON))
BEFORE_A_TURN = [
    *OBJECTIONS,
    ({"text": ""}, Hold(Reason.AWAITING_KEY, EXPIRY)),
    ({"text": "x" * 11}, Leave(Reason.TOO_LONG)),
    ({"mode": Mode.AWAY}, Hold(Reason.GRACE, NOW + 5 * MINUTE)),
    *BACKEND_HOLDS,
    ({"owner_day": 500}, Leave(Reason.OWNER_DAILY_LIMIT)),
    ({"visitor_day": 100}, Leave(Reason.VISITOR_DAILY_LIMIT)),
    (FULL_MINUTE | {"visitor_loop_window": 40}, Leave(Reason.LOOP)),
    (FULL_MINUTE, Hold(Reason.MINUTE_LIMIT, SOON)),
]
WITHIN_A_TURN = [*OBJECTIONS, *BACKEND_HOLDS, RETRYING]


def having(facts, value):
    names = {field.name for field in fields(value)}
    return replace(value, **{name: fact for name, fact in facts.items() if name in names})


def conversation(facts):
    owner = having(facts, Owner("@a:hs", "pouchy", "token", rules=having(facts, Rules())))
    roster = having(facts, Roster())
    return having(facts, Conversation(having(facts, ROOM), roster, "@b:hs", owner))


def message(text="hello"):
    return Waiting(1, "$event", text, NOW)


def first(facts):
    usage = having(facts, Usage())
    return decide(having(facts, message()), conversation(facts), usage, LIMITS, NOW)


def again(facts):
    turn = having(facts, Turn("turn", ROOM.key, NOW))
    return decide_again(turn, having(facts, message()), conversation(facts), LIMITS, NOW)


@pytest.mark.parametrize(("facts", "decision"), BEFORE_A_TURN)
def test_each_rule_stops_a_message(facts, decision):
    assert first(facts) == decision


@pytest.mark.parametrize(("facts", "decision"), WITHIN_A_TURN)
def test_each_rule_stops_a_turn(facts, decision):
    assert again(facts) == decision


@pytest.mark.parametrize(("judge", "rules"), [(first, BEFORE_A_TURN), (again, WITHIN_A_TURN)])
def test_the_earlier_of_any_two_rules_wins(judge, rules):
    for (facts, decision), (later_facts, _) in combinations(rules, 2):
        assert judge(later_facts | facts) == decision, later_facts


@pytest.mark.parametrize(
    "facts",
    [
        {},
        {"sent_at": NOW - DAY + SECOND},
        {"text": "x" * 10},
        {"held_until": NOW},
        {"owner_wrote_at": NOW - 30 * MINUTE},
        {"owner_wrote_at": SOON, "takeover": timedelta()},
        {"paused_until": NOW},
        {"mode": Mode.DRAFT},
        {"mode": Mode.AWAY, "sent_at": NOW - 5 * MINUTE},
        {"mode": Mode.AWAY, "hours": parse_hours("9-17"), "away_until": SOON},
        {"hours": parse_hours("9-24"), "timezone": "UTC", "sent_at": NOW - SECOND},
        {"is_bridged": True},
        {"account": "@a:hs", "is_bridged": True, "answers_bridged": True},
        {"owner_day": 499, "visitor_day": 99},
        FULL_MINUTE | {"visitor_minute": 9, "visitor_loop_window": 40},
    ],
)
def test_a_message_just_within_a_rule_proceeds(facts):
    assert first(facts) == Proceed()


def test_length_is_counted_in_utf16():
    assert first({"text": "🙂" * 5}) == Proceed()
    assert first({"text": "🙂" * 6}) == Leave(Reason.TOO_LONG)


def test_a_retry_that_is_due_proceeds():
    assert again({"retry_at": NOW}) == Proceed()


@pytest.mark.parametrize(("facts", "decision"), [*OBJECTIONS, RETRYING])
def test_a_stored_reply_still_obeys_the_owner_and_the_room(facts, decision):
    assert again(facts | {"has_reply": True}) == decision


@pytest.mark.parametrize("facts", [facts for facts, _ in BACKEND_HOLDS])
def test_a_stored_reply_does_not_wait_for_the_backend(facts):
    assert again(facts | {"has_reply": True}) == Proceed()


SHOWN = {"approval": Approval.PENDING, "created_at": NOW}
APPROVED = SHOWN | {"approval": Approval.APPROVED}
LAPSED = {"created_at": NOW - LIMITS.draft_lifetime}


@pytest.mark.parametrize(
    ("facts", "is_overtaken", "decision"),
    [
        ({}, True, Proceed()),
        ({"mode": Mode.DRAFT}, False, Propose()),
        ({"mode": Mode.DRAFT}, True, Leave(Reason.OVERTAKEN)),
        (SHOWN, False, Hold(Reason.DRAFT_PENDING, NOW + LIMITS.draft_lifetime)),
        (SHOWN | LAPSED, False, Leave(Reason.DRAFT_EXPIRED)),
        (SHOWN | {"approval": Approval.DROPPED}, True, Leave(Reason.DRAFT_DROPPED)),
        (SHOWN | {"approval": Approval.REWRITTEN}, False, Proceed()),
        (APPROVED, False, Proceed()),
        (APPROVED, True, Leave(Reason.OVERTAKEN)),
        (APPROVED | LAPSED, False, Leave(Reason.DRAFT_EXPIRED)),
    ],
)
def test_a_draft_goes_only_if_approved_fresh_and_not_overtaken(facts, is_overtaken, decision):
    turn = Turn("turn", ROOM.key, NOW)
    draft = having(facts, Card("card", CardKind.DRAFT, 1, ROOM.key, turn.id, NOW))
    waiting = [replace(message(), turn=turn.id), *[message()] * is_overtaken]
    state = {"turn": turn, "waiting": waiting, "draft": draft if "approval" in facts else None}
    assert decide_draft(turn, replace(conversation(facts), **state), LIMITS, NOW) == decision


@pytest.mark.parametrize(
    ("ages", "typing_until", "until"),
    [
        ([0], None, None),
        ([0], NOW, None),
        ([0], FOREVER, NOW + BURST_WAIT),
        ([5, 0], FOREVER, NOW + BURST_WAIT - 5 * SECOND),
        ([BURST_WAIT.seconds, 0], FOREVER, None),
        ([5], NOW, NOW + LAST_WORD_WAIT),
        ([5], NOW - LAST_WORD_WAIT, None),
    ],
)
def test_a_typist_is_waited_for_up_to_a_bound(ages, typing_until, until):
    messages = [replace(message(), sent_at=NOW - age * SECOND) for age in ages]
    assert burst_hold(messages, typing_until, NOW) == (until and Hold(Reason.TYPING, until))


def time_to_trip(writes_at):
    """How long the loop breaker takes, for a visitor who has written at the seconds that pass."""
    limits, turns, is_waiting = replace(LIMITS, visitor_per_day=10_000), [], False
    for second in range(1200):
        now = NOW + second * SECOND
        if not (is_waiting := is_waiting or writes_at(second)):
            continue
        in_minute = [start for start in turns if start > now - MINUTE]
        usage = Usage(
            visitor_loop_window=sum(start > now - LOOP_WINDOW for start in turns),
            visitor_minute=len(in_minute),
            oldest_in_minute=min(in_minute, default=None),
        )
        match decide(message(), conversation({}), usage, limits, now):
            case Proceed():
                turns.append(now)
                is_waiting = False
            case Leave(Reason.LOOP):
                return now - NOW
    return None


@pytest.mark.parametrize("pace", [1, 2, 5])
def test_the_loop_breaker_trips_after_three_minutes_of_a_full_limit(pace):
    time_to_fill = LIMITS.visitor_per_minute * pace * SECOND
    assert time_to_trip(lambda second: second % pace == 0) == 3 * MINUTE + time_to_fill


@pytest.mark.parametrize(
    "writes_at",
    [lambda second: second < 150, lambda second: second % 300 < 90, lambda second: second % 7 == 0],
    ids=["one long burst", "bursts with rests", "steady, just under the limit"],
)
def test_the_loop_breaker_spares_a_lively_visitor(writes_at):
    assert time_to_trip(writes_at) is None


@pytest.mark.parametrize(
    ("texts", "question"),
    [
        (["abcd", "efghi", "j"], "abcd\nefghi"),
        (["abcd", "efghij", "k"], "abcd"),
        (["🙂🙂🙂", "🙂🙂"], "🙂🙂🙂"),
        (["0123456789"], "0123456789"),
    ],
)
def test_a_turn_merges_the_leading_messages_that_fit(texts, question):
    taken = one_turn([message(text) for text in texts], LIMITS)
    assert "\n".join(each.text for each in taken) == question


def test_only_an_empty_or_endless_reply_is_flawed():
    assert flaw_of_reply("x" * MAX_REPLY_LENGTH) is None
    assert flaw_of_reply("x" * (MAX_REPLY_LENGTH + 1)) is Reason.REPLY_TOO_LONG
    assert flaw_of_reply(" \n\u3000") is Reason.EMPTY_REPLY
