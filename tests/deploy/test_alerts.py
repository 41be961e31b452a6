import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from bridge.companions import errors
from bridge.companions.neko import last_use
from bridge.core.reasons import Reason
from bridge.metrics import REGISTRY
from tests.support.store import open_store

ROOT = Path(__file__).parents[2]
RULES = (ROOT / "deploy/alerts.yml").read_text(encoding="utf-8")
DASHBOARD = (ROOT / "deploy/grafana.json").read_text(encoding="utf-8")
GUIDE = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
ALERTS = [rule for group in yaml.safe_load(RULES)["groups"] for rule in group["rules"]]
SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["", "_bucket", "_count", "_sum"]}


def names_of(metric):
    return [metric.name + suffix for suffix in SUFFIXES[metric.type]]


def values_of(label):
    choices = re.findall(rf'\b{label}=~?"(.*?)"', RULES)
    assert choices
    return {value for choice in choices for value in choice.split("|")}


@pytest.mark.parametrize("arguments", ["check rules alerts.yml", "test rules alerts.test.yml"])
def test_promtool_passes(arguments):
    assert shutil.which("promtool"), "The tests need promtool, which `make test` provides."
    command = ["promtool", *arguments.split()]
    done = subprocess.run(command, cwd=ROOT / "deploy", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_query_of_the_dashboard_parses(tmp_path):
    targets = [each for panel in json.loads(DASHBOARD)["panels"] for each in panel["targets"]]
    queries = [each["expr"].replace("$__rate_interval", "5m") for each in targets]
    rules = [{"record": f"query{at}", "expr": query} for at, query in enumerate(queries)]
    (file := tmp_path / "rules.yml").write_text(
        json.dumps({"groups": [{"name": "a", "rules": rules}]})
    )
    done = subprocess.run(["promtool", "check", "rules", file], capture_output=True, text=True)
    assert f"SUCCESS: {len(targets)} rules found" in done.stdout, done.stderr


def test_every_alert_is_seen_to_fire():
    cases = (ROOT / "deploy/alerts.test.yml").read_text(encoding="utf-8")
    assert set(re.findall(r'alertname="(\w+)"', cases)) == {each["alert"] for each in ALERTS}


def test_the_guide_lists_every_alert_with_its_severity():
    listed = re.findall(r"^\| `(Dailiao\w+)` \| (\w+) \|", GUIDE, re.MULTILINE)
    assert listed == [(each["alert"], each["labels"]["severity"]) for each in ALERTS]


def test_every_metric_in_the_rules_and_the_docs_exists():
    pages = [page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md")]
    named = set(
        re.findall(r"\bdailiao_[a-z0-9_]*[a-z0-9]\b", "\n".join([RULES, DASHBOARD, *pages]))
    )
    named.remove(last_use.RECORD)  # A name in N.E.K.O, and no metric.
    assert named
    assert named - {name for metric in REGISTRY.collect() for name in names_of(metric)} == set()


def test_the_guide_lists_every_metric():
    assert [each.name for each in REGISTRY.collect() if f"`{names_of(each)[0]}`" not in GUIDE] == []


def test_the_rules_ask_for_label_values_that_occur():
    assert values_of("decision") <= set(Reason)
    assert all(issubclass(getattr(errors, kind), errors.Unavailable) for kind in values_of("kind"))


async def test_the_rules_ask_for_queues_that_exist(tmp_path):
    async with open_store(tmp_path) as database, database.transaction() as tx:
        assert values_of("queue") <= (await tx.upkeep.queues()).keys()
