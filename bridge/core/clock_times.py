"""Times of day, in the words of `time_words.py`, as minutes after midnight."""

import re

MINUTES_PER_DAY = 24 * 60
_NOON = 12 * 60
PARTS_OF_DAY = {
    "morning": (8 * 60, _NOON),
    "afternoon": (_NOON, 18 * 60),
    "evening": (18 * 60, MINUTES_PER_DAY),
    "night": (22 * 60, MINUTES_PER_DAY + 8 * 60),
}
_STARTS = {"noon": _NOON, "midnight": MINUTES_PER_DAY} | {
    part: start for part, (start, _) in PARTS_OF_DAY.items()
}
QUALIFIERS = (*_STARTS, "am", "pm")
"""The words that say which half of the day an hour is in."""
_FIGURES = re.compile(r"(\d\d?)(?:([:.])([0-5]\d)|oc([0-5]\d)?)?", re.ASCII)


def times_meant(text: str) -> list[int]:
    """One for `20:00` or `evening 8`, two for `8`, and none for what is no time.

    The small hours of an evening are on the next day, so they count on past 24:00.
    """
    words = text.split()
    said = {word for word in words if word in QUALIFIERS}
    figures = " ".join(word for word in words if word not in said)
    if not figures:
        starts = [start for word, start in _STARTS.items() if word in said]
        return starts[:1] if len(said) == 1 or "midnight" in said else []
    found = _FIGURES.fullmatch(figures)
    if found is None:
        return []
    total = int(found[1]) * 60 + int(found[3] or found[4] or 0)
    if int(found[1]) > 12:
        return [total] if total <= MINUTES_PER_DAY and not said & {"am", "pm", "morning"} else []
    if said:
        return _in_half(total % _NOON, said)
    is_24_hour = figures[0] == "0" or (len(found[1]) == 2 and found[2])
    return [total] if is_24_hour else [total, total + _NOON]


def ranges_meant(first: str, last: str) -> list[tuple[int, int]]:
    """The starts and ends that `first - last` may mean. Each end is after its start."""
    starts, ends = times_meant(first), times_meant(last)
    ranges = [
        (start, start + (end - start - 1) % MINUTES_PER_DAY + 1) for start in starts for end in ends
    ]
    if len(ranges) < 2:
        return ranges
    if re.search(r"(?:^| )(?:0|1[3-9]|2\d)", f"{first} {last}"):
        return ranges[:1]  # Who writes `18-9` counts to 24 on both sides.
    # In `6-11pm`, one `pm` serves both; `9-5` is eight hours, by day or by night.
    shortest = min(end - start for start, end in ranges)
    return [(start, end) for start, end in ranges if end - start == shortest]


def _in_half(minutes: int, said: set[str]) -> list[int]:
    """`minutes` are those after twelve o'clock."""
    if said & {"evening", "night", "midnight"}:
        is_small = minutes < (5 if "evening" in said else 6) * 60 and "pm" not in said
        return [minutes + (MINUTES_PER_DAY if is_small or "am" in said else _NOON)]
    if said <= {"afternoon", "pm"}:
        return [minutes + _NOON]
    if said == {"morning"} and minutes < 60:
        return [minutes, minutes + _NOON]  # 上午12点 is noon, and "12 in the morning" is not.
    if said <= {"morning", "am"}:
        return [minutes]
    if said == {"noon"}:
        return [each for each in (minutes, minutes + _NOON) if 10 * 60 <= each < 15 * 60]
    return []
