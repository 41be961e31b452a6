"""The image has only what pyproject.toml declares, while the tests have Synapse's packages too."""

import ast
import re
import sys
import tomllib
from importlib.metadata import requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
IN_THE_IMAGE = [*PROJECT["dependencies"], *EXTRAS["postgres"], *EXTRAS["calls"]]
PINS = dict(re.findall(r"^(\S+)==(\S+)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
DISTRIBUTIONS = {
    "google": "protobuf",
    "nio": "matrix-nio",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "markdown_it": "markdown-it-py",
}
# pydantic chooses its exact version.
BROUGHT_ALONG = {"pydantic-core"}


def imports_in(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def closure(requirements):
    found, waiting = set(), list(map(Requirement, requirements))
    while waiting:
        each = waiting.pop()
        if each in found or each.name == PROJECT["name"]:
            continue
        found.add(each)
        for need in map(Requirement, requires(each.name) or ()):
            extras = ["", *each.extras]
            if not need.marker or any(need.marker.evaluate({"extra": it}) for it in extras):
                waiting.append(need)
    return found


def test_all_that_the_bridge_imports_is_declared():
    files = [*ROOT.glob("bridge/**/*.py"), *ROOT.glob("migrations/**/*.py")]
    modules = {module for file in files for module in imports_in(file)}
    modules -= {"bridge", *sys.stdlib_module_names}
    used = {DISTRIBUTIONS.get(module) or canonicalize_name(module) for module in modules}
    declared = {canonicalize_name(Requirement(each).name) for each in IN_THE_IMAGE}
    assert declared & used
    assert used - declared - BROUGHT_ALONG == set()


def test_all_that_is_installed_is_pinned_within_its_range():
    extras = [each for extra in PROJECT["optional-dependencies"].values() for each in extra]
    needs = closure([*PROJECT["dependencies"], *extras])
    assert {canonicalize_name(each.name) for each in needs} - PINS.keys() == set()
    assert [
        each for each in needs if PINS[canonicalize_name(each.name)] not in each.specifier
    ] == []


def test_each_dependency_has_an_upper_bound():
    extras = [each for extra in PROJECT["optional-dependencies"].values() for each in extra]
    unbounded = [
        each.name
        for each in map(Requirement, [*PROJECT["dependencies"], *extras])
        if not any(bound.operator in ("<", "==") for bound in each.specifier)
    ]
    assert unbounded == [PROJECT["name"]]
