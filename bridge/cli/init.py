"""Setting up: `dailiao init`, with its questions and flags, and `dailiao registration`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bridge.cli.conventions import DEFAULT_CONFIG, ConfigFile, fail, failing_plainly
from bridge.config import load_config, values
from bridge.config.keys import BACKEND_TYPES, variable_for
from bridge.matrix.registration import registration
from bridge.operating.starter import complaint, is_in_environment, refuse_to_overwrite, write_config

_USUAL_ADDRESSES = {"openai": "http://127.0.0.1:11434/v1", "neko": "http://127.0.0.1:48911"}
_SECRETS = (values.Secret, values.DatabaseUrl)
Text = str | None


def _has_terminal() -> bool:
    return sys.stdin.isatty()


class _Interview:
    """A flag answers its question. Without a terminal nothing is asked."""

    def __init__(self) -> None:
        self.answers: dict[str, str] = {}
        self.asks_all = _has_terminal()
        """If not, a question that has a default is skipped."""

    def take(self, key: str, kind: Any, flag: str, given: Text) -> None:
        if given is not None and (fault := self._note(key, kind, given)):
            fail(f"{flag} {fault}")
        if given is not None and is_in_environment(*self._as_in_the_file(key)):
            variable = variable_for(tuple(self._as_in_the_file(key)))
            typer.echo(f"While {variable} is set, it wins over {flag}.", err=True)

    def need(
        self, key: str, kind: Any, flag: str, given: Text, question: str, default: Text = None
    ) -> None:
        self.take(key, kind, flag, given)
        if self.knows(key):
            return
        if default is not None and not self.asks_all:
            self.answers[key] = default
            return
        if not _has_terminal():
            fail(f"{flag} is missing. Give it, or run this in a terminal to be asked: {question}.")
        while fault := self._note(
            key, kind, typer.prompt(question, default, hide_input=kind in _SECRETS)
        ):
            typer.echo(f"That {fault}", err=True)

    def knows(self, key: str) -> bool:
        return key in self.answers or is_in_environment(*self._as_in_the_file(key))

    def _as_in_the_file(self, key: str) -> list[str]:
        return key.replace("backend.", f"backends.{self.answers.get('backend.type')}.").split(".")

    def _note(self, key: str, kind: Any, answer: str) -> str | None:
        if kind is not values.Secret:  # A password may well end in a space.
            answer = answer.strip().strip("\"'")
        if key in ("backend.type", "language"):
            answer = answer.lower()
        if not (fault := complaint(kind, answer)):
            self.answers[key] = answer
        return fault


def init(
    config: ConfigFile = DEFAULT_CONFIG,
    homeserver: Annotated[Text, typer.Option(help="The address of the homeserver.")] = None,
    user_id: Annotated[Text, typer.Option(help="The bot's account, like @bot:example.org.")] = None,
    password: Annotated[Text, typer.Option(help="The bot's password.")] = None,
    password_file: Annotated[Path | None, typer.Option(help="A file that holds it.")] = None,
    backend: Annotated[Text, typer.Option(help="pouchy (the default), openai or neko.")] = None,
    base_url: Annotated[Text, typer.Option(help="The address of the backend.")] = None,
    model: Annotated[Text, typer.Option(help="For openai: the name of the model.")] = None,
    api_key: Annotated[Text, typer.Option(help="For openai: the key, if it needs one.")] = None,
    template: Annotated[Text, typer.Option(help="For neko: the character to copy.")] = None,
    owners: Annotated[Text, typer.Option(help="Who may enrol, with commas between.")] = None,
    data_dir: Annotated[Text, typer.Option(help="Where the SQLite file is kept.")] = None,
    database: Annotated[Text, typer.Option(help="A postgresql:// address, instead.")] = None,
    listen: Annotated[Text, typer.Option(help="The host and port of the web routes.")] = None,
    public_url: Annotated[Text, typer.Option(help="Where owners reach those routes.")] = None,
    language: Annotated[Text, typer.Option(help="The bot's language: en or zh.")] = None,
) -> None:
    """Write a config with a fresh secret key. It asks for what the flags leave open."""
    with failing_plainly():
        refuse_to_overwrite(config)
        interview = _Interview()
        interview.take("access.owners", values.UserPatterns, "--owners", owners)
        interview.take("data_dir", values.Directory, "--data-dir", data_dir)
        interview.take("database", values.DatabaseUrl, "--database", database)
        interview.take("http.listen", values.ListenAddress, "--listen", listen)
        interview.take("http.public_url", values.BrowserAddress, "--public-url", public_url)
        interview.take("language", Literal["en", "zh"], "--language", language)
        _ask_about_matrix(interview, homeserver, user_id, password, password_file)
        _ask_about_backend(interview, backend, base_url, model, api_key, template)
        _ask_who_may_spend(interview)
        _fix_data_dir(interview)
        settings = write_config(config, interview.answers)
    option = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    typer.echo(
        f"Wrote {config}. Keep a copy of the secret key: without it the store is lost.\n"
        f"Next, if {settings.matrix.user_id} is registered on the homeserver:\n"
        f"  dailiao check{option}\n"
        f"  dailiao run{option}"
    )


def _ask_about_matrix(
    interview: _Interview, homeserver: Text, user: Text, password: Text, file: Path | None
) -> None:
    if password is not None and file:
        fail("Give either --password or --password-file.")
    # Someone who has given all that is required is not expecting more questions.
    has_login = interview.knows("matrix.password") or interview.knows("matrix.access_token")
    if homeserver and user and (password or file or has_login):
        interview.asks_all = False
    question = "The homeserver's address, like https://matrix.example.org"
    interview.need("matrix.homeserver", values.WebAddress, "--homeserver", homeserver, question)
    question = "The bot's account, like @dailiao:example.org"
    interview.need("matrix.user_id", values.MatrixUser, "--user-id", user, question)
    if file:
        interview.answers["matrix.password_file"] = str(file.absolute())
    elif password is not None or not has_login:
        interview.need("matrix.password", values.Secret, "--password", password, "Its password")


def _ask_about_backend(
    interview: _Interview, backend: Text, url: Text, model: Text, key: Text, template: Text
) -> None:
    question = "The backend: pouchy, openai (such as Ollama) or neko"
    types = Literal[tuple(BACKEND_TYPES)]  # type: ignore[valid-type]
    interview.need("backend.type", types, "--backend", backend, question, "pouchy")
    chosen = interview.answers["backend.type"]
    for flag, given, owner in (
        ("--model", model, "openai"),
        ("--api-key", key, "openai"),
        ("--template", template, "neko"),
    ):
        if given is not None and chosen != owner:
            fail(f"{flag} is for another type of backend. Add --backend {owner}, or leave it out.")
    interview.take("backend.base_url", values.WebAddress, "--base-url", url)
    if usual := _USUAL_ADDRESSES.get(chosen):
        question = "Its address"
        interview.need("backend.base_url", values.WebAddress, "--base-url", url, question, usual)
    if chosen == "openai":
        interview.need("backend.model", values.Name, "--model", model, "The model's name")
        if key is None and interview.asks_all and not interview.knows("backend.api_key"):
            question = "The API key, if the server wants one"
            key = typer.prompt(question, "", hide_input=True, show_default=False).strip() or None
        interview.take("backend.api_key", values.Secret, "--api-key", key)
    if chosen == "neko":
        question = "The character of which each visitor gets a copy"
        interview.need("backend.template", values.Name, "--template", template, question)


def _ask_who_may_spend(interview: _Interview) -> None:
    is_paid = interview.knows("backend.api_key") or interview.knows("transcription.api_key")
    if is_paid and not interview.knows("backend.owners"):
        question = "Who may enrol and spend your API key, like @ann:example.org, @ben:example.org"
        interview.need("access.owners", values.UserPatterns, "--owners", None, question)


def _fix_data_dir(interview: _Interview) -> None:
    """A relative one would be another store in each folder. The image's variable is left to it."""
    if "data_dir" in interview.answers or not interview.knows("data_dir"):
        directory = Path(interview.answers.get("data_dir", "data"))
        interview.answers["data_dir"] = str(directory.expanduser().absolute())


def print_registration(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print the homeserver's registration file, with which !link needs no sign-in."""
    with failing_plainly():
        settings = load_config(config)
    if settings.matrix.appservice_token is None:
        fail(
            "matrix.appservice_token is not set. Put a long random secret there, such as the "
            "output of `openssl rand -hex 32`, and run this again."
        )
    if settings.access.owners is None:
        fail(
            "access.owners is not set, so the token could sign in to every account on the server, "
            'the admin\'s too. List who may link there, like ["@ann:example.org"], '
            "and run this again."
        )
    token = settings.matrix.appservice_token.get_secret_value()
    typer.echo(registration(settings, token), nl=False)
