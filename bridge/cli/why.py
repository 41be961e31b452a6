"""`dailiao why`."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import typer

from bridge.cli.conventions import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigFile,
    complete,
    failing_plainly,
    print_rows,
)
from bridge.cli.terminal import inert, print_lines
from bridge.config import load_config
from bridge.operating.why import Chat, explain, shown

_FATES = {
    "answered": "answered",
    "drafted": "given a draft, for the owner to approve",
    "held": "held",
    "left": "left to the owner",
}


def why(
    owner: Annotated[str, typer.Argument(help="The Matrix id of who is answered for.")],
    visitor: Annotated[str, typer.Argument(help="The Matrix id of who wrote to them.")],
    config: ConfigFile = DEFAULT_CONFIG,
    last: Annotated[int, typer.Option(min=1, max=100_000, help="How many messages to show.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Say why a visitor's messages went unanswered. It shows reasons, and never text."""
    with failing_plainly():
        found = complete(explain(load_config(config), owner, visitor, last))
    if as_json:
        typer.echo(json.dumps(asdict(found), indent=2, default=datetime.isoformat))
        return
    for chat in found.chats:
        _print(chat)
    if found.remarks:
        print_lines(*found.remarks)


def _print(chat: Chat) -> None:
    now = chat.now
    until = f" until {shown(now.until)}" if now.until else ""
    reason = f" ({now.reason}). {now.explanation}" if now.reason else "."
    print_lines(
        f"{chat.room}, read by {'the linked device' if chat.is_linked else 'the bot'}",
        f"A message now would be {_FATES[now.fate]}{until}{reason}",
    )
    rows = [
        {
            "time": shown(each.at),
            "event": inert(each.event),
            "outcome": f"waiting: {each.reason or 'in_hand'}" if each.is_waiting else each.reason,
            "why": each.explanation,
        }
        for each in chat.messages
    ]
    if_none = "No message is on record: none was taken in, or all are erased or past `retention`."
    print_rows(rows, as_json=False, if_none=if_none)
    typer.echo()
