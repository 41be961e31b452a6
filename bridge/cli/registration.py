"""`dailiao registration`."""

import typer

from bridge.cli.conventions import DEFAULT_CONFIG, ConfigFile, fail
from bridge.config import ConfigError, load_config
from bridge.matrix.registration import registration


def print_registration(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print the homeserver's registration file, with which !link needs no sign-in."""
    try:
        settings = load_config(config)
    except ConfigError as mistake:
        fail(mistake)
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
    typer.echo(
        registration(settings, settings.matrix.appservice_token.get_secret_value()), nl=False
    )
