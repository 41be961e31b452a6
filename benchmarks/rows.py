"""From raw results to the rows of the report. Every target stands here, and nowhere else."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from benchmarks.results import Results

Raw = dict[str, Any]

_ALLOWANCES = {50: 1.10, 99: 1.25}
"""How much slower than its baseline a reply may be, by percentile."""
_LINEAR = 1.25
_LEVEL = 1.05


@dataclass(frozen=True, slots=True)
class Target:
    relation: str
    bound: float

    def is_met_by(self, value: float) -> bool:
        return {
            "at most": value <= self.bound,
            "under": value < self.bound,
            "at least": value >= self.bound,
            "exactly": value == self.bound,
        }[self.relation]


@dataclass(frozen=True, slots=True)
class Row:
    title: str
    value: float
    unit: str
    target: Target | None = None
    detail: str = ""


def percentile(samples: Sequence[float], rank: int) -> float:
    """By nearest rank, so that it is always a sample that occurred."""
    return sorted(samples)[math.ceil(len(samples) * rank / 100) - 1]


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _ratio(title: str, ours: float, theirs: float, unit: str, target: Target | None) -> Row:
    detail = f"{figure(ours)} against {figure(theirs)} {unit}"
    return Row(title, ours / theirs if theirs > 0 else math.inf, "×", target, detail)


def _slowdowns(title: str, ours: list[float], theirs: list[float]) -> Iterator[Row]:
    for rank, allowed in _ALLOWANCES.items():
        pair = percentile(ours, rank), percentile(theirs, rank)
        yield _ratio(f"{title}, p{rank}", *pair, "ms", Target("at most", allowed))


def _latency(raw: Raw) -> Iterator[Row]:
    samples = raw["milliseconds"]
    for kind, suffix in (("plain", ""), ("encrypted", ", encrypted")):
        title = f"Message to reply against the floor, {kind}"
        yield from _slowdowns(title, samples[f"bridge{suffix}"], samples[f"floor{suffix}"])
    for kind in ("pushing", "polling"):
        theirs = samples[f"reference, {kind}"]
        detail = f"p99 {figure(percentile(theirs, 99))} ms"
        title = f"Message to reply of the reference, {kind}, p50"
        yield Row(title, percentile(theirs, 50), " ms", detail=detail)


def rates(raw: Raw, per: str = "seconds") -> dict[str, float]:
    """Each contestant's replies per second, over all its rounds together."""
    return {
        name: sum(each["replies"] for each in rounds) / sum(each[per] for each in rounds)
        for name, rounds in raw["rounds"].items()
    }


def _race(raw: Raw, title: str, rival: str, target: Target | None, ours: str = "bridge") -> Row:
    each, title = rates(raw), f"Replies per second {title}, {raw['rooms']} busy rooms"
    row = _ratio(title, each[ours], each[rival], "a second", target)
    pairs = zip(raw["rounds"][ours], raw["rounds"][rival], strict=True)
    ratios = [theirs["seconds"] / own["seconds"] for own, theirs in pairs]
    spread = f"{figure(min(ratios))} to {figure(max(ratios))}× by round"
    return replace(row, detail=f"{row.detail}; {spread}")


def _processor_times(raw: Raw) -> Iterator[Row]:
    for whose, key in (("Own", "cpu_seconds"), ("The homeserver's", "homeserver_cpu_seconds")):
        ours, theirs = (1000 / rates(raw, key)[name] for name in ("bridge", "floor"))
        detail = f"the floor: {figure(theirs)} ms"
        yield Row(f"{whose} processor time per reply", ours, " ms", detail=detail)


def _throughput(raw: Raw) -> Iterator[Row]:
    yield _race(raw, "against the floor", "floor", Target("at least", 0.9))
    yield from _processor_times(raw)


def _ceiling(raw: Raw) -> Iterator[Row]:
    yield _race(raw, "against the pushing reference", "reference, pushing", Target("at least", 1))
    yield _race(raw, "against the floor", "floor", None)
    yield Row("Replies per second of the reference, polling", rates(raw)["reference, polling"], "")
    yield from _processor_times(raw)


def _postgresql(raw: Raw) -> Iterator[Row]:
    yield _race(raw, "on PostgreSQL against SQLite", "SQLite", Target("at least", 0.5))


def _replicas(raw: Raw) -> Iterator[Row]:
    title = f"of two replicas against one, {raw['owners']} linked owners"
    yield _race(raw, title, "one", None, ours="two")
    one, two = (_milliseconds_by_replica(raw, name) for name in ("one", "two"))
    for whose, pick in (("The busiest replica's", max), ("All replicas'", sum)):
        title = f"{whose} processor time per reply, two against one"
        yield _ratio(title, pick(two), pick(one), "ms", None)
    sizes = (max(raw["megabytes"][name].values()) for name in ("two", "one"))
    yield _ratio("The largest replica's memory, two against one", *sizes, "MB", None)


