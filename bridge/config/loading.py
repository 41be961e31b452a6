"""From the file, the environment and the secret files to a checked `Config`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from bridge.config import keys
from bridge.config.keys import Key
from bridge.config.mistakes import ConfigError, Mistake, complaint_about, key_of
from bridge.config.models import Config, Sources
from bridge.config.raw import RawConfig, Unreadable, read_text
from bridge.config.values import as_choice
from bridge.config.yaml_file import NotYaml, parse_yaml

_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")


def load_config(path: Path, environment: Mapping[str, str] = os.environ) -> Config:
    """The configuration, or a `ConfigError` that lists every mistake in it."""
    try:
        raw = parse_yaml(read_text(path))
    except Unreadable as error:
        raise ConfigError(path, [Mistake(None, (), str(error))]) from None
    except NotYaml as error:
        raise ConfigError(path, error.mistakes) from None
    _apply_environment(raw, environment)
    secret_files = _read_secret_files(raw)
    is_key_written = raw.has(("secret_key",)) and isinstance(raw.places[("secret_key",)], int)
    key_file = secret_files.get(("secret_key",), path if is_key_written else None)
    config = _validate(raw, Sources(path, key_file))
    _require_owners_where_the_operator_pays(raw)
    if config is None or raw.mistakes:
        raise ConfigError(path, raw.mistakes)
    return config


def _apply_environment(raw: RawConfig, environment: Mapping[str, str]) -> None:
    # Sorted, so that backends which only variables define have the same order at each start.
    for variable, value in sorted(environment.items()):
        # Compose passes a variable that nobody set as an empty one.
        if value and (key := keys.key_for(variable)):
            raw.put(key := _as_in_the_file(raw, key), value, variable)
            if _QUOTED.fullmatch(value):
                raw.complain(
                    key,
                    "has quotes around it, which `docker run --env-file` passes on as part of the "
                    "value. Remove them. If they do belong to it, write it in the config instead.",
                )


def _as_in_the_file(raw: RawConfig, key: Key) -> Key:
    """So that DAILIAO_BACKENDS__MY_MODEL__API_KEY reaches the backend named `my-model`."""
    if key[0] == "backends" and key[1:] and key[1] not in raw.backends:
        for name in raw.backends:
            if keys.variable_for((name,)) == keys.variable_for(key[1:2]):
                return (key[0], name, *key[2:])
    return key


def _read_secret_files(raw: RawConfig) -> dict[Key, Path]:
    """Returns the file from which each secret was read."""
    files = {}
    for written in list(raw.places):
        key = (*written[:-1], str(written[-1]).removesuffix(keys.FILE_SUFFIX))
        if key != written and _is_secret(raw, key) and (file := _read_secret_file(raw, key)):
            files[key] = file
    return files


def _is_secret(raw: RawConfig, key: Key) -> bool:
    """Another type of backend's secret is not read, but left to be reported as it was written."""
    if keys.generic(key) not in keys.SECRET_KEYS:
        return False
    if key[0] != "backends":
        return True
    backend = raw.backends.get(str(key[1]))
    kind = as_choice(backend.get("type", key[1])) if isinstance(backend, dict) else None
    return kind in keys.types_with(key)


def _read_secret_file(raw: RawConfig, key: Key) -> Path | None:
    file_key = keys.file_key(key)
    path, place = raw.take(file_key), raw.places[file_key]
    rival = raw.places.get(key)
    if path is None or (isinstance(rival, str) and isinstance(place, int)):
        return None
    raw.put(key, None, place)
    if type(rival) is type(place):
        raw.complain(key, f"is also given as {keys.dotted(file_key)}. Keep one of the two.")
        return None
    try:
        secret = read_text(Path(str(path))).rstrip("\n")
    except Unreadable as error:
        raw.complain(key, f"comes from a file that {error}")
        return None
    if not secret.strip():
        raw.complain(key, "comes from a file that is empty. Put the secret in it.")
    raw.put(key, secret, place)
    return Path(str(path))


def _validate(raw: RawConfig, sources: Sources) -> Config | None:
    try:
        # With its section in place, each required key is reported by its own name.
        return Config.model_validate({"matrix": {}} | raw.values, context=sources)
    except ValidationError as failure:
        for error in failure.errors():
            key = key_of(error)
            raw.complain(key, complaint_about(error, raw.place_of(key)))
        return None


def _require_owners_where_the_operator_pays(raw: RawConfig) -> None:
    """By default anyone with an account on the bot's server may enrol, and strangers may have one.

    It reads the raw config, so that this mistake is listed together with the others.
    """
    if raw.has(("access", "owners")):
        return
    complaint = (
        "would pay for anyone who has an account on the bot's server. List who may spend it in "
        '{}, like ["@ann:example.org"], or ["*:example.org"] for a whole server.'
    )
    open_to_all = [name for name in raw.backends if not raw.has(("backends", name, "owners"))]
    for name in open_to_all:
        for secret in ("api_key", "headers"):  # Some servers take their key in a header.
            if raw.has(key := ("backends", name, secret)):
                raw.complain(key, complaint.format(f"access.owners or backends.{name}.owners"))
    for section in ("transcription", "speech", "embeddings"):
        if raw.has((section, "api_key")) and (open_to_all or not raw.backends):
            raw.complain((section, "api_key"), complaint.format("access.owners"))
