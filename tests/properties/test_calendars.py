"""Whatever a model, an owner or a calendar's server writes, it is read rightly or refused."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st
from icalendar import Calendar

from bridge.core.cards import Card, CardKind
from bridge.core.limits import HOUR
from bridge.core.names import tidy_name
from bridge.knowledge.calendars.addresses import address_in, host_of
from bridge.knowledge.calendars.faults import Fault
from bridge.knowledge.calendars.intervals import Interval, whole_days
from bridge.knowledge.calendars.parsing import busy_times
from bridge.knowledge.calendars.proposals import Proposal, meeting_file, proposal_on
from bridge.relay.calendars import today
from bridge.relay.tools.times import day_in, moment_in
from tests.properties.strategies import oddities, seeded
from tests.support.calendars import booking, calendar, event

many = settings(seeded, max_examples=200)
zones = st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe"]).map(ZoneInfo)
moments = st.integers(1_767_225_600 // 60, 1_830_000_000 // 60).map(
    lambda minutes: datetime.fromtimestamp(minutes * 60, UTC)
)
YEAR = whole_days(date(2026, 1, 1), date(2026, 12, 31), UTC)
SAMPLE = calendar(booking("20260302T0900", "20260302T1000"), event("DTSTART;VALUE=DATE:20260305"))


def joined(*choices):
    return st.tuples(*(st.sampled_from(each.split("|")) for each in choices)).map("".join)


arguments = oddities | joined(
    "|0000|0001|2026|9999|２０２６|٢٠٢٦",
    "|-01-01|-12-31|-02-30|/3/8|年11月1日",
    "|T| |t",
    "|0:00|02:30|23:59:59.5|24:00|24:01|99:99|1：30",
    "|Z|+14|-1200|+99:99| pm",
)
addresses = joined(
    "|`|<|[a](",
    "|https://|WEBCAL://|http:/|ｈｔｔｐ：／／",
    "|a:b@|@|a:%ff@|:@",
    "|a.test|[::1]|[|例子.test|xn--|a..test|\0",
    "|:80|:99999|:x",
    "|/a|/%|/ b|#|\ud800",
    "|`|>|)",
)


@many
@given(arguments, zones)
def test_any_argument_is_a_time_that_can_be_shown_or_none(argument, zone):
    assert isinstance(day_in(argument), date | None)
    if moment := moment_in(argument, zone, date(2026, 3, 8)):
        assert (
            moment_in(moment.astimezone(zone).isoformat(), zone) or today(moment, zone).year < 1900
        )


@seeded
@given(moments, zones, st.sampled_from(["%Y-%m-%d %H:%M%z", "%Y/%m/%dt%H:%M:%S %z"]))
def test_a_written_time_is_read_back(moment, zone, form):
    written = moment.astimezone(zone).strftime(form)
    assert (moment_in(written, zone), day_in(written)) == (moment, today(moment, zone))


@many
@given(addresses)
def test_any_text_is_an_address_with_a_host_or_none(text):
    if address := address_in(text):
        assert address.startswith(("https://", "http://"))
        assert host_of(address)


@seeded
@given(moments, zones, st.text('a ,;:\\nN\r\n\u2028"%2C好🙂', max_size=150).map(tidy_name))
def test_a_proposal_survives_its_card_and_its_file(start, zone, topic):
    proposal = Proposal(Interval(start, start + HOUR), topic)
    card = Card("id", CardKind.MEETING, 1, 1, "", start, text=proposal.as_text(zone))
    assert proposal_on(card) == proposal
    file = meeting_file(card, proposal.time, topic, "", zone).file.data
    assert Calendar.from_ical(file).events[0]["SUMMARY"] == topic
    assert busy_times(file, proposal.time, zone) == [proposal.time]


@many
@given(st.integers(0, len(SAMPLE)), st.integers(0, 30), st.binary(max_size=3))
def test_a_damaged_file_gives_times_or_a_fault(place, lost, noise):
    data = SAMPLE[:place] + noise + SAMPLE[place + lost :]
    assert isinstance(busy_times(data, YEAR, UTC), list | Fault)


def test_a_file_that_is_cut_short_anywhere_is_a_fault():
    for length in range(len(SAMPLE.rstrip())):
        assert isinstance(busy_times(SAMPLE[:length], YEAR, UTC), Fault)