def _milliseconds_by_replica(raw: Raw, name: str) -> list[float]:
    """Per reply of the whole deployment, whichever replica gave it."""
    rounds = raw["rounds"][name]
    replies = sum(each["replies"] for each in rounds)
    return [1000 * sum(each[key] for each in rounds) / replies for key in raw["megabytes"][name]]


def _distance(raw: Raw) -> Iterator[Row]:
    far, near = (percentile(raw["milliseconds"][name], 50) for name in ("far", "near"))
    title = f"{raw['chats']} chats at once, PostgreSQL {raw['round_trip']} ms away against 0, p50"
    yield _ratio(title, far, near, "ms", Target("at most", 1.5))


def _transactions(raw: Raw) -> Iterator[Row]:
    title, count = "Transactions for one warm message, echo and typing included", raw["messages"]
    detail = f"{raw['busy']} during {count} messages, less {raw['idle']} in as long a silence"
    yield Row(title, (raw["busy"] - raw["idle"]) / count, "", Target("at most", 7), detail)


def _share(raw: Raw) -> Iterator[Row]:
    ours, theirs = ([sum(turn) for turn in raw["halves"][name]] for name in ("bridge", "floor"))
    before, after = (figure(median(half)) for half in zip(*raw["halves"]["bridge"], strict=True))
    detail = (
        f"{before} before the backend, {after} after; the floor: {figure(percentile(theirs, 50))}"
    )
    yield Row(
        "Own share of a turn, p50", percentile(ours, 50), " ms", Target("at most", 10), detail
    )
    ours_outer, theirs_outer = (percentile(raw["outer"][name], 50) for name in ("bridge", "floor"))
    title = "The same as the homeserver sees it, with loopback and the simulator, p50"
    yield Row(title, ours_outer, " ms", detail=f"the floor: {figure(theirs_outer)}")


def _requests(raw: Raw) -> Iterator[Row]:
    each = {name: sum(calls.values()) / raw["turns"] for name, calls in raw["calls"].items()}
    detail = f"the floor: {figure(each['floor'])}; the reference: {figure(each['reference'])}"
    yield Row("Backend requests per warm turn", each["bridge"], "", Target("exactly", 1), detail)


def _flood(raw: Raw) -> Iterator[Row]:
    title = f"Quiet visitors beside a flood of {raw['rate']} messages a second"
    yield from _slowdowns(title, raw["milliseconds"]["flood"], raw["milliseconds"]["calm"])


def _idle(title: str, cost: Raw, megabytes: float | None, percent: float | None) -> Iterator[Row]:
    memory, cpu = (Target("under", bound) if bound else None for bound in (megabytes, percent))
    yield Row(f"{title}, memory", cost["megabytes"], " MB", memory)
    yield Row(f"{title}, processor", cost["cores"] * 100, "% of a core", cpu)


def _scale(raw: Raw) -> Iterator[Row]:
    pings = [step["pings"] / step["conversations"] for step in raw["steps"]]
    # A busy simulator pings less often, so the processor time is raised to the full rate.
    small, middle, large = steps = [
        step | {"cores": step["cores"] * max(pings) / got}
        for step, got in zip(raw["steps"], pings, strict=True)
    ]
    over = "with TLS" if raw.get("has_tls") else "without TLS"
    for step in steps:
        bounds = (1200, 60) if step is large else (None, None)
        yield from _idle(f"{step['conversations']:,} idle conversations {over}", step, *bounds)
    title = f"Pings that a stream got in a window, at {large['conversations']:,}"
    detail = f"the processor time is raised to that of {figure(max(pings))}"
    yield Row(title, pings[-1], "", detail=detail)
    for what, key, scale, unit in (
        ("Memory", "megabytes", 1e3, "kB"),
        ("Processor time", "cores", 1e6, "µs a second"),
    ):
        late, early = (
            scale * (high[key] - low[key]) / (high["conversations"] - low["conversations"])
            for low, high in ((middle, large), (small, middle))
        )
        title = f"{what} per added conversation, second step against first"
        yield _ratio(title, late, early, unit, Target("at most", _LINEAR))


def _linked(raw: Raw) -> Iterator[Row]:
    yield from _idle(f"{raw['accounts']} idle linked accounts", raw, 500, 10)


def _store(raw: Raw) -> Iterator[Row]:
    for what, key in (("Start-up", "start_milliseconds"), ("Turn", "turn_milliseconds")):
        title = f"{what} with {raw['messages']:,} stored messages against none, p50"
        pair = percentile(raw[key]["full"], 50), percentile(raw[key]["empty"], 50)
        yield _ratio(title, *pair, "ms", Target("at most", 1.2))


