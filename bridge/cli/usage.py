"""`dailiao usage`."""

import re
from typing import Annotated

import typer

from bridge.cli.conventions import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigFile,
    complete,
    fail,
    failing_plainly,
    print_rows,
)
from bridge.config import load_config
from bridge.core.clock import system_clock
from bridge.core.spending import Spender, Totals, month_of
from bridge.operating.usage import usage_in

_MONTH = re.compile("([0-9]{4})-(0?[1-9]|1[0-2])")
Month = Annotated[
    str | None, typer.Option(metavar="YYYY-MM", help="By default this one. Months are in UTC.")
]


def usage(
    month: Month = None, config: ConfigFile = DEFAULT_CONFIG, as_json: AsJson = False
) -> None:
    """Show a month's turns, tokens and call minutes, by owner and backend, and whose key paid."""
    this_month = month_of(system_clock())
    meant = _MONTH.fullmatch(this_month if month is None else month.strip())
    if not meant:
        fail(f"--month is not a year and a month. Write it like {this_month}.")
    month = f"{meant[1]}-{meant[2].zfill(2)}"
    with failing_plainly():
        found = complete(usage_in(load_config(config), month))
    rows = [_row(month, spender, totals) for spender, totals in found.items()]
    print_rows(rows, as_json, f"Nothing was used in {month}.")


def _row(month: str, spender: Spender, totals: Totals) -> dict[str, object]:
    return {
        "month": month,
        "owner": spender.owner,
        "backend": spender.backend,
        "key": spender.payer,
        "turns": totals.turns,
        "input_tokens": totals.input_tokens if totals.tokens else None,
        "output_tokens": totals.output_tokens if totals.tokens else None,
        "unreported_turns": totals.unreported_turns,
        "call_minutes": totals.call_minutes,
    }
