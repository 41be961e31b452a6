"""The arithmetic and the verdicts of the benchmarks' report, on made-up results."""

from xml.etree import ElementTree

import pytest

from benchmarks import freelancers, report, results
from benchmarks.chart import chart
from benchmarks.measures.scale import check_load
from benchmarks.profiles import by_package
from benchmarks.rows import percentile, rows
from benchmarks.stopwatch import Stopwatch, readings
from benchmarks.venue import BenchmarkError


def judged(name, **raw):
    found = [row for _, _, row in rows({name: raw}) if row.target]
    return [(round(row.value, 3), row.target.is_met_by(row.value)) for row in found]


def test_a_percentile_is_the_sample_of_nearest_rank():
    samples = range(200, 0, -1)
    assert [percentile(samples, rank) for rank in (50, 99)] == [100, 198]
    assert percentile([7], 99) == 7


def test_each_latency_is_held_against_its_own_floor_and_allowance():
    samples = {
        "bridge": [110, 130],
        "floor": [100, 100],
        "bridge, encrypted": [230, 250],
        "floor, encrypted": [200, 200],
        "reference, pushing": [1],
        "reference, polling": [1],
    }
    expected = [(1.1, True), (1.3, False), (1.15, False), (1.25, True)]
    assert judged("latency", milliseconds=samples) == expected


def rounds(*times):
    used = {"cpu_seconds": 1, "homeserver_cpu_seconds": 1}
    return [{"replies": 100, "seconds": seconds, **used} for seconds in times]


def test_throughput_counts_every_round_by_its_time():
    raw = {"bridge": rounds(1, 1, 8), "floor": rounds(2, 2, 2)}
    assert judged("throughput", rooms=200, rounds=raw) == [(0.6, False)]


def test_each_race_is_judged_against_its_own_rival():
    times = {"bridge": 4, "floor": 1, "reference, pushing": 5, "reference, polling": 9, "SQLite": 1}
    raw = {name: rounds(seconds) for name, seconds in times.items()}
    assert judged("ceiling", rooms=200, rounds=raw) == [(1.25, True)]
    assert judged("postgresql", rooms=200, rounds=raw) == [(0.25, False)]


def test_distance_is_far_against_near():
    samples = {"near": [100, 100, 900], "far": [160, 160, 160]}
    assert judged("distance", chats=16, round_trip=5, milliseconds=samples) == [(1.6, False)]


def test_what_an_idle_bridge_does_is_not_counted_against_a_message():
    assert judged("transactions", messages=10, busy=85, idle=15) == [(7, True)]


def test_growth_is_linear_only_if_an_added_conversation_costs_no_more_than_before():
    steps = [
        {"conversations": count, "megabytes": megabytes, "cores": cores, "pings": count}
        for count, megabytes, cores in [(100, 100, 0.01), (1000, 130, 0.04), (10000, 700, 0.34)]
    ]
    assert judged("scale", steps=steps) == [(700, True), (34, True), (1.9, False), (1, True)]


def test_the_bridge_is_charged_for_pings_that_a_busy_simulator_left_out():
    steps = [
        {"conversations": count, "megabytes": 1200, "cores": 0.5, "pings": count * each}
        for count, each in [(100, 30), (1000, 30), (10000, 24)]
    ]
    assert judged("scale", steps=steps)[:2] == [(1200, False), (62.5, False)]


@pytest.mark.parametrize(
    "lack", [{"streams": 94}, {"reconnects": 94}, {"pings": 2200}, {"broken": 1}], ids=str
)
def test_a_window_without_its_whole_load_fails_the_run(lack):
    step = {"conversations": 100, "streams": 99, "reconnects": 100, "pings": 2900, "broken": 0}
    check_load(step, pings_per_window=30)
    with pytest.raises(BenchmarkError):
        check_load(step | lack, pings_per_window=30)


def test_replicas_are_compared_by_the_busiest_and_by_all_together():
    one = {"replies": 100, "seconds": 1, "a": 1}
    two = {"replies": 100, "seconds": 0.8, "a": 0.5, "b": 0.7}
    sizes = {"one": {"a": 200}, "two": {"a": 180, "b": 170}}
    raw = {"owners": 2, "rooms": 4, "rounds": {"one": [one], "two": [two]}, "megabytes": sizes}
    assert [round(row.value, 3) for *_, row in rows({"replicas": raw})] == [1.25, 0.7, 1.2, 0.9]