def _notes(raw: Raw) -> Iterator[Row]:
    middle = {name: percentile(samples, 50) for name, samples in raw["milliseconds"].items()}
    size = raw["megabytes"]
    for shape in raw["first_seconds"]:
        tenth, whole = middle[f"{shape}, a tenth"], middle[shape]
        title = f"Turn with {size:g} MB of notes in {shape}, more than with none, p50"
        first = figure(raw["first_seconds"][shape])
        detail = f"{figure(whole)} against {figure(middle['none'])} ms; the first turn: {first} s"
        yield Row(title, whole - middle["none"], " ms", Target("at most", 20), detail)
        title = f"The same, against what {size / 10:g} MB add"
        added = whole - middle["none"], tenth - middle["none"]
        yield _ratio(title, *added, "ms", Target("at most", 10))


def _pdf(raw: Raw) -> Iterator[Row]:
    title = f"Another owner's turns while a PDF of {figure(raw['megabytes'])} MB is read, p99"
    pair = (percentile(raw["milliseconds"][name], 99) for name in ("reading", "calm"))
    yield _ratio(title, *pair, "ms", Target("at most", _ALLOWANCES[99]))


def _passages(raw: Raw) -> Iterator[Row]:
    title = "Questions whose right passage is in the prompt, with no embeddings (model-labelled)"
    for key, words, target in (
        ("apart", title, Target("at least", 90)),
        ("joined", "The same, with each language's documents joined into one", None),
    ):
        missed, asked = raw["missed"][key], raw["asked"]
        found = {language: asked - len(lines) for language, lines in missed.items()}
        detail = ", ".join(f"{language}: {count} of {asked}" for language, count in found.items())
        yield Row(words, 100 * sum(found.values()) / (asked * len(found)), "%", target, detail)


def _failover(raw: Raw) -> Iterator[Row]:
    seconds = raw["seconds"]
    title, detail = f"Failover, the worst of {len(seconds)}", f"the best: {figure(min(seconds))} s"
    yield Row(title, max(seconds), " s", Target("at most", 15), detail)


def _call_delays(raw: Raw) -> Iterator[Row]:
    answers, silences = (raw["milliseconds"][name] for name in ("answer", "silence"))
    for rank, bound in ((50, 1000), (95, 1500)):
        title = f"From a caller's last word to our first sound, p{rank}"
        yield Row(title, percentile(answers, rank), " ms", Target("under", bound))
    title = f"From an interruption to our silence, the worst of {len(silences)}"
    detail = f"p50 {figure(percentile(silences, 50))} ms"
    yield Row(title, max(silences), " ms", Target("under", 400), detail)


def _call_text(raw: Raw) -> Iterator[Row]:
    pair = (percentile(raw["milliseconds"][name], 50) for name in ("calls", "calm"))
    yield _ratio("Text replies during two calls, p50", *pair, "ms", Target("at most", 1.25))


def _call_leaks(raw: Raw) -> Iterator[Row]:
    title = f"{len(raw['processes'])} calls"
    yield from _levels(title, raw)
    most = max(raw["processes"])
    yield Row(f"{title}, most processes left after one", most, "", Target("exactly", 0))


def _soak(raw: Raw) -> Iterator[Row]:
    return _levels(f"Soak of {figure(raw['minutes'])} min", raw)


def _levels(subject: str, raw: Raw) -> Iterator[Row]:
    for what, key, unit in (
        ("memory", "megabytes", "MB"),
        ("tasks", "tasks", "tasks"),
        ("file descriptors", "descriptors", "open"),
    ):
        samples = raw[key]
        quarter = len(samples) // 4
        pair = median(samples[-quarter:]), median(samples[quarter : 2 * quarter])
        title = f"{subject}, {what}, last quarter against second"
        yield _ratio(title, *pair, unit, Target("at most", _LEVEL))


_READERS: dict[str, tuple[str, Callable[[Raw], Iterator[Row]]]] = {
    "latency": ("Synapse", _latency),
    "throughput": ("Synapse", _throughput),
    "ceiling": ("stand-in", _ceiling),
    "postgresql": ("stand-in", _postgresql),
    "replicas": ("stand-in", _replicas),
    "distance": ("stand-in", _distance),
    "transactions": ("Synapse", _transactions),
    "share": ("stand-in", _share),
    "requests": ("stand-in", _requests),
    "flood": ("stand-in", _flood),
    "scale": ("stand-in", _scale),
    "linked": ("stand-in", _linked),
    "store": ("stand-in", _store),
    "notes": ("stand-in", _notes),
    "pdf": ("stand-in", _pdf),
    "passages": ("none", _passages),
    "call-delays": ("Synapse", _call_delays),
    "call-text": ("Synapse", _call_text),
    "call-leaks": ("Synapse", _call_leaks),
    "failover": ("Synapse", _failover),
    "soak": ("stand-in", _soak),
}
MEASURES = tuple(_READERS)


def rows(results: Results) -> Iterator[tuple[str, str, Row]]:
    """Each row, after the name of its measure and of its homeserver."""
    for name, (homeserver, read) in _READERS.items():
        if name in results:
            for row in read(results[name]):
                yield name, homeserver, row
