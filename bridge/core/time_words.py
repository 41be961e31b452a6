"""Puts English and Chinese ways to name days and times into one small vocabulary.

    到下周一早上九点半                ->  - week1 mon morning 9oc30
    from Dec 28th to 3 p.m. Friday    ->  from dec 28th - 3 pm fri

A word that is not known stays, so the grammars refuse the text instead of reading a part of it.
No library is used. Of 59 phrases from our tests, dateparser 1.5 refused 33 and misread 5, and
recognizers-text 1.0 refused 7 and misread 9, such as "a quarter of an hour" as an hour. A wrong
time without a sign of doubt is worse than a refusal, since it lets a companion speak.
"""

import re
from collections.abc import Callable

from bridge.core.numerals import plain, with_digits, without_filler

_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = [name[:3] for name in _WEEKDAY_NAMES]
MONTHS = [name[:3] for name in _MONTH_NAMES]
WEEKDAY, MONTH = f"(?:{'|'.join(WEEKDAYS)})", f"(?:{'|'.join(MONTHS)})"

_SHORT_NAMES = {
    **{f"{name}s"[:length]: name[:3] for name in _WEEKDAY_NAMES for length in range(2, 11)},
    **{name[:length]: name[:3] for name in _MONTH_NAMES for length in (3, 4, 9)},
    "weds": "wed",
}
_WEEK = "(?:周|星期|礼拜)"
# 周一, and the lists 周一三五 and 周一到五. In 周一三点, the 三 is the hour.
_CHINESE_DAYS = re.compile(
    rf"{_WEEK}([1-7一二三四五六日天](?:[到至~、-]?[一二三四五六日](?![点时十月号:]))*)"
)
_CHINESE_DAY_NAMES = {
    ord(sign): f" {WEEKDAYS[min(day, 6)]} "
    for signs in ("一二三四五六日天", "1234567")
    for day, sign in enumerate(signs)
}


def _date(found: re.Match[str]) -> str:
    year, month, day = found[1] or "", int(found[2]), found[3]
    return f" {day}th {MONTHS[month - 1]} {year} " if 1 <= month <= 12 else " ? "


