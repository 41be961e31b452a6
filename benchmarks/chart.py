"""The results as one SVG: a panel of bars or lines for each measure that has a shape."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

from benchmarks.results import Results
from benchmarks.rows import figure, percentile, rates

_WIDTH, _LABELS, _PLOT, _LINE = 760, 250, 400, 20
_OURS, _THEIRS = "#2563eb", "#9ca3af"

Panel = tuple[int, list[str]]
"""Its height, and its elements."""


def chart(results: Results) -> str:
    top, groups = 12, []
    for height, elements in _panels(results):
        groups += [f'<g transform="translate(16 {top})">', *elements, "</g>"]
        top += height + _LINE
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}" '
        'font-family="sans-serif" font-size="13" fill="#111827">'
    )
    ground = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, ground, *groups, "</svg>\n"])


def _panels(results: Results) -> Iterator[Panel]:
    if raw := results.get("latency"):
        medians = {name: percentile(each, 50) for name, each in raw["milliseconds"].items()}
        yield _bars("Message to reply on Synapse, p50 (less is better)", medians, "ms")
    for name, homeserver in (("throughput", "Synapse"), ("ceiling", "the stand-in")):
        if raw := results.get(name):
            title = f"Replies with {raw['rooms']} busy rooms on {homeserver} (more is better)"
            yield _bars(title, rates(raw), "a second")
    if raw := results.get("scale"):
        sizes = {
            f"bridge, {step['conversations']:,} conversations": step["megabytes"]
            for step in raw["steps"]
        }
        yield _bars("Memory with live streams", sizes, "MB")
    if raw := results.get("soak"):
        series = {key: raw[key] for key in ("megabytes", "tasks", "descriptors")}
        yield _lines(f"The soak's {figure(raw['minutes'])} minutes, each line from zero", series)


def _bars(title: str, values: Mapping[str, float], unit: str) -> Panel:
    elements, scale = [_text(0, 14, title, 'font-weight="bold"')], _PLOT / max(values.values())
    for row, (name, value) in enumerate(values.items(), 1):
        y, length = row * _LINE + 4, value * scale
        colour = _OURS if name.startswith("bridge") else _THEIRS
        elements += [
            _text(_LABELS - 8, y + 12, name, 'text-anchor="end"'),
            f'<rect x="{_LABELS}" y="{y}" width="{length:.1f}" height="15" fill="{colour}"/>',
            _text(_LABELS + length + 6, y + 12, f"{figure(value)} {unit}"),
        ]
    return (len(values) + 1) * _LINE, elements


def _lines(title: str, series: Mapping[str, Sequence[float]]) -> Panel:
    elements, height = [_text(0, 14, title, 'font-weight="bold"')], 50
    for row, (name, values) in enumerate(series.items(), 1):
        base, scale = _LINE + row * height, (height - 10) / max(values)
        points = " ".join(
            f"{_LABELS + _PLOT * number / (len(values) - 1):.1f},{base - value * scale:.1f}"
            for number, value in enumerate(values)
        )
        elements += [
            _text(_LABELS - 8, base - 16, name, 'text-anchor="end"'),
            f'<path d="M{_LABELS} {base}h{_PLOT}" stroke="{_THEIRS}"/>',
            f'<polyline points="{points}" fill="none" stroke="{_OURS}" stroke-width="1.5"/>',
            _text(_LABELS + _PLOT + 6, base - values[-1] * scale + 4, figure(values[-1])),
        ]
    return _LINE + len(series) * height, elements


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'
