"""The kinds of value that a key can hold.

Each complaint finishes a sentence that begins with the key's name. None quotes the value,
because a secret can be pasted under any key.
"""

import re
import unicodedata
from datetime import timedelta
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from bridge.core.durations import parse_duration
from bridge.core.ids import SERVER_NAME, UserId, is_user_id
from bridge.core.zones import zones_meant

_MIN_SECRET_KEY_LENGTH = 32
_MAX_PORT = 65535
_LONGEST_INSTRUCTIONS = 4000


def _filled(value: object) -> object:
    if isinstance(value, str) and not value.strip():
        raise ValueError("has no value. Give it one, or remove the line.")
    return value


def _user_id(text: UserId) -> UserId:
    if not is_user_id(text):
        raise ValueError('is not a Matrix user id. Write it like "@dailiao:example.org".')
    return text


def _user_pattern(text: str) -> str:
    if not (re.fullmatch(rf"\*(?::{SERVER_NAME})?", text) or is_user_id(text)):
        raise ValueError('names nobody. Write "@someone:example.org", "*:example.org" or "*".')
    return text


def _server_name(text: str) -> str:
    if not re.fullmatch(SERVER_NAME, text):
        raise ValueError("is not a server's name. Write the part of a Matrix id after the colon.")
    return text


def _inline_list(value: object) -> object:
    """A variable holds only text, so a list of sections is written there as inline YAML."""
    try:
        return yaml.safe_load(value) if isinstance(value, str) and _filled(value) else value
    except (yaml.YAMLError, RecursionError):
        raise ValueError('is not a list. Write it like [{key: "…", other: "…"}].') from None


def _listed(value: object) -> object:
    """A variable holds only text, so `a, b` and `["a", "b"]` are lists too."""
    if isinstance(_filled(value), str):
        text = str(_as_meant(value)).removeprefix("[").removesuffix("]")
        return re.findall(r"""[^\s,;、"']+""", text)
    return value


def web_address(text: str) -> str:
    try:
        url = urlsplit(text)
        is_sound = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not text.isprintable() or " " in text:
        raise ValueError("is not a web address. Write it like https://example.org.")
    if "@" in url.netloc or "?" in text or "#" in text:
        raise ValueError("must be a plain address. Remove the login, or all from the ? or # on.")
    return text.rstrip("/")


def is_safe_for_passwords(address: str) -> bool:
    """Whether what a browser sends there is encrypted, or stays on the browser's machine."""
    try:
        url = urlsplit(address)
        if url.scheme == "https" or url.hostname == "localhost":
            return True
        return ip_address(url.hostname or "").is_loopback
    except ValueError:
        return False


def _browser_address(text: str) -> str:
    if not is_safe_for_passwords(text):
        raise ValueError(
            "would have owners sign in over plain http, which is allowed only on localhost. "
            "Put a proxy with TLS in front and give its https:// address, or remove the key."
        )
    return text


def _listen_address(text: str) -> str:
    address = re.fullmatch(r"(?:\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9.-]+):([0-9]{1,5})", text)
    if not address or int(address[1]) > _MAX_PORT:
        raise ValueError('is not a host and a port. Write it like 127.0.0.1:29330 or "[::1]:80".')
    return text


def _network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError("is not a network. Write it like 10.0.0.0/8 or fd00::/8.") from None


def _duration(value: object) -> timedelta:
    duration = value if isinstance(value, timedelta) else parse_duration(str(value))
    if not duration:
        raise ValueError("must be a time from 1s to 3650d. Write it like 90s, 15m, 1h30m or 7d.")
    return duration


def _zone(text: str) -> str:
    if len(zones := zones_meant(text)) != 1:
        raise ValueError("is not one time zone. Write it like Europe/Berlin or Asia/Shanghai.")
    return zones[0]


def _instructions(text: str) -> str:
    if len(text) > _LONGEST_INSTRUCTIONS:
        raise ValueError(
            f"has more than {_LONGEST_INSTRUCTIONS} characters. Shorten it: each turn pays for it."
        )
    return text.strip()


def _directory(path: Path) -> Path:
    try:
        return path.expanduser()
    except (RuntimeError, ValueError):
        raise ValueError("starts with a ~ that is nobody's home. Write the path out.") from None


def _database_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise ValueError("must start with postgresql://. To use SQLite, remove the key.")
    return url


def _secret_key(key: SecretStr) -> SecretStr:
    if len(key.get_secret_value()) < _MIN_SECRET_KEY_LENGTH:
        raise ValueError(
            f"needs {_MIN_SECRET_KEY_LENGTH} characters or more. "
            "Make one with `openssl rand -hex 32`, or remove the key to have one generated."
        )
    return key


def _backend_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", name):
        raise ValueError("is a name that owners type. Use only a-z, 0-9, dots, - and _.")
    return name


def _as_meant(value: object) -> object:
    """Without stray spaces and full-width signs. A secret or a name may mean them."""
    return unicodedata.normalize("NFKC", value).strip() if isinstance(value, str) else value


def as_choice(value: object) -> object:
    return str(_as_meant(value)).lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(as_choice)
InlineList = BeforeValidator(_inline_list)
_AsMeant = BeforeValidator(_as_meant)

BackendName = Annotated[str, AfterValidator(_backend_name)]
Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
Directory = Annotated[Path, BeforeValidator(_filled), AfterValidator(_directory)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
LargeCount = Annotated[int, Field(ge=1, le=1_000_000_000_000)]
ListenAddress = Annotated[str, _AsMeant, AfterValidator(_listen_address)]
HostsAndPorts = Annotated[tuple[ListenAddress, ...], BeforeValidator(_listed)]
MatrixUser = Annotated[UserId, _AsMeant, AfterValidator(_user_id)]
MatrixUsers = Annotated[tuple[MatrixUser, ...], BeforeValidator(_listed)]
Name = Annotated[str, BeforeValidator(_filled)]
Instructions = Annotated[Name, AfterValidator(_instructions)]
Network = Annotated[str, _AsMeant, AfterValidator(_network)]
Networks = Annotated[tuple[Network, ...], BeforeValidator(_listed)]
ServerName = Annotated[str, _AsMeant, AfterValidator(_server_name)]
UserPattern = Annotated[str, _AsMeant, AfterValidator(_user_pattern)]
UserPatterns = Annotated[tuple[UserPattern, ...], BeforeValidator(_listed)]
WebAddress = Annotated[str, _AsMeant, AfterValidator(web_address)]
Zone = Annotated[str, _AsMeant, AfterValidator(_zone)]
BrowserAddress = Annotated[WebAddress, AfterValidator(_browser_address)]

Secret = Annotated[SecretStr, BeforeValidator(_filled)]
DatabaseUrl = Annotated[Secret, AfterValidator(_database_url)]
SecretKey = Annotated[Secret, AfterValidator(_secret_key)]
