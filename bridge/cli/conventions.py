"""What every command has in common: the option that names the config, and the way to fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from bridge.config import ConfigError
from bridge.operating.errors import Refusal
from bridge.store import StoreError, StoreUnavailable

FAILURE = 1
OPERATOR_MISTAKE = 2
DEFAULT_CONFIG = Path("config.yaml")
ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The YAML file.")]


def fail(mistake: BaseException | str, status: int = OPERATOR_MISTAKE) -> NoReturn:
    while isinstance(mistake, BaseExceptionGroup):
        mistake = mistake.exceptions[0]
    typer.echo(str(mistake), err=True)
    raise SystemExit(status)


@contextmanager
def failing_plainly() -> Iterator[None]:
    try:
        yield
    except (ConfigError, StoreError, Refusal) as mistake:
        fail(mistake)
    except StoreUnavailable as outage:
        fail(outage, FAILURE)
