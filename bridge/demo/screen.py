"""What the demo shows: a transcript, and on a terminal the line being typed beneath it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from bridge.core.tokens import scrub
from bridge.demo.scene import Line, Voice, without_room_links

_STYLES = {
    Voice.VISITOR: "cyan",
    Voice.OWNER: "green",
    Voice.OWNER_TO_BOT: "green",
    Voice.COMPANION: "magenta",
    Voice.BOT: "yellow",
}
_HELP = {
    "<text>": "write as Bob: “Can we meet?”, or any question",
    "/reply <text>": "answer the companion's question, as Alice",
    "/yes, /no": "react 👍 or 👎 to a meeting or a draft",
    "/bot !note for bob: <text>": "tell the companion what only Bob may hear",
    "/bot !try <text>": "see what anyone else would get",
    "/owner <text>": "write as Alice, who then takes over",
    "/bot !resume": "hand the chat back to the companion",
    "/bot !mode draft": "have Alice see each reply first",
    "/bot !help": "list the commands; 中文: /bot !帮助",
    "/quit": "stop everything (so do Ctrl-D and Ctrl-C)",
}
_LINKED = "Alice has linked her account, so her AI companion answers you as her."
_INVITED = "Alice has invited the bot in, and her AI companion answers you through it."
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
"""A reply is anyone's text, and must not steer the terminal."""


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._prompt: Live | None = None
        self._draft = ""
        self._is_typing = False

    @property
    def is_terminal(self) -> bool:
        return self._console.is_interactive

    def welcome(self, source: str, logins: Mapping[str, str], *, is_linked: bool) -> None:
        body = Group(
            "You are Bob, in an end-to-end encrypted Matrix chat with Alice.",
            _LINKED if is_linked else _INVITED,
            "She has connected her calendar, and Bob may learn when she is free.",
            Text(source, "bold"),
            "",
            _columns(_HELP),
            "",
            "To join in from any Matrix client on this machine:",
            _columns(logins),
        )
        self._console.print(Panel(body, title="dailiao demo", expand=False, border_style="dim"))

    def show_help(self) -> None:
        self._console.print(_columns(_HELP))

    def remark(self, text: str) -> None:
        self._console.print(Text(text, "dim"), soft_wrap=True)

    def show(self, line: Line) -> None:
        heading = Text()
        if line.private_to:
            heading.append(f"[private: {line.private_to} and the bot] ", "dim")
        if not line.is_encrypted:
            heading.append("[unencrypted] ", "dim")
        heading.append(f"{line.speaker}: ", f"bold {_STYLES[line.voice]}")
        text = _CONTROLS.sub("", without_room_links(scrub(line.text))).replace("\n", "\n    ")
        self._console.print(heading.append(text), soft_wrap=not self.is_terminal)

    def show_typing(self, is_typing: bool) -> None:
        self._is_typing = is_typing
        self._redraw()

    def show_draft(self, draft: str) -> None:
        self._draft = draft
        self._redraw()

    @contextmanager
    def prompting(self) -> Iterator[None]:
        with Live(console=self._console, auto_refresh=False, transient=True) as self._prompt:
            self._console.show_cursor()  # An input method opens its window where the cursor is.
            self._redraw()
            yield

    def _redraw(self) -> None:
        if self._prompt:
            status = "The companion is typing…" if self._is_typing else ""
            prompt = Text.assemble((status, "dim"), "\n", ("> ", "bold cyan"), self._draft)
            self._prompt.update(prompt, refresh=True)


def _columns(rows: Mapping[str, str]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    for row in rows.items():
        table.add_row(*row)
    return table
