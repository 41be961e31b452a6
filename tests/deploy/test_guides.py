"""What the operator's guides quote and link to is there."""

import ast
import re
from pathlib import Path

import pytest

from bridge.core.reasons import Reason
from bridge.matrix.connection import State
from bridge.web.health import NO_DATABASE

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def quoted_in_first_column(page, header):
    text = (DOCS / page).read_text(encoding="utf-8")
    _header, _rule, *rows = text.partition(f"\n| {header} |")[2].partition("\n\n")[0].split("\n")
    quoted = [each for row in rows for each in re.findall("`(.*?)`", row.split("|")[1])]
    assert quoted
    return quoted


@pytest.fixture(scope="module")
def strings():
    nodes = (
        it for file in ROOT.glob("bridge/**/*.py") for it in ast.walk(ast.parse(file.read_bytes()))
    )
    return "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))


@pytest.mark.parametrize(
    ("page", "header"), [("monitoring.md", "`event`"), ("troubleshooting.md", "It says")]
)
def test_the_bridge_says_what_is_quoted(strings, page, header):
    assert [each for each in quoted_in_first_column(page, header) if each not in strings] == []


def test_the_reasons_exist():
    assert set(quoted_in_first_column("troubleshooting.md", "`reason` or `outcome`")) <= set(Reason)


def test_every_answer_of_readyz_is_explained():
    assert set(quoted_in_first_column("monitoring.md", "Line")) == {*State, NO_DATABASE}


@pytest.mark.parametrize("page", ["deployment.md", "monitoring.md", "troubleshooting.md"])
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^#)]*)#?([^)]*)\)", (DOCS / page).read_text(encoding="utf-8"))
    assert links
    for file, anchor in links:
        headings = re.findall(r"^#+ (.*)", (DOCS / (file or page)).read_text("utf-8"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
        assert not anchor or anchor in anchors, (file, anchor)