def test_the_stopwatch_leaves_out_the_backend_and_an_earlier_echo(tmp_path, monkeypatch):
    traffic = {
        1: b'{"type": "m.room.message", "body": "an echo"}',
        10: b'{"type": "m.room.message", "body": "a question"}',
        13: b"POST /session/1/input HTTP/1.1",
        14: b"PUT /typing HTTP/1.1",
        50: b"event: done",
        52: b"PUT /send/m.room.message/1 HTTP/1.1",
    }
    stopwatch = Stopwatch(file := tmp_path / "readings")
    for second, data in traffic.items():
        monkeypatch.setattr("time.perf_counter", lambda second=second: second)
        stopwatch.see(data)
    assert readings(file, 1) == [[3000, 2000]]


def test_a_sample_belongs_to_the_innermost_package():
    stacks = """\
run (bridge/app.py:1);get (bridge/store/queries/rooms.py:2);__init__ (<string>:3) 2
run (bridge/app.py:1);send (aiohttp/client.py:4);dumps (json/encoder.py:5) 5
run (bridge/app.py:1);wait (contextlib.py:6) 3
"""
    assert by_package(stacks) == {"aiohttp": 0.5, "bridge": 0.3, "bridge/store": 0.2}


def test_a_soak_forgives_warming_up_but_not_a_leak():
    raw = {"megabytes": [50, 100, 100, 100], "tasks": [100, 110, 120, 132], "descriptors": [9] * 4}
    assert judged("soak", minutes=20, **raw) == [(1, True), (1.2, False), (1, True)]


@pytest.mark.parametrize(
    ("worst", "is_quick", "verdict"),
    [(15, False, "met"), (15.1, False, "**not met**"), (15, True, "trial size")],
)
def test_runs_merge_into_one_page(tmp_path, worst, is_quick, verdict):
    file, run = tmp_path / "results.json", {"is_quick": is_quick, "machine": "a machine"}
    soak = dict.fromkeys(["megabytes", "tasks", "descriptors"], (1, 1, 1, 1))
    results.merge(file, "failover", {"seconds": [99], **run})
    results.merge(file, "soak", {"minutes": 20, **soak, **run})
    results.merge(file, "failover", {"seconds": [9, worst], **run})

    section = report.section(results.load(file), "chart.svg")
    page = report.fill(f"before\n{report.BEGIN}\nstale\n{report.END}\nafter", section)

    assert f"| {worst} s (the best: 9 s) | at most 15 s | {verdict} |" in page
    assert "Not measured: `latency`" in page
    assert (page[:6], page[-5:], "stale" in page) == ("before", "after", False)
    assert len(ElementTree.fromstring(chart(results.load(file))).findall(".//{*}polyline")) == 3


def test_notes_are_judged_by_what_they_add_to_a_turn():
    samples = {"none": [10], "a book, a tenth": [11], "a book": [25]}
    raw = {"megabytes": 5, "first_seconds": {"a book": 1}, "milliseconds": samples}
    assert judged("notes", **raw) == [(15, True), (15, False)]


def test_a_pdf_is_judged_by_the_slowest_turns_beside_it():
    samples = {"calm": [10, 20], "reading": [10, 26]}
    assert judged("pdf", megabytes=5, milliseconds=samples) == [(1.3, False)]


def test_an_interruption_is_judged_by_the_worst_and_an_answer_by_percentiles():
    samples = {"answer": [*[900] * 18, 1500, 9000], "silence": [300, 300, 400]}
    assert judged("call-delays", milliseconds=samples) == [(900, True), (1500, False), (400, False)]


def test_text_is_judged_during_calls_against_without():
    assert judged("call-text", milliseconds={"calm": [40], "calls": [52]}) == [(1.3, False)]


def test_one_process_left_after_any_call_is_a_leak():
    level = dict.fromkeys(["megabytes", "tasks", "descriptors"], (1, 1, 1, 1))
    assert judged("call-leaks", processes=[0, 1, 0, 0], **level) == [*[(1, True)] * 3, (1, False)]


def test_passages_are_counted_over_both_languages():
    missed = {"en": [1, 2, 3, 4, 5, 6, 7, 8], "zh": [1, 2]}
    assert judged("passages", asked=50, missed={"apart": missed, "joined": missed}) == [(90, True)]


@pytest.mark.parametrize("language", freelancers.LANGUAGES)
def test_each_question_has_one_right_passage(language):
    text = "\n".join(freelancers.documents(language).values())
    assert [text.count(each.answer) for each in freelancers.questions(language)] == [1] * 50
