"""Time zones, as people name them."""

import re
from datetime import datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from bridge.core.numerals import plain, with_digits

# IANA has some of these as fixed offsets. People mean a place, whose clocks may change in summer.
_COMMON_NAMES = {
    "est edt et eastern 美东 美国东部 纽约": ["America/New_York"],
    "cdt ct central 芝加哥": ["America/Chicago"],
    "mdt mt mountain": ["America/Denver"],
    "pst pdt pt pacific 美西 美国西部 洛杉矶 旧金山 西雅图 san_francisco seattle": [
        "America/Los_Angeles"
    ],
    "akst akdt": ["America/Anchorage"],
    "hst": ["Pacific/Honolulu"],
    "wet west": ["Europe/Lisbon"],
    "cet cest met 柏林 德国": ["Europe/Berlin"],
    "eet eest": ["Europe/Athens"],
    "uk 伦敦 英国": ["Europe/London"],
    "msk": ["Europe/Moscow"],
    "beijing china 北京 上海 广州 深圳 杭州 成都 中国 中国标准": ["Asia/Shanghai"],
    "hkt 香港": ["Asia/Hong_Kong"],
    "台北 台湾": ["Asia/Taipei"],
    "sgt 新加坡": ["Asia/Singapore"],
    "jst japan 东京 日本": ["Asia/Tokyo"],
    "澳门": ["Asia/Macau"],
    "巴黎 法国": ["Europe/Paris"],
    "多伦多": ["America/Toronto"],
    "温哥华": ["America/Vancouver"],
    "india 印度": ["Asia/Kolkata"],
    "kst korea 首尔 韩国": ["Asia/Seoul"],
    "aedt 悉尼": ["Australia/Sydney"],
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
    wanted = _as_key(text)
    if offset := _OFFSET.fullmatch(wanted):
        wanted = f"etc/gmt{-int(offset[1]):+}"  # Their sign is POSIX's.
    return _zones().get(wanted, [])


def is_seasonal_offset(text: str, year: int) -> bool:
    """Whether it is like `UTC-5`, which some places have for only a part of the year."""
    offset = _OFFSET.fullmatch(_as_key(text))
    return offset is not None and timedelta(hours=int(offset[1])) in _seasonal_offsets(year)


def zone_name(zone: tzinfo) -> str:
    """IANA's `Etc/GMT-8` is what everyone else calls UTC+8."""
    name = str(zone)
    if name.startswith("Etc/GMT"):
        return "UTC" + name.removeprefix("Etc/GMT").translate(str.maketrans("+-", "-+"))
    return name


def _as_key(text: str) -> str:
    key = re.sub("(?:_time|_?时间|_?时区)$", "", plain(text).replace(" ", "_"))
    if numbered := re.fullmatch(r"([东西])(\d\d?)区", with_digits(key)):
        return ("+" if numbered[1] == "东" else "-") + numbered[2]
    return key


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
