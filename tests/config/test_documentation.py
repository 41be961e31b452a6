import re
from pathlib import Path

from bridge.config import Config, load_config
from bridge.config.keys import KEYS, SECRET_KEYS, dotted, variable_for

ROOT = Path(__file__).parents[2]
ROWS = re.findall(
    r"^\| `(\S+)` \|(.*?)\|(.*)\|$",
    (ROOT / "docs/configuration.md").read_text(encoding="utf-8"),
    re.MULTILINE,
)


def test_the_example_loads_and_shows_the_defaults():
    example = load_config(ROOT / "config.example.yaml", {})
    assert example == Config(matrix=example.matrix)


def test_the_reference_lists_every_key():
    assert [key for key, _, _ in ROWS] == [dotted(key) for key in KEYS]


def test_the_reference_marks_the_secrets():
    marked = [key for key, _, meaning in ROWS if meaning.startswith(" Secret.")]
    assert marked == [dotted(key) for key in SECRET_KEYS]


def test_the_reference_gives_the_true_defaults(load):
    documented = {
        variable_for(tuple(key.replace("<name>", "pouchy").split("."))): default.strip(" `")
        for key, default, _ in ROWS
        if "`" in default
    }
    assert load(**documented) == load()
