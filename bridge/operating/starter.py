"""A first config file, from an operator's answers."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from bridge.config import Config, load_config
from bridge.config.keys import file_key, variable_for
from bridge.config.mistakes import complaint_about
from bridge.operating import Refusal
from bridge.store.places import SecretKey, location_of, secret_key_of
from bridge.store.sealing import new_secret_key

Answers = Mapping[str, str]
"""By dotted key. The one backend's keys are under `backend`."""

_HEADING = """\
# dailiao's configuration. It holds secrets, so keep it to yourself.
# docs/configuration.md lists every key. After a change, run `dailiao check`.
"""


# A comment, a section, and its keys. A key with no answer shows its example, commented out.
_PARAGRAPHS: list[tuple[str, str | None, dict[str, str | None]]] = [
    (
        "The bot's Matrix account. With an appservice_token, !link needs no sign-in:\n"
        "see `dailiao registration`.",
        "matrix",
        {
            "homeserver": "https://matrix.example.org",
            "user_id": "@dailiao:example.org",
            "password": "...",
            "password_file": None,
            "appservice_token": "...",
        },
    ),
    (
        "Seals tokens and messages in the store, and in its backups. Nothing else opens them,\n"
        "so keep a copy elsewhere. To change it, run `dailiao rotate-key`.",
        None,
        {"secret_key": "..."},
    ),
    (
        "The store is a SQLite file in data_dir, unless database names a PostgreSQL.",
        None,
        {"data_dir": "./data", "database": "postgresql://dailiao:...@host/dailiao"},
    ),
    (
        "Where companions come from. Owners get the first, unless they name another.",
        "backend",
        {"type": None, "base_url": None, "model": None, "api_key": None, "template": None},
    ),
    (
        "Who may enrol. By default, the users of the bot's own server.\n"
        "An api_key needs it written out, and so does `dailiao registration`.",
        "access",
        {"owners": "*:example.org, @friend:matrix.org"},
    ),
    (
        "Health, metrics and the link page, which owners reach at public_url.",
        "http",
        {"listen": "127.0.0.1:29330", "public_url": "https://dailiao.example.org"},
    ),
    (
        "The bot's language until a person writes in the other, or chooses: en or zh.",
        None,
        {"language": "en"},
    ),
]


def complaint(kind: Any, answer: str) -> str | None:
    """What the config's own type for a key has against this answer."""
    try:
        TypeAdapter(kind).validate_python(answer)
    except ValidationError as failure:
        return complaint_about(failure.errors()[0], None)
    return None


def is_in_environment(*key: str) -> bool:
    return any(os.environ.get(variable_for(each)) for each in (key, file_key(key)))


def refuse_to_overwrite(path: Path) -> None:
    if os.path.lexists(path):
        raise Refusal(
            f"{path} exists already, and may hold the only copy of a secret key. "
            "Edit it, move it away, or name another file with --config."
        )


def write_config(path: Path, answers: Answers) -> Config:
    """The file stays only if it loads, just as `run` will load it."""
    refuse_to_overwrite(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600, exist_ok=False)
        try:
            return _fill(path, answers)
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise Refusal(f"Cannot write {path} ({error.strerror}). Check its directory.") from None


def _fill(path: Path, answers: Answers) -> Config:
    path.write_text(_render(answers), "utf-8")
    config = load_config(path)
    # A fresh key would lock the bridge out of a store that a generated one has sealed.
    if secret_key_of(config).exists:
        return config
    if SecretKey(None, path).lies_with(location_of(config)):
        raise Refusal(
            f"{path} would hold the secret key inside data_dir, so any copy of the store would "
            "open itself. Name another place with --config, or another --data-dir."
        )
    with path.open("w", encoding="utf-8") as file:
        file.write(_render({**answers, "secret_key": new_secret_key()}))
        file.flush()
        os.fsync(file.fileno())
    return load_config(path)


def _render(answers: Answers) -> str:
    text = [_HEADING]
    for comment, section, examples in _PARAGRAPHS:
        text += [f"# {each}" for each in comment.split("\n")]
        headings = [section] if section else []
        if section == "backend":
            headings = ["backends", answers["backend.type"]]
        text += [f"{'  ' * depth}{heading}:" for depth, heading in enumerate(headings)]
        indent = "  " * len(headings)
        for name, example in examples.items():
            if answer := answers.get(f"{section}.{name}" if section else name):
                text.append(f"{indent}{name}: {_quoted(answer)}")
            elif example and is_in_environment(*headings, name):
                text.append(f"{indent}# {name} comes from the environment.")
            elif example:
                text.append(f"{indent}# {name}: {_quoted(example)}")
        text.append("")
    return "\n".join(text)


def _quoted(value: str) -> str:
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()
