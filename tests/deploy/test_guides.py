"""What the operator's guides quote is there, and their steps for the config work."""

import ast
import re
import subprocess
from pathlib import Path

import pytest

from bridge.core.reasons import Reason
from bridge.matrix.connection import State
from bridge.web.health import NO_DATABASE
from tests.deploy.container import block_under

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


@pytest.fixture
def volumes(tmp_path):
    for name in ("config", "data"):
        (tmp_path / name).mkdir()
    return tmp_path


def config_steps(volumes):
    """Copying the config out and writing it back, with folders for the container's volumes."""

    def step(script):
        command = ["sh", "-c", script.replace("cd /config", "cd ../config")]
        return lambda text="": subprocess.check_output(
            command, cwd=volumes / "data", input=text, text=True
        )

    return map(step, re.findall(r"-c '(.*?)'", block_under("Change the config")))


def files_in(volumes):
    return {str(file.relative_to(volumes)): file.read_text() for file in volumes.glob("*/*")}


@pytest.mark.parametrize("volume", ["config", "data"])
def test_a_changed_config_stays_in_its_volume_and_no_earlier_one_is_lost(volumes, volume):
    copy_out, write_back = config_steps(volumes)
    (volumes / volume / "config.yaml").write_text("first key")
    assert copy_out() == "first key"
    write_back("second key")
    write_back("stale key")
    assert files_in(volumes) == {
        f"{volume}/config.yaml": "stale key",
        f"{volume}/config.yaml.~1~": "first key",
        f"{volume}/config.yaml.~2~": "second key",
    }


def test_a_config_that_is_brought_in_is_private_and_apart_from_the_store(volumes):
    _, write_back = config_steps(volumes)
    write_back("key")
    assert files_in(volumes) == {"config/config.yaml": "key"}
    assert (volumes / "config/config.yaml").stat().st_mode & 0o777 == 0o600
