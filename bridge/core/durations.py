"""Lengths of time as people write them: `90s`, `1h30m`, `2 hours`, `30分钟`."""

import re
import unicodedata
from datetime import timedelta

LONGEST_DURATION = timedelta(days=3650)
_MAX_TEXT_LENGTH = 64

_SECOND, _MINUTE, _HOUR, _DAY, _WEEK = 1, 60, 3600, 86_400, 604_800
_SPELLINGS = {
    _SECOND: "s sec secs second seconds 秒 秒钟 秒鐘",
    _MINUTE: "m min mins minute minutes 分 分钟 分鐘",
    _HOUR: "h hr hrs hour hours 小时 小時 个小时 個小時",
    _DAY: "d day days 天",
    _WEEK: "w week weeks 周 週 星期 个星期 個星期",
}
_UNITS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}
_TERM = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*([^\W\d]+)")
_TERMS = re.compile(rf"{_TERM.pattern}(?:[\s,]*(?:and\s+)?{_TERM.pattern})*")


def parse_duration(text: str) -> timedelta | None:
    """The duration to the second, or None if the text is not one or exceeds ten years.

    A bare number is not a duration: guessing its unit would be wrong by a factor of sixty.
    """
    # NFKC turns the full-width digits and spaces of a Chinese keyboard into ASCII.
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if len(text) > _MAX_TEXT_LENGTH or not _TERMS.fullmatch(text):
        return None
    terms = _TERM.findall(text)
    if any(unit not in _UNITS for _, unit in terms):
        return None
    seconds = round(sum(float(amount) * _UNITS[unit] for amount, unit in terms))
    return timedelta(seconds=seconds) if seconds <= LONGEST_DURATION.total_seconds() else None


def format_duration(duration: timedelta) -> str:
    """The short form that `parse_duration` reads back, such as `1h30m`."""
    return "".join(f"{amount}{unit}" for amount, unit in terms_of(duration))


def terms_of(duration: timedelta) -> list[tuple[int, str]]:
    """Its days, hours, minutes and seconds, where it has any; `(0, "s")` if none is left."""
    seconds = max(0, round(duration.total_seconds()))
    terms = []
    for unit in "dhms":
        amount, seconds = divmod(seconds, _UNITS[unit])
        if amount:
            terms.append((amount, unit))
    return terms or [(0, "s")]
