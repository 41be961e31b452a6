from zoneinfo import available_timezones

import pytest

from bridge.core.zones import _COMMON_NAMES, is_seasonal_offset, zones_meant


@pytest.mark.parametrize(
    ("text", "zones"),
    [
        ("asia/shanghai", ["Asia/Shanghai"]),
        ("北京时间", ["Asia/Shanghai"]),
        ("New York", ["America/New_York"]),
        ("EST", ["America/New_York"]),
        ("Pacific Time", ["America/Los_Angeles"]),
        ("MST", ["America/Denver", "America/Phoenix"]),
        ("GMT", ["Europe/London", "UTC"]),
        ("utc", ["UTC"]),
        ("UTC+8", ["Etc/GMT-8"]),
        ("+08:00", ["Etc/GMT-8"]),
        ("GMT -10", ["Etc/GMT+10"]),
        ("UTC+5:30", []),
        ("UTC+25", []),
        ("Asia", []),
        ("../UTC", []),
        ("", []),
    ],
)
def test_a_zone_is_found_by_name_city_or_offset(text, zones):
    assert zones_meant(text) == zones


def test_every_common_name_stands_for_real_zones():
    assert {zone for zones in _COMMON_NAMES.values() for zone in zones} <= available_timezones()


@pytest.mark.parametrize(
    ("text", "is_seasonal"),
    [("UTC-5", True), ("gmt +1", True), ("-04:00", True), ("UTC+8", False), ("UTC", False)],
)
def test_an_offset_is_seasonal_if_some_place_leaves_it_each_year(text, is_seasonal):
    assert is_seasonal_offset(text, 2026) is is_seasonal
