import pytest

from bridge.config import ConfigError, load_config

SMALLEST = """\
matrix:
  homeserver: https://matrix.example.org
  user_id: "@bot:example.org"
  password: hunter2
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads the smallest valid file, with `more` from line 5 on and one piece of it swapped."""
    monkeypatch.chdir(tmp_path)

    def load(more="", *, swap=("", ""), **environment):
        path = tmp_path / "config.yaml"
        path.write_text(SMALLEST.replace(*swap) + more, encoding="utf-8")
        return load_config(path.relative_to(tmp_path), environment)

    return load


@pytest.fixture
def refusal(load):
    """Like `load`, but gives the text of the error."""

    def refusal(*args, **kwargs):
        with pytest.raises(ConfigError) as raised:
            load(*args, **kwargs)
        return str(raised.value)

    return refusal
