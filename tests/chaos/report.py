"""A run's figures, as text and as a chart."""

from bisect import bisect
from collections import Counter
from html import escape

from tests.chaos.faults import SHARES

_WIDTH, _LEFT, _RIGHT, _TOP, _PLOT, _ROW = 900, 270, 20, 20, 130, 15


def summary(outcome):
    verdict, evidence = outcome.verdict, outcome.evidence
    struck = Counter(kind for kind, _ in outcome.struck)
    owners = {each.control_room: each.owner for each in evidence.conversations}
    said = Counter(
        post.text.split()[0]
        for room, owner in owners.items()
        for post in evidence.rooms[room].posts
        if post.sender == owner and post.text
    )
    figures = [
        ("owners", len(owners)),
        ("conversations", len(evidence.conversations)),
        ("messages", len(verdict.asked_at)),
        ("  answered", len(verdict.answered_at)),
        *_by_kind("  excused", Counter(verdict.excused.values())),
        *_by_kind("questions and owners' answers excused", Counter(verdict.excused_cards.values())),
        ("turns billed by Pouchy", sum(bool(bill.turn) for bill in evidence.bills)),
        ("turns billed by the model", sum(not bill.turn for bill in evidence.bills)),
        ("turns billed again after an expiry (allowed)", len(verdict.billed_again_after_expiry)),
        *sorted(verdict.seen.items()),
        ('most seconds from a "no" to a reply', round(verdict.latest_reply, 2)),
        *_by_kind("owners' commands and reactions", said),
        *_by_kind("faults that struck", struck),
        *((name.replace("_", " "), count) for name, count in verdict.wrongs.counts().items()),
    ]
    cases = [f"{name}: {cases[:10]}" for name, cases in verdict.wrongs.found().items()]
    return "\n".join([*(f"{name:52}{figure:6}" for name, figure in figures), *cases])


def _by_kind(name, counts):
    return [(name, counts.total()), *((f"    {kind}", n) for kind, n in sorted(counts.items()))]


def chart(outcome):
    """An SVG of the messages that await their answer, above a mark for each fault."""
    verdict = outcome.verdict
    asked = sorted(at for message, at in verdict.asked_at.items() if message not in verdict.excused)
    answered = sorted(verdict.answered_at.values())
    start, seconds = asked[0], int(max(asked + answered) - asked[0]) + 1
    waiting = [bisect(asked, start + t) - bisect(answered, start + t) for t in range(seconds + 1)]
    peak, floor = max(1, *waiting), _TOP + _PLOT
    rows = {kind: floor + _ROW * place for place, kind in enumerate(SHARES, 2)}
    bottom = max(rows.values()) + 2 * _ROW

    def x(second):
        return round(_LEFT + second / seconds * (_WIDTH - _LEFT - _RIGHT), 1)

    def label(text, left, top, anchor="end"):
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}">{escape(str(text))}</text>'

    points = " ".join(f"{x(t)},{floor - round(n / peak * _PLOT)}" for t, n in enumerate(waiting))
    shapes = [
        f'<rect width="{_WIDTH}" height="{bottom + _ROW}" fill="white"/>',
        f'<polygon points="{x(0)},{floor} {points} {x(seconds)},{floor}" fill="#4c78a8"/>',
        label(peak, _LEFT - 8, _TOP + 4),
        label("messages awaiting their answer", _LEFT - 8, _TOP + _PLOT // 2),
        label(0, _LEFT - 8, floor + 4),
        *(label(kind, _LEFT - 8, top) for kind, top in rows.items()),
        *(
            f'<rect x="{x(at - start)}" y="{rows[kind] - 9}" width="2" height="10" fill="#d1495b"/>'
            for kind, at in outcome.struck
        ),
        *(label(f"{t // 60} min", x(t), bottom, "middle") for t in range(0, seconds, 120)),
    ]
    size = f'viewBox="0 0 {_WIDTH} {bottom + _ROW}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
