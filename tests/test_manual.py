"""The manual's links and paths lead somewhere, and its two READMEs agree."""

import re
from pathlib import Path
from typing import get_args

import pytest

from bridge.core.lanes import Lane

ROOT = Path(__file__).parents[1]
PATTERNS = ("README*.md", "CHANGELOG.md", "docs/*.md", "tests/README.md", "benchmarks/README.md")
PAGES = sorted(str(page.relative_to(ROOT)) for each in PATTERNS for page in ROOT.glob(each))
LINK = r"\]\((?!https?:)([^#)]*)#?([^)]*)\)"


def read(page):
    return (ROOT / page).read_text("utf-8")


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_link_leads_somewhere():
    links = [(ROOT / page, *link) for page in PAGES for link in re.findall(LINK, read(page))]
    assert links
    for page, file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), (page, file)
        assert not anchor or anchor in anchors_in(target), (page, file, anchor)


def test_every_page_that_the_code_names_exists():
    patterns = (
        "bridge/**/*.py",
        "bridge/texts/*/*.toml",
        "deploy/*.yml",
        "*.yml",
        "*.example.yaml",
    )
    text = "\n".join(read(file) for each in patterns for file in ROOT.glob(each))
    named = set(re.findall(r"docs/[\w-]+\.md", text))
    assert named
    assert named <= set(PAGES)


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in re.findall(LINK, read("README.md"))}
    assert set(PAGES) - linked == {"README.md"}


@pytest.mark.parametrize(
    "pattern", [r"\]\((?!README)(.*?)\)", r"\d[\d,]*\d|\d", r"(?m)^(?:#+|-|\|) "]
)
def test_the_readmes_have_the_same_links_figures_and_outline(pattern):
    english, chinese = (re.findall(pattern, read(f"README{end}.md")) for end in ("", ".zh-CN"))
    assert english
    assert sorted(english) == sorted(chinese)


def test_the_architecture_names_only_real_paths():
    pattern = r"(?<![\w/])\w[\w/]*(?:\.py|\.toml|/(?=`))"
    paths = re.findall(pattern, read("docs/architecture.md"))
    assert paths
    for path in paths:
        assert (ROOT / "bridge" / path).exists() or (ROOT / path).exists(), path


def test_the_architecture_lists_every_lane():
    listed = re.findall(r"^\| `(\w+Lane)`", read("docs/architecture.md"), re.MULTILINE)
    assert sorted(listed) == sorted(lane.__name__ for lane in get_args(Lane))
