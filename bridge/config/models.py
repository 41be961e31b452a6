"""Every key of the configuration, with its type and default. docs/configuration.md lists them."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from bridge.config import requests, values
from bridge.core.durations import format_duration
from bridge.core.ids import UserId, matches, server_of
from bridge.core.rules import Mode
from bridge.core.spending import Measure

_SHORTEST_RETENTION = timedelta(days=1)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_default=True, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _allow_a_bare_heading(cls, value: object) -> object:
        """Commenting out all the keys of a section leaves its heading with no value."""
        return {} if value in ("", None) else value


class Matrix(Section):
    homeserver: values.WebAddress
    user_id: values.MatrixUser
    access_token: values.Secret | None = None
    password: values.Secret | None = None
    appservice_token: values.Secret | None = None
    recovery_key: values.Secret | None = None
    public_url: values.BrowserAddress | None = None

    @property
    def sign_on_url(self) -> str | None:
        """Where a browser reaches the homeserver for single sign-on, if it safely can."""
        address = self.public_url or self.homeserver
        return address if values.is_safe_for_passwords(address) else None

    # A model validator would stay silent until every other key of the section was right.
    @field_validator("password")
    @classmethod
    def _require_a_login(
        cls, password: values.Secret | None, info: ValidationInfo
    ) -> values.Secret | None:
        if password is None and "access_token" in info.data and not info.data["access_token"]:
            raise ValueError(
                "is missing. Add it or matrix.access_token, or set DAILIAO_MATRIX__PASSWORD."
            )
        return password


def _caps(turns: int | None, tokens: int | None, call_minutes: int | None) -> dict[Measure, int]:
    caps = {Measure.TURNS: turns, Measure.TOKENS: tokens, Measure.CALL_MINUTES: call_minutes}
    return {measure: cap for measure, cap in caps.items() if cap}


class Budget(Section):
    turns: values.Count | None = None
    tokens: values.LargeCount | None = None
    call_minutes: values.Count | None = None
    includes_own_keys: bool = False

    @property
    def monthly(self) -> dict[Measure, int]:
        return _caps(self.turns, self.tokens, self.call_minutes)


class AnyBackend(Section):
    owners: values.UserPatterns | None = None
    budget: Budget = Budget()

    def is_open_to(self, user: UserId) -> bool:
        return self.owners is None or any(matches(pattern, user) for pattern in self.owners)


class PouchyBackend(AnyBackend):
    type: Literal["pouchy"]
    base_url: values.WebAddress = "https://www.pouchy.ai"
    realtime_url: values.WebAddress = "https://api.openai.com/v1/realtime"
    elevenlabs_url: values.WebAddress = "https://livekit.rtc.elevenlabs.io"


class OpenAiBackend(AnyBackend):
    type: Literal["openai"]
    base_url: values.WebAddress
    model: values.Name
    api_key: values.Secret | None = None
    vision: bool = True
    tools: bool = True
    history_characters: values.Count = 8000
    max_reply_tokens: values.Count | None = None
    extra_body: requests.Fields | None = None
    headers: requests.Headers | None = None


class NekoBackend(AnyBackend):
    type: Literal["neko"]
    base_url: values.WebAddress = "http://127.0.0.1:48911"
    template: values.Name
    access_key: values.Secret | None = None
    max_characters: values.Count = 200

    @field_validator("budget")
    @classmethod
    def _count_no_tokens(cls, budget: Budget) -> Budget:
        if budget.tokens:
            raise ValueError(
                "has `tokens`, which N.E.K.O never reports, so it would never be reached. "
                "Give `turns` instead."
            )
        return budget


Backend = Annotated[PouchyBackend | OpenAiBackend | NekoBackend, Field(discriminator="type")]


class Transcription(Section):
    base_url: values.WebAddress | None = None
    model: values.Name = "whisper-1"
    api_key: values.Secret | None = None


class Speech(Section):
    base_url: values.WebAddress | None = None
    model: values.Name = "tts-1"
    voice: values.Name = "alloy"
    api_key: values.Secret | None = None


class Calls(Section):
    max: values.Count = 4
    max_duration: values.Duration = timedelta(minutes=10)
    private_networks: values.Networks = ()


class Assistant(Section):
    backend: values.BackendName | None = None
    note_characters: values.Count = 4000
    house_instructions: values.Instructions | None = None


class Embeddings(Section):
    base_url: values.WebAddress | None = None
    model: values.Name = "text-embedding-3-small"
    api_key: values.Secret | None = None


class Calendar(Section):
    private_hosts: values.HostsAndPorts = ()


class Streaming(Section):
    enabled: bool = False
    max_edits: values.Count = 8


class Access(Section):
    owners: values.UserPatterns | None = None


class NewOwners(Section):
    mode: Annotated[Mode, values.AnyCase] = Mode.AUTO
    timezone: values.Zone | None = None


class Admin(Section):
    """The admin room. It speaks from its own account, since a signed-out bot can tell nobody."""

    invite: values.MatrixUsers = ()
    user_id: values.MatrixUser | None = None
    access_token: values.Secret | None = None
    password: values.Secret | None = None

    @model_validator(mode="after")
    def _be_whole_or_absent(self) -> Self:
        given = {
            "admin.invite": self.invite,
            "admin.user_id": self.user_id,
            "admin.password": self.password or self.access_token,
        }
        if any(given.values()) and (missing := [key for key, each in given.items() if not each]):
            raise ValueError(
                f"lacks {' and '.join(missing)}. It needs whom to invite, and the login of an "
                "account that is made for it alone."
            )
        if self.user_id in self.invite:
            raise ValueError(
                "invites its own user_id, and nobody is notified of their own messages. "
                "Make an account for admin.user_id alone."
            )
        return self


class ListedServer(BaseModel):
    """It is no `Section`, since its keys have no variables of their own."""

    model_config = Section.model_config
    name: values.ServerName
    url: values.WebAddress


class Link(Section):
    servers: Annotated[tuple[ListedServer, ...], values.InlineList] = ()


class OwnersLimits(BaseModel):
    """Like `ListedServer`, it is no `Section`."""

    model_config = Section.model_config
    id: values.UserPattern
    turns_per_visitor_per_minute: values.Count | None = None
    turns_per_visitor_per_day: values.Count | None = None
    turns_per_owner_per_day: values.Count | None = None
    turns_per_owner_per_month: values.Count | None = None
    tokens_per_owner_per_month: values.LargeCount | None = None
    call_minutes_per_owner_per_month: values.Count | None = None


class Limits(Section):
    turns_per_visitor_per_minute: values.Count = 10
    turns_per_visitor_per_day: values.Count = 100
    turns_per_owner_per_day: values.Count = 500
    turns_per_owner_per_month: values.Count | None = None
    tokens_per_owner_per_month: values.LargeCount | None = None
    call_minutes_per_owner_per_month: values.Count | None = None
    owners: Annotated[tuple[OwnersLimits, ...], values.InlineList] = ()
    max_message_age: values.Duration = timedelta(hours=24)
    max_draft_age: values.Duration = timedelta(hours=12)

    def of(self, owner: UserId) -> "Limits":
        """With the keys of the first entry under `owners` that names them."""
        own = next((each for each in self.owners if matches(each.id, owner)), None)
        if own is None:
            return self
        return self.model_copy(update=own.model_dump(exclude={"id"}, exclude_none=True))

    @property
    def monthly(self) -> dict[Measure, int]:
        return _caps(
            self.turns_per_owner_per_month,
            self.tokens_per_owner_per_month,
            self.call_minutes_per_owner_per_month,
        )


class Sessions(Section):
    max: values.Count = 10_000
    idle: values.Duration = timedelta(minutes=15)


class Pairing(Section):
    expires_after: values.Duration = timedelta(hours=1)


class Http(Section):
    listen: values.ListenAddress = "127.0.0.1:29330"
    public_url: values.BrowserAddress | None = None

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])


class Log(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], values.AnyCase] = "info"
    format: Annotated[Literal["auto", "json", "text"], values.AnyCase] = "auto"


@dataclass(frozen=True, slots=True)
class Sources:
    """The files that a config was read from."""

    config: Path = Path("config.yaml")
    secret_key: Path | None = None
    """The one that holds a given key. None if a variable does, or none is given."""


class Config(Section):
    matrix: Matrix
    data_dir: values.Directory = Path("data")
    database: values.DatabaseUrl | None = None
    secret_key: values.SecretKey | None = None
    backends: dict[values.BackendName, Backend] = {"pouchy": PouchyBackend(type="pouchy")}
    transcription: Transcription = Transcription()
    speech: Speech = Speech()
    calls: Calls = Calls()
    assistant: Assistant = Assistant()
    embeddings: Embeddings = Embeddings()
    calendar: Calendar = Calendar()
    streaming: Streaming = Streaming()
    access: Access = Access()
    new_owners: NewOwners = NewOwners()
    admin: Admin = Admin()
    link: Link = Link()
    language: Annotated[Literal["en", "zh"], values.AnyCase] = "en"
    limits: Limits = Limits()
    retention: values.Duration = timedelta(days=7)
    sessions: Sessions = Sessions()
    pairing: Pairing = Pairing()
    http: Http = Http()
    log: Log = Log()
    _sources: Sources = Sources()

    def model_post_init(self, context: object) -> None:
        if isinstance(context, Sources):
            self._sources = context

    @property
    def sources(self) -> Sources:
        return self._sources

    def may_enrol(self, user: UserId) -> bool:
        if self.access.owners is None:
            return matches(f"*:{server_of(self.matrix.user_id)}", user)
        return any(matches(pattern, user) for pattern in self.access.owners)

    def backends_for(self, user: UserId) -> list[str]:
        """The names of those that a person may use, their default first."""
        names = [name for name, backend in self.backends.items() if backend.is_open_to(user)]
        return names if self.may_enrol(user) else []

    @field_validator("backends", mode="before")
    @classmethod
    def _take_a_missing_type_from_the_name(cls, backends: object) -> object:
        """So that DAILIAO_BACKENDS__POUCHY__BASE_URL works on its own."""
        if not backends:
            raise ValueError("names no backend. Add one, or remove the key to use Pouchy.")
        if not isinstance(backends, dict):
            return backends
        typed = dict(backends)
        for name, keys in backends.items():
            if isinstance(keys, dict):
                typed[name] = keys | {"type": values.as_choice(keys.get("type", name))}
        return typed

    @field_validator("assistant")
    @classmethod
    def _name_a_plain_model(cls, assistant: Assistant, info: ValidationInfo) -> Assistant:
        backends, name = info.data.get("backends"), assistant.backend
        if backends and name and not isinstance(backends.get(name), OpenAiBackend):
            raise ValueError(
                "has a backend that is not one of type openai under `backends`. "
                "Give the name of such a backend, or remove assistant.backend."
            )
        return assistant

    @field_validator("admin")
    @classmethod
    def _leave_the_bot_out(cls, admin: Admin, info: ValidationInfo) -> Admin:
        if (matrix := info.data.get("matrix")) and matrix.user_id in (admin.user_id, *admin.invite):
            raise ValueError(
                "names the bot, which could not report that it is signed out. "
                "Make a second account for admin.user_id, and invite only people."
            )
        return admin

    @field_validator("retention")
    @classmethod
    def _outlast_every_message(cls, retention: timedelta, info: ValidationInfo) -> timedelta:
        """A message forgotten while it is young enough to answer could be answered twice."""
        limits = info.data.get("limits", Limits())
        shortest = max(_SHORTEST_RETENTION, limits.max_message_age)
        if retention < shortest:
            raise ValueError(
                "must be at least 1d, and no shorter than limits.max_message_age. "
                f"Set it to {format_duration(shortest)} or more."
            )
        return retention
