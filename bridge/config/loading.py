"""From the file, the environment and the secret files to a checked `Config`."""

import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from bridge.config.draft import Draft, Unreadable, read_text
from bridge.config.keys import (
    FILE_SUFFIX,
    SECRET_KEYS,
    Key,
    dotted,
    file_key,
    generic,
    key_for,
    types_with,
    variable_for,
)
from bridge.config.mistakes import ConfigError, Mistake, complaint_about, key_of
from bridge.config.models import Config, Sources
from bridge.config.values import as_choice
from bridge.config.yaml_file import NotYaml, parse_yaml


def load_config(path: Path, environment: Mapping[str, str] = os.environ) -> Config:
    """The configuration, or a `ConfigError` that lists every mistake in it."""
    try:
        draft = parse_yaml(read_text(path))
    except Unreadable as error:
        raise ConfigError(path, [Mistake(None, (), str(error))]) from None
    except NotYaml as error:
        raise ConfigError(path, error.mistakes) from None
    _apply_environment(draft, environment)
    secret_files = _read_secret_files(draft)
    is_key_written = draft.has(("secret_key",)) and isinstance(draft.places[("secret_key",)], int)
    key_file = secret_files.get(("secret_key",), path if is_key_written else None)
    config = _validate(draft, Sources(path, key_file))
    _require_owners_where_the_operator_pays(draft)
    if config is None or draft.mistakes:
        raise ConfigError(path, draft.mistakes)
    return config


def _apply_environment(draft: Draft, environment: Mapping[str, str]) -> None:
    # Sorted, so that backends which only variables define have the same order at each start.
    for variable, value in sorted(environment.items()):
        # Compose passes a variable that nobody set as an empty one.
        if value and (key := key_for(variable)):
            draft.put(_as_in_the_file(draft, key), value, variable)


def _as_in_the_file(draft: Draft, key: Key) -> Key:
    """So that DAILIAO_BACKENDS__MY_MODEL__API_KEY reaches the backend named `my-model`."""
    if key[0] == "backends" and key[1:] and key[1] not in draft.backends:
        for name in draft.backends:
            if variable_for((name,)) == variable_for(key[1:2]):
                return (key[0], name, *key[2:])
    return key


def _read_secret_files(draft: Draft) -> dict[Key, Path]:
    """Returns the file from which each secret was read."""
    files = {}
    for written in list(draft.places):
        key = (*written[:-1], str(written[-1]).removesuffix(FILE_SUFFIX))
        if key != written and _is_secret(draft, key) and (file := _read_secret_file(draft, key)):
            files[key] = file
    return files


def _is_secret(draft: Draft, key: Key) -> bool:
    """Another type of backend's secret is not read, but left to be reported as it was written."""
    if generic(key) not in SECRET_KEYS:
        return False
    if key[0] != "backends":
        return True
    backend = draft.backends.get(str(key[1]))
    return isinstance(backend, dict) and as_choice(backend.get("type", key[1])) in types_with(key)


def _read_secret_file(draft: Draft, key: Key) -> Path | None:
    path, place = draft.take(file_key(key)), draft.places[file_key(key)]
    rival = draft.places.get(key)
    if path is None or (isinstance(rival, str) and isinstance(place, int)):
        return None
    draft.put(key, None, place)
    if type(rival) is type(place):
        draft.complain(key, f"is also given as {dotted(file_key(key))}. Keep one of the two.")
        return None
    try:
        secret = read_text(Path(str(path))).rstrip("\n")
    except Unreadable as error:
        draft.complain(key, f"comes from a file that {error}")
        return None
    if not secret.strip():
        draft.complain(key, "comes from a file that is empty. Put the secret in it.")
    draft.put(key, secret, place)
    return Path(str(path))


def _validate(draft: Draft, sources: Sources) -> Config | None:
    try:
        # With its section in place, each required key is reported by its own name.
        return Config.model_validate({"matrix": {}} | draft.values, context=sources)
    except ValidationError as failure:
        for error in failure.errors():
            key = key_of(error)
            draft.complain(key, complaint_about(error, draft.place_of(key)))
        return None


def _require_owners_where_the_operator_pays(draft: Draft) -> None:
    """By default anyone with an account on the bot's server may enrol, and strangers may have one.

    It reads the draft, so that this mistake is listed together with the others.
    """
    if draft.has(("access", "owners")):
        return
    complaint = (
        "would pay for anyone who has an account on the bot's server. List who may spend it in "
        '{}, like ["@ann:example.org"], or ["*:example.org"] for a whole server.'
    )
    open_to_all = [name for name in draft.backends if not draft.has(("backends", name, "owners"))]
    for name in open_to_all:
        if draft.has(key := ("backends", name, "api_key")):
            draft.complain(key, complaint.format(f"access.owners or backends.{name}.owners"))
    if draft.has(("transcription", "api_key")) and (open_to_all or not draft.backends):
        draft.complain(("transcription", "api_key"), complaint.format("access.owners"))
