"""What an operator adds to each request to a model: fields of its body, and headers."""

import json
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, SecretStr

from bridge.core.wire import parse_json

_OUR_FIELDS = ("model", "messages", "tools")
_OUR_HEADERS = ("host", "content-type", "content-length", "transfer-encoding", "accept-encoding")
_HEADER = re.compile(r"([A-Za-z0-9_.-]+): *([!-~][ -~]*)")
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,18})(\.[0-9]+)?")


def _typed(value: object) -> object:
    """The file's values are all read as text, but a server tells `false` from "false"."""
    match value:
        case dict():
            return {key: _typed(each) for key, each in value.items()}
        case list():
            return [_typed(each) for each in value]
        case str() if _JSON_SCALAR.fullmatch(value):
            return json.loads(value)
    return value


def _fields(value: object) -> object:
    fields = parse_json(value) if isinstance(value, str) else _typed(value)
    if not isinstance(fields, dict):
        raise ValueError("must hold keys, or a JSON object. Write it like {temperature: 0.7}.")
    if ours := [name for name in _OUR_FIELDS if name in fields]:
        raise ValueError(f"may not set {ours[0]}, which the bridge does. Remove that field.")
    return fields


def _as_lines(value: object) -> object:
    """Headers are kept as one secret text, so that a file or a variable can hold them too."""
    if isinstance(value, dict) and all(isinstance(each, str) for each in value.values()):
        return "\n".join(f"{name}: {each}" for name, each in value.items())
    return value


def parse_headers(lines: SecretStr | None) -> dict[str, str]:
    """By their names in lower case."""
    headers = {}
    for line in filter(str.strip, lines.get_secret_value().splitlines() if lines else ()):
        if not (header := _HEADER.fullmatch(line.strip())):
            raise ValueError("must have one `Name: value` to a line. Write both in plain ASCII.")
        if (name := header[1].lower()) in _OUR_HEADERS:
            raise ValueError(f"may not set {name}, which the bridge does. Remove that header.")
        headers[name] = header[2]
    return headers


def _sound_headers(lines: SecretStr) -> SecretStr:
    parse_headers(lines)
    return lines


Fields = Annotated[Mapping[str, object], BeforeValidator(_fields)]
Headers = Annotated[SecretStr, BeforeValidator(_as_lines), AfterValidator(_sound_headers)]
