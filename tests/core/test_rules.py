from datetime import UTC, datetime

import pytest

from bridge.core.hours import parse_hours
from bridge.core.limits import HOUR
from bridge.core.reasons import Reason
from bridge.core.rules import Mode, Rules

BOB, SERVER = "@Bob:Example.org", "*:example.org"
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("person", "server", "only_allowed", "exclusion"),
    [
        (None, None, False, None),
        (None, None, True, Reason.NOT_ALLOWED),
        (None, True, True, None),
        (None, False, False, Reason.BLOCKED),
        (True, False, True, None),
        (False, True, False, Reason.BLOCKED),
    ],
)
def test_the_most_particular_word_admits_a_visitor(person, server, only_allowed, exclusion):
    rules = Rules(only_allowed=only_allowed).with_contact(BOB, is_allowed=person)
    assert rules.with_contact(SERVER, is_allowed=server).exclusion(BOB) is exclusion


@pytest.mark.parametrize("visitor", ["@bob:bad.example.org", "@bob:example.org.evil"])
def test_a_server_covers_no_look_alike(visitor):
    rules = Rules(only_allowed=True).with_contact(SERVER, is_allowed=True)
    assert rules.exclusion(visitor) is Reason.NOT_ALLOWED


def test_a_persons_mode_is_theirs_alone_and_leaves_no_trace_once_lifted():
    rules = Rules().with_contact(BOB, mode=Mode.DRAFT)
    assert (rules.mode_for(BOB), rules.mode_for("@carol:example.org")) == (Mode.DRAFT, Mode.AUTO)
    assert rules.with_contact(BOB, mode=None) == Rules()


@pytest.mark.parametrize(
    ("for_all", "for_bob", "is_paused"),
    [
        (None, None, False),
        (NOON, NOON, False),
        (NOON + HOUR, NOON, True),
        (None, NOON + HOUR, True),
    ],
)
def test_either_pause_holds_until_its_end(for_all, for_bob, is_paused):
    rules = Rules(paused_until=for_all).with_contact(BOB, paused_until=for_bob)
    assert rules.is_paused(BOB, NOON) is is_paused


@pytest.mark.parametrize(
    ("settings", "is_on_duty"),
    [
        ({"timezone": "UTC"}, False),
        ({"timezone": "Asia/Shanghai"}, True),
        ({"away_until": NOON + HOUR}, True),
        ({"away_until": NOON}, False),
    ],
)
def test_duty_is_the_owners_local_hours_or_their_absence(settings, is_on_duty):
    assert Rules(hours=parse_hours("18-9"), **settings).is_on_duty(NOON) is is_on_duty
