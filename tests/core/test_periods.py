from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bridge.core.periods import Period, periods_meant
from bridge.core.time_words import looks_like_a_time
from bridge.core.zones import zones_meant

SHANGHAI = ZoneInfo("Asia/Shanghai")


def at(text):
    """On the owner's clock, around the turn of the year."""
    year = 2026 if text.startswith("12") else 2027
    return datetime.fromisoformat(f"{year}-{text}").replace(tzinfo=SHANGHAI).astimezone(UTC)


def period(text):
    return Period(*map(at, reversed(text.split(" to "))))


WEDNESDAY_NOON = at("12-23 12:00")
MINUTES = {
    1.5: ["90s", "一分半"],
    15: ["a quarter of an hour", "一刻钟"],
    20: ["二十分钟", "until in 20 min", "到20分钟后", "20分钟内"],
    30: ["half an hour", "for half an hour", "a half hour", "半小时", "半个钟头", "３０分钟"],
    40: ["40 mins please", "四十分钟吧。", "40 minutes or so.", "40 min from now", "40m at most"],
    45: ["forty-five minutes", "three quarters of an hour"],
    65: ["一小时零五分钟"],
    90: ["an hour and a half", "1h30m", "1.5h", "一个半小时", "1小时30分", "一小时半"],
    120: ["for two hours", "a couple of hours", "兩個小時", "两个钟头", "俩小时", "一百二十分钟"],
    135: ["2 hours and 15 minutes"],
    150: ["two and a half hours"],
    720: ["半天", "half a day"],
    2880: ["两天", "for the next 2 days"],
    4320: ["3d"],
    10080: ["a week", "一周", "一个星期"],
    43200: ["a month", "一个月"],
}
PERIODS = {
    "01-03": [
        *("until Jan 3", "until 3 Jan", "until 2027-01-03", "until the 3rd", "到1月3号", "到3号"),
        *("到一月三日", "到二〇二七年一月三日", "until Sunday, January 3rd, 2027", "1月3号之前"),
        *("until 20270103", "到1月3号吧", "until Jan 3, please"),
    ],
    "01-03 09:30": ["until January 3rd at 9:30am", "until 2027-01-03T09:30"],
    "12-23 18:00": ["until 18:00", "6 p.m.", "until tonight", "到傍晚6点"],
    "12-23 18:30": ["until half past six pm", "到下午六点半", "18.30", "till 18h30"],
    "12-23 20:00": ["until 8 tonight", "until today 8", "until 8 in the evening"],
    "12-23 22:00": ["今晚十点"],
    "12-24": ["until midnight", "晚上12点", "until the end of the day", "到明天"],
    "12-24 01:00": ["今晚1点", "until tonight at 1am", "到凌晨一点"],
    "12-24 08:00": ["tomorrow at 8am", "明早八点", "到明天早上"],
    "12-24 08:05": ["明早八点零五分", "明早8点5分"],
    "12-24 09:00": ["until 9am"],
    "12-24 12:00": ["until noon tomorrow", "到明天中午"],
    "12-24 15:30": ["到明天下午三点半"],
    "12-25": ["until friday", "until the day after tomorrow", "到後天", "到周五", "到这周五"],
    "12-26": ["through friday", "until the weekend", "到周末"],
    "12-27": ["到礼拜天"],
    "12-28": [
        "until the end of the week",
        "until next Monday",
        "until 28/12",
        "until 12/28",
        "到下周一",
        "until next week",
    ],
    "12-21 to 12-28": ["all week"],
    "12-28 08:00": ["till Monday morning"],
    "12-28 09:00": ["到下週一早上９點", "until monday next week 9am"],
    "12-28 13:00": ["到周一13点", "到周一中午一点"],
    "12-28 to 01-04": [
        *("28 Dec to 3 Jan", "from Dec 28th until Jan 3rd", "12月28号到1月3号", "next week"),
        *("从下周一到周日", "2026-12-28 - 2027-01-03", "from monday for a week", "下周一开始七天"),
    ],
    "12-28 to 12-31": ["Dec 28-30", "28-30 Dec", "12月28日至30日"],
    "12-20 to 01-04": ["20 Dec to 3 Jan"],
    "12-23 to 12-24": ["today", "for the rest of the day", "今天", "for today", "一整天"],
    "12-24 to 12-25": ["all day tomorrow", "明天全天"],
    "12-26 to 12-28": ["this weekend", "over the weekend", "周末全天"],
    "12-23 18:00 to 12-24 09:00": ["晚上6点到早上9点", "6pm to 9am"],
    "12-24 14:00 to 12-24 16:00": ["tomorrow 2-4pm", "明天下午2点到4点"],
    "12-25 18:00 to 12-28 08:00": ["friday evening to monday morning"],
}


