from datetime import timedelta

import pytest

from bridge.core.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    "text",
    [
        *("5400s", "90m", "1h30m", "1.5h", " 1H 30M ", "90 min", "1 hour and 30 minutes"),
        *("1 hr, 30 mins", "90分钟", "1小时30分", "1个小时 30 分钟", "９０\u3000分钟"),
    ],
)
def test_a_duration_is_read_however_it_is_spelled(text):
    assert parse_duration(text) == timedelta(minutes=90)


@pytest.mark.parametrize(
    "text",
    ["", "15", "h", "1h30", "-5m", "1,5h", "1e3s", "5ms", "2 moons", "3651d", "9" * 400 + "s"],
)
def test_what_is_unclear_or_endless_is_no_duration(text):
    assert parse_duration(text) is None


@pytest.mark.parametrize("text", ["0s", "45s", "1h30m", "7d", "1d2h3m4s", "3650d"])
def test_a_formatted_duration_reads_back(text):
    assert format_duration(parse_duration(text)) == text


def test_a_time_that_has_run_out_shows_as_zero():
    assert format_duration(timedelta(seconds=-5)) == "0s"
