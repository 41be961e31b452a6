"""Lengths of time as people write them: `90s`, `1h30m`, `half an hour`, `一个半小时`."""

import re
from datetime import timedelta

from bridge.core.numerals import plain, with_digits, without_filler

LONGEST_DURATION = timedelta(days=3650)
_MAX_TEXT_LENGTH = 64

_SECOND, _MINUTE, _HOUR, _DAY, _WEEK = 1, 60, 3600, 86_400, 604_800
_SPELLINGS = {
    _SECOND: "s sec secs second seconds 秒 秒钟",
    _MINUTE: "m min mins minute minutes 分 分钟",
    15 * _MINUTE: "刻钟",
    _HOUR: "h hr hrs hour hours 小时 个小时 钟头 个钟头 个钟",
    _DAY: "d day days 天",
    _WEEK: "w wk wks week weeks 周 星期 个星期 礼拜 个礼拜",
    2 * _WEEK: "fortnight",
    30 * _DAY: "month months 个月",
}
_UNITS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}
_IN_FIGURES = [
    (r"^(?:for )?(?:the next |another |about |around |roughly |maybe )?", ""),
    (r"^(?:接下来的?|未来|大概|大约)|左右$| or so$| at most$| from now$", ""),
    (r"\b(?:an? |1 )?quarter(?: of an)?[ -]hour", "15m"),
    (r"\b3 quarters of an hour", "45m"),
    (r"\ba couple(?: of)? ", "2 "),
    (r"\b(\d+) and a half ", r"\1.5 "),
    (r"\b(?:a )?half(?: an?)?[ -]", "0.5 "),
    (r"\ban? (?!half|sec)", "1 "),  # Nobody who says "a second" means one.
    (r"(\d+) ?([a-z]+) and a half$", r"\1.5\2"),
    (r"(\d+) ?个半", r"\1.5个"),
    (r"(\d+) ?(个?小时|个?钟头|天|分)半钟?$", r"\1.5\2"),
    (r"(?<![\d.])半", "0.5"),
    (r"(?<=[时天周])(?:零|又)", ""),
]
_TERM = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*([^\W\d]+)")
_TERMS = re.compile(rf"{_TERM.pattern}(?:[\s,]*(?:and\s+)?{_TERM.pattern})*")


def parse_duration(text: str) -> timedelta | None:
    """The duration to the second, or None if the text is not one or exceeds ten years.

    A bare number is not a duration: guessing its unit would be wrong by a factor of sixty.
    """
    if len(text) > _MAX_TEXT_LENGTH:
        return None
    text = with_digits(without_filler(plain(text)).replace("俩", "两"))
    for pattern, figures in _IN_FIGURES:
        text = re.sub(pattern, figures, text)
    if not _TERMS.fullmatch(text):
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