def cases(table):
    return [(text, meaning) for meaning, texts in table.items() for text in texts]


@pytest.mark.parametrize(("text", "minutes"), cases(MINUTES))
def test_a_length_is_read_as_people_write_it(text, minutes):
    end = WEDNESDAY_NOON + timedelta(minutes=minutes)
    assert periods_meant(text, WEDNESDAY_NOON, SHANGHAI) == [Period(end)]


@pytest.mark.parametrize(("text", "meaning"), cases(PERIODS))
def test_a_period_is_read_as_people_write_it(text, meaning):
    assert periods_meant(text, WEDNESDAY_NOON, SHANGHAI) == [period(meaning)]


@pytest.mark.parametrize(
    ("text", "now", "meanings"),
    [
        ("until 3/1", "12-23 12:00", ["01-03", "03-01"]),
        ("until 8", "12-23 12:00", ["12-23 20:00", "12-24 08:00"]),
        ("until six o'clock", "12-23 12:00", ["12-23 18:00", "12-24 06:00"]),
        ("到8点", "12-23 12:00", ["12-23 20:00", "12-24 08:00"]),
        ("until next friday", "12-23 12:00", ["12-25", "01-01"]),
        ("tomorrow", "12-23 12:00", ["12-24", "12-24 to 12-25"]),
        ("for friday", "12-23 12:00", ["12-25", "12-25 to 12-26"]),
        ("until 10:30", "12-23 21:00", ["12-23 22:30", "12-24 10:30"]),
        ("until 12:30", "12-23 23:00", ["12-24 00:30", "12-24 12:30"]),
        ("until 10:30", "12-23 09:00", ["12-23 10:30"]),
        ("until 18h", "12-23 12:00", ["12-23 18:00", "12-24 06:00"]),
        ("明早八点", "12-23 01:00", ["12-23 08:00", "12-24 08:00"]),
        ("mon-fri", "12-25 12:00", ["12-21 to 12-26", "12-28 to 01-02"]),
    ],
)
def test_a_text_with_two_meanings_gives_both(text, now, meanings):
    assert periods_meant(text, at(now), SHANGHAI) == list(map(period, meanings))


@pytest.mark.parametrize(
    "text",
    [
        *(
            "30",
            "until Feb 30",
            "2 hours banana",
            "两三个小时",
            "一百五分钟",
            "a while",
            "for a sec",
        ),
        *("until Dec 22", "until Dec 23", "5 Jan to 3 Jan", "until Monday 3 Jan", "until 5pm EST"),
        *("到13月1号", "一会儿", "几天", "这两天", "到月底", "到上周一", "到1点前后"),
    ],
)
def test_what_is_past_vague_or_impossible_is_refused_yet_seen_to_be_a_time(text):
    assert periods_meant(text, WEDNESDAY_NOON, SHANGHAI) == []
    assert looks_like_a_time(text)


@pytest.mark.parametrize(
    "text",
    [
        *("in 20 min", "20分钟后", "3天以后"),
        *("every weekend", "weekends", "每周末", "every friday 9am-5pm"),
        *("3 nights", "for one night", "two evenings"),
    ],
)
def test_a_start_a_repetition_or_a_count_of_nights_is_not_taken_for_one_period(text):
    assert periods_meant(text, WEDNESDAY_NOON, SHANGHAI) == []
    assert looks_like_a_time(text)


@pytest.mark.parametrize("name", ["bob", "bob2", "May", "小明", "周杰伦", "王天", "Mary-Jane"])
def test_a_name_is_no_time(name):
    assert periods_meant(name, WEDNESDAY_NOON, SHANGHAI) == []
    assert not looks_like_a_time(name)


@pytest.mark.parametrize(
    ("text", "zone"),
    [("東京時間", "Asia/Tokyo"), ("东八区", "Etc/GMT-8"), ("台灣", "Asia/Taipei")],
)
def test_a_zone_is_named_in_chinese(text, zone):
    assert zones_meant(text) == [zone]
