"""The names of the keys, read off the models, and how each is spelled in the environment."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import get_args, get_origin

from pydantic import SecretStr

from bridge.config.models import AnyBackend, Backend, Config, Section

Key = tuple[str | int, ...]
"""The way to a value, such as `("matrix", "password")`. A number is a position in a list."""

ANY_NAME = "<name>"
FILE_SUFFIX = "_file"
VARIABLE_PREFIX = "DAILIAO_"


def _types_in(annotation: object) -> Iterator[object]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _leaves(section: type[Section], above: Key = ()) -> Iterator[tuple[Key, bool]]:
    for name, field in section.model_fields.items():
        key = (*above, name, ANY_NAME) if get_origin(field.annotation) is dict else (*above, name)
        types = list(_types_in(field.annotation))
        inner = [kind for kind in types if isinstance(kind, type) and issubclass(kind, Section)]
        for kind in inner:
            yield from _leaves(kind, key)
        if not inner:
            yield key, SecretStr in types


def file_key(key: Key) -> Key:
    """The key that names a file holding this key's value."""
    return (*key[:-1], f"{key[-1]}{FILE_SUFFIX}")


def _spellings(section: type[Section], above: Key = ()) -> list[Key]:
    leaves = dict(_leaves(section, above))
    return [*leaves, *(file_key(key) for key, is_secret in leaves.items() if is_secret)]


KEYS = list(dict(_leaves(Config)))
SECRET_KEYS = [key for key, is_secret in dict(_leaves(Config)).items() if is_secret]
BACKEND_TYPES: dict[str, type[AnyBackend]] = {
    get_args(model.model_fields["type"].annotation)[0]: model
    for model in get_args(get_args(Backend)[0])
}
_SPELLINGS = _spellings(Config)


def generic(key: Key) -> Key:
    """The key as `KEYS` lists it, without the name that the operator gave a backend."""
    return (key[0], ANY_NAME, *key[2:]) if key[0] == "backends" and key[1:] else key


def types_with(key: Key) -> list[str]:
    """The types of backend that have this key. None has a key outside `backends`."""
    return [
        name
        for name, model in BACKEND_TYPES.items()
        if generic(key) in _spellings(model, ("backends", ANY_NAME))
    ]


def dotted(key: Key) -> str:
    return ".".join(part for part in key if isinstance(part, str))


def variable_for(key: Key) -> str:
    """A backend's name may hold dots and dashes, which a shell's variables cannot."""
    return VARIABLE_PREFIX + re.sub(r"[.-]", "_", "__".join(map(str, key))).upper()


def key_for(variable: str) -> Key | None:
    """The key that a variable sets or was meant to set; None if it is somebody else's.

    The prefix alone does not tell: Kubernetes sets DAILIAO_PORT for a service named dailiao.
    """
    if not variable.startswith(VARIABLE_PREFIX):
        return None
    name = variable.removeprefix(VARIABLE_PREFIX).lower()
    known = ["__".join(map(str, key)) for key in _SPELLINGS]
    is_ours = "__" in name or get_close_matches(name, known, cutoff=0.9)
    return tuple(name.split("__")) if is_ours else None


def nearest(key: Key, backend_type: str | None) -> Key | None:
    """What an unknown key probably stands for: a misspelt key, or one in the wrong section."""
    *section, name = generic(key)
    spellings = [
        path
        for path in _SPELLINGS
        if not (backend_type and path[0] == "backends") or backend_type in types_with(path)
    ]
    known = {path[:depth] for path in spellings for depth in range(1, len(path) + 1)}
    siblings = [str(path[-1]) for path in known if list(path[:-1]) == section]
    first_by_name = {str(path[-1]): path for path in reversed(spellings)}
    elsewhere = {dotted(path): path for path in known} | first_by_name
    if str(name) not in elsewhere:
        for match in get_close_matches(str(name).lower(), siblings, cutoff=0.7):
            return (*key[:-1], match)
    for guess in (str(name), dotted(key)):
        for match in get_close_matches(guess.lower(), list(elsewhere), cutoff=0.8):
            return elsewhere[match]
    return None