# Each is applied in turn, so a longer word stands before the shorter ones that it contains.
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:t(?=\d)|(?!\d))", _date),
    (r"(?:(\d{4}) ?年 ?)?(?<!\d)(\d\d?) ?月 ?(\d\d?)(?!\d) ?[日号]?", _date),
    (r"(\d+) ?[日号]|(\d+)(?:st|nd|rd)\b", r" \1\2th "),
    (r"(\d+) ?[点时] ?半|half past (\d+)", r" \1\2oc30 "),
    (r"(\d+) ?[点时] ?1刻|(?:a )?quarter past (\d+)", r" \1\2oc15 "),
    (r"(\d+) ?[点时] ?3刻", r" \1oc45 "),
    (r"(\d+)[点时] ?(\d) ?分", r" \1oc0\2 "),
    (r"(\d+) ?[点时](?: ?(\d\d)(?![\d:点时]) ?分?|[钟整])?", r" \1oc\2 "),
    (r"(\d+) ?o['’]? ?clock", r"\1oc"),
    (r"(?<=until )(\d\d?)h(\d\d)?$", r"\1oc\2"),
    (r"(?<=\d) ?([ap])\.?m\b\.?", r" \1m "),
    (r"全天候?|1?整天|\ball[ -]day(?: long)?\b", " allday "),
    (r"(?:the )?next (?:day|morning)\b|次日|第2天|翌日|隔天", " nextday "),
    (r"(?:the )?day after tomorrow|(?<!大)后天", " day2 "),
    (r"大后天", " day3 "),
    (r"\btomorrow\b|\btmrw?\b|明[天日]|明(?=[早晚])", " day1 "),
    (r"\btonight\b|\btonite\b", " day0 evening "),
    (r"\btoday\b|今[天日]|今(?=[早晚夜])|\bthis(?= (?:morning|afternoon|evening))", " day0 "),
    (r"\b(?:the )?rest of the day\b", " day0 "),
    (r"\b(?:the )?end of (?:the )?day\b|\beod\b", " day0 midnight "),
    (r"\byesterday\b|昨[天日]|昨(?=晚)", " yesterday "),
    (r"\bnext week\b", " week1 "),
    (r"\b(?:this|all|the rest of the) week\b", " week0 "),
    (r"\b(?:the )?end of (?:the )?week\b", " week0 sun midnight "),
    (r"\b(?:every ?day|each day)\b|每[天日]|天天|每(?=[早晚])", " daily "),
    (r"\b(?:week|work|working |business )days?\b|工作日|平日", " weekdays "),
    (r"\bweekends?\b|双休日", " weekend "),
    (r"\bmidnight\b|午夜", " midnight "),
    (r"\b(?:noon|midday)\b|中午|正午", " noon "),
    (r"\bmornings?\b|早[上晨]?|上午|清晨", " morning "),
    (r"\bafternoons?\b|下午", " afternoon "),
    (r"\b(?:over)?nights?\b|[深半]夜|夜[里间晚]?", " night "),
    (r"\bevenings?\b|傍晚|晚[上间]?", " evening "),
    (r"凌晨", " am "),
    (r"\b(?:through|thru|(?:until|till?|to) the end of)\b", " through "),
    (r"\b(?:up to|to|until|untill|till?)\b|直?[到至]|[-–—~〜]+", " - "),
    (r"\b(?:starting(?: from)?|between)\b|从|自", " from "),
    (r"[之以]?后|\bonwards?\b", " onward "),
    (r"[之以]?前", " prior "),
    (r"\bnow\b|现在", " now "),
    (r"\band\b|[&+和与及]", " & "),
    (r"[,;]", " , "),
    (r"、|(?<!\d)/|/(?!\d)", " / "),
    (r"\b(?:the|at|on|of|in|over|during|this|every|only)\b|[每的在]|为止|开始|起|\.(?!\d)", " "),
    (r"\b[a-z]+", lambda found: _SHORT_NAMES.get(found[0], found[0])),
]
# With ASCII, a word also ends where Chinese begins.
_COMPILED = [(re.compile(pattern, re.ASCII), result) for pattern, result in _REWRITES]
_HINTS = re.compile(
    rf"(?:^| )(?:\d|(?:{WEEKDAY}|(?:day|week)\d|allday|yesterday|weekend|weekdays|noon|midnight"
    r"|morning|afternoon|evening|night|for|from|next|after|before|half|while|moment|bit|later|soon"
    r"|(?:sec|second|min|minute|hour|day|week|month|year)s?)(?: |$))|^- "
    r"|小时|分钟|钟头|[几半两三数多\d] ?[天周年]|个月|月底|会儿|一会|一下|一阵|星期|礼拜",
)


def in_time_words(text: str) -> str:
    text = without_filler(plain(text)).replace("一直", "直").replace("一整", "整")
    text = re.sub(r"(?<!\d)(20\d\d)(\d\d)(\d\d)(?!\d)", r"\1-\2-\3", text)
    text = re.sub(r"\d{5,}", "0?", text)  # No time has such a number.
    text = re.sub(
        rf"(下下?|这|本)个?(?={_WEEK})", lambda found: f" week{found[1].count('下')} ", text
    )
    text = _CHINESE_DAYS.sub(lambda found: found[1].translate(_CHINESE_DAY_NAMES), text)
    text = re.sub(rf"(?<=week\d ){_WEEK}", "", text.replace("周末", " weekend "))
    text = with_digits(text)
    for pattern, result in _COMPILED:
        text = pattern.sub(result, text)
    return " ".join(text.split())


def looks_like_a_time(text: str) -> bool:
    """Whether it is meant as one, though it may not be understood."""
    text = plain(text[:200])
    return bool(
        re.search(r"\b(?:until|till|in|every)\b", text) or _HINTS.search(in_time_words(text))
    )
