import re
from pathlib import Path

import pytest

from bridge.config import Config, load_config
from bridge.config.keys import ANY_NAME, BACKEND_TYPES, KEYS, SECRET_KEYS, dotted, variable_for

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "config.example.yaml"
REFERENCE = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")


def rows_under(heading):
    """The default and the meaning of each key in a section's table."""
    section = REFERENCE.partition(f"# {heading}\n")[2].partition("\n#")[0]
    rows = re.findall(r"^\| `(\S+)` \|(.*?)\|(.*)\|$", section, re.MULTILINE)
    return {key: (default.strip(), meaning.strip()) for key, default, meaning in rows}


def defaults_in(rows):
    return {key: default.strip("`") for key, (default, _) in rows.items() if "`" in default}


def test_the_example_loads_and_shows_the_defaults():
    example = load_config(EXAMPLE, {})
    assert dict(example) == dict(Config(matrix=example.matrix))


def test_the_examples_other_backends_load_once_uncommented(load):
    text = EXAMPLE.read_text(encoding="utf-8")
    backends = re.search(r"^backends:\n(?: .*\n)+", text, re.MULTILINE)[0]
    config = load(backends.replace("\n  # ", "\n  "))
    assert [backend.type for backend in config.backends.values()] == list(BACKEND_TYPES)


def test_the_reference_lists_every_key():
    keys = ("backends" if ANY_NAME in key else dotted(key) for key in KEYS)
    assert list(rows_under("Keys")) == list(dict.fromkeys(keys))


def test_the_reference_marks_the_secrets():
    rows = rows_under("Keys")
    for kind in BACKEND_TYPES:
        rows |= {f"backends.{ANY_NAME}.{k}": row for k, row in rows_under(f"`{kind}`").items()}
    marked = {key for key, (_, meaning) in rows.items() if meaning.startswith("Secret.")}
    assert marked == set(map(dotted, SECRET_KEYS))


def test_the_reference_gives_the_true_defaults(load):
    defaults = defaults_in(rows_under("Keys"))
    assert load(**{variable_for(key.split(".")): it for key, it in defaults.items()}) == load()


@pytest.mark.parametrize(("kind", "model"), BACKEND_TYPES.items())
def test_the_reference_gives_each_backends_keys_and_defaults(kind, model):
    rows = rows_under("Every type") | rows_under(f"`{kind}`")
    required = {
        key: "http://127.0.0.1" for key, (default, _) in rows.items() if default == "required"
    }
    assert rows.keys() == model.model_fields.keys()
    assert model(type=kind, **required, **defaults_in(rows)) == model(type=kind, **required)
