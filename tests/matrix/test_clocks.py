"""Events from servers whose clocks are wrong, as Synapse gives them: remote ones have no age."""

from datetime import UTC, datetime, timedelta

import pytest

from bridge.core.limits import DAY, HOUR, MINUTE
from bridge.core.vault import Vault
from bridge.matrix.clocks import Clocks
from bridge.matrix.events import parse_event

BOT, NEAR, FAR = "@bot:near", "@bob:near", "@alice:far"
ROOM = "!room"
SECOND, ZERO = timedelta(seconds=1), timedelta()
either_way = pytest.mark.parametrize("skew", [-40 * MINUTE, 40 * MINUTE], ids=["slow", "fast"])


class Account:
    def __init__(self):
        self.now, self.vault = datetime(2026, 1, 5, 12, tzinfo=UTC), Vault()
        self.restart()
        self.clocks.begin([])

    def restart(self, after=ZERO):
        self.now += after
        self.clocks = Clocks(BOT, self.vault, lambda: self.now)

    def event(self, sender, ago=ZERO, skew=ZERO, **more):
        source = {"event_id": "$e", "type": "m.room.message", "sender": sender}
        source["content"] = {"msgtype": "m.text", "body": "hello"}
        source["origin_server_ts"] = round((self.now - ago + skew).timestamp() * 1000)
        if sender == NEAR:
            source["unsigned"] = {"age": ago // timedelta(milliseconds=1)}
        return source | more

    def sync(self, *timeline, is_portal=False, gaps=()):
        self.clocks.begin(gaps)
        dated = self.clocks.dated(ROOM, timeline, is_portal=is_portal)
        return [parse_event(each, BOT, self.now) for each in dated]

    def ages(self, *timeline):
        return [self.now - message.sent_at for message in self.sync(*timeline)]


@pytest.fixture
def account():
    account = Account()
    account.now += 10 * SECOND
    return account


@either_way
def test_live_messages_happen_as_they_come_and_keep_their_order(account, skew):
    ages = account.ages(account.event(FAR, SECOND, skew), account.event(FAR, ZERO, skew))
    assert ages == [SECOND, ZERO]


def test_an_age_that_was_reckoned_from_a_remote_date_is_not_believed(account):
    event = account.event(FAR, skew=-HOUR, unsigned={"age": 3_600_000})
    assert account.ages(event) == [ZERO]


@either_way
def test_after_an_outage_a_server_is_taken_to_be_as_wrong_as_it_was(account, skew):
    account.sync(account.event(FAR, skew=skew))
    account.restart(after=5 * HOUR)
    ages = account.ages(account.event(FAR, 3 * HOUR, skew), account.event(NEAR, HOUR))
    assert ages == [3 * HOUR, HOUR]


@either_way
def test_the_rooms_order_bounds_a_server_that_is_unknown(account, skew):
    account.restart(after=5 * HOUR)
    between = account.event(FAR, 61 * MINUTE, skew)
    ages = account.ages(account.event(NEAR, 62 * MINUTE), between, account.event(NEAR, HOUR))
    assert ages == sorted(ages, reverse=True)


@pytest.mark.parametrize(("syncs", "age"), [(1, ZERO), (10, HOUR)])
def test_a_room_that_is_unread_for_only_a_moment_is_still_live(account, syncs, age):
    account.sync()
    for _ in range(syncs):
        account.now += 10 * SECOND
        account.sync(gaps=[ROOM])
    (message,) = account.sync(account.event(FAR, HOUR), gaps=[ROOM])
    assert account.now - message.sent_at == age


def test_a_message_that_is_days_late_stays_old(account):
    assert account.ages(account.event(FAR, 3 * DAY)) == [3 * DAY]


def test_a_clock_that_is_right_costs_no_write(account):
    account.sync(account.event(FAR, SECOND), account.event(NEAR))
    assert not account.vault.unsaved()


@pytest.mark.parametrize("ghost", [NEAR, FAR])
def test_a_portals_import_is_told_from_a_slow_clock(account, ghost):
    slow = -40 * MINUTE
    joined = account.event(ghost, skew=slow, type="m.room.member", state_key=ghost)
    account.sync(joined, is_portal=True)
    (imported,) = account.sync(account.event(ghost, skew=slow - HOUR), is_portal=True)
    (live,) = account.sync(account.event(ghost, skew=slow), is_portal=True)
    assert (imported.sent_at, imported.dated) == (account.now, account.now - HOUR)
    assert (live.sent_at, live.dated) == (account.now, account.now)
