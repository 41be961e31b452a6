"""Time zones, as people name them."""

import re
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

# IANA has some of these as fixed offsets. People mean a place, whose clocks may change in summer.
_COMMON_NAMES = {
    "est edt et eastern 美东 纽约": ["America/New_York"],
    "cdt ct central": ["America/Chicago"],
    "mdt mt mountain": ["America/Denver"],
    "pst pdt pt pacific 美西 洛杉矶": ["America/Los_Angeles"],
    "akst akdt": ["America/Anchorage"],
    "hst": ["Pacific/Honolulu"],
    "wet west": ["Europe/Lisbon"],
    "cet cest met": ["Europe/Berlin"],
    "eet eest": ["Europe/Athens"],
    "uk 伦敦": ["Europe/London"],
    "msk": ["Europe/Moscow"],
    "beijing china 北京 上海 中国": ["Asia/Shanghai"],
    "hkt 香港": ["Asia/Hong_Kong"],
    "台北": ["Asia/Taipei"],
    "sgt 新加坡": ["Asia/Singapore"],
    "jst 东京": ["Asia/Tokyo"],
    "kst": ["Asia/Seoul"],
    "aedt": ["Australia/Sydney"],
    "nzst nzdt": ["Pacific/Auckland"],
    "cst": ["America/Chicago", "Asia/Shanghai", "America/Mexico_City"],
    "mst": ["America/Denver", "America/Phoenix"],
    "ast": ["America/Halifax", "America/Puerto_Rico", "Asia/Riyadh"],
    "gmt greenwich": ["Europe/London", "UTC"],
    "bst": ["Europe/London", "Asia/Dhaka"],
    "ist": ["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"],
    "aest": ["Australia/Sydney", "Australia/Brisbane"],
}
_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-]\d{1,2})(?::?00)?")


def zones_meant(text: str) -> list[str]:
    """The IANA names that `asia/shanghai`, `New York`, `EST` or `UTC+8` may stand for."""
    wanted = re.sub("(?:_time|_?时间)$", "", "_".join(text.lower().split()))
    if offset := _OFFSET.fullmatch(wanted):
        wanted = f"etc/gmt{-int(offset[1]):+}"  # Their sign is POSIX's.
    return _zones().get(wanted, [])


def is_seasonal_offset(text: str, year: int) -> bool:
    """Whether it is like `UTC-5`, which some places have for only a part of the year."""
    offset = _OFFSET.fullmatch("_".join(text.lower().split()))
    return offset is not None and timedelta(hours=int(offset[1])) in _seasonal_offsets(year)


@cache
def _zones() -> dict[str, list[str]]:
    names = sorted(available_timezones())
    cities = {name.rpartition("/")[2].lower(): [name] for name in names}
    common = {
        name: zones for spellings, zones in _COMMON_NAMES.items() for name in spellings.split()
    }
    return cities | {name.lower(): [name] for name in names} | common


@cache
def _seasonal_offsets(year: int) -> set[timedelta | None]:
    winter_and_summer = (
        {datetime(year, month, 15, tzinfo=ZoneInfo(name)).utcoffset() for month in (1, 7)}
        for name in available_timezones()
    )
    return {offset for both in winter_and_summer if len(both) > 1 for offset in both}
