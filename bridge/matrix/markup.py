"""Markdown from a companion, as HTML that is safe to show in a Matrix client.

What is not allowed (raw HTML, a pill, a `javascript:` link) stays visible as the text it was.
So does a block whose rendering might say something else, as `marks.py` judges.
"""

import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock, table
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from bridge.matrix.marks import is_wide, restore_doubtful_emphasis, says_the_same

_MAX_DEPTH = 20
_MAX_COLUMNS = 32
_LINE_END = re.compile(r"\r\n?|\n")
_ALLOWED_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
# Clients draw these links as pills, which look like a mention.
_PILL = re.compile(r"matrix\.to\b|#/(?:user/)?@", re.IGNORECASE)

# Those of the Matrix specification's tags that Markdown can produce, less `img`.
_SANITISER = nh3.Cleaner(
    tags={
        *("p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "code"),
        *("a", "em", "strong", "s", "ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"),
    },
    attributes={"*": set(), "a": {"href"}, "ol": {"start"}, "code": {"class"}},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel=None,
)


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, *_: object) -> str:
        """A picture becomes a link, so that showing a reply makes no client fetch anything."""
        address = str(tokens[idx].attrs["src"])
        return f'<a href="{escape(address)}">{escape(tokens[idx].content or address)}</a>'

    def softbreak(self, *_: object) -> str:
        """A line break in a chat is deliberate, so it is kept."""
        return "<br>"

    def hardbreak(self, *_: object) -> str:
        return "<br>"


class _Parser(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("js-default", {"maxNesting": _MAX_DEPTH}, renderer_cls=_Renderer)
        # One long address, defined once and used a thousand times, would fill the memory.
        self.disable("reference")
        # In a chat, a backslash, `&amp;` and a line of `=` are meant as they are written.
        self.disable(["escape", "entity", "lheading"])
        self.block.ruler.at("table", _narrow_table, {"alt": ["paragraph"]})
        self.inline.ruler.at("emphasis", _emphasis_without_spaces)

    def validateLink(self, url: str) -> bool:
        return bool(_ALLOWED_LINK.match(url)) and not _PILL.search(unquote(url))

    def normalizeLinkText(self, link: str) -> str:
        """An address is shown as it was written, with its `%20` and its `xn--`."""
        return link


def _narrow_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Short rows are padded with cells, so a very wide heading would multiply the text."""
    bars = state.src.count("|", state.bMarks[start], state.eMarks[start])
    return bars <= _MAX_COLUMNS + 1 and table(state, start, end, silent)


def _emphasis_without_spaces(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space beside `**` that has punctuation inside it. Chinese has none."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
    if state.src.startswith("**", start) and (is_wide(before) or is_wide(after)):
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True


_PARSER = _Parser()


def to_html(markdown: str) -> str:
    tokens, lines = _PARSER.parse(markdown + "\n"), _LINE_END.split(markdown + "\n")
    if _depth(tokens) >= _MAX_DEPTH:  # The parser leaves out whatever lies deeper.
        return _as_written(lines).strip()
    return _SANITISER.clean("".join(_render(block, lines) for block in _blocks(tokens))).strip()


def _blocks(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for end, depth in enumerate(accumulate(token.nesting for token in tokens), start=1):
        if not depth:
            yield tokens[start:end]
            start = end


def _render(block: list[Token], lines: list[str]) -> str:
    for token in block:
        restore_doubtful_emphasis(token.children or [])
    if says_the_same(block, lines):
        return str(_PARSER.renderer.render(block, _PARSER.options, {}))
    return _as_written(lines[slice(*block[0].map or (0, 0))])


def _as_written(lines: list[str]) -> str:
    text = escape("\n".join(lines).strip(), quote=False)
    return "<p>" + text.replace("\n", "<br>") + "</p>\n"


def _depth(tokens: list[Token]) -> int:
    steps = (each.nesting for token in tokens for each in token.children or [token])
    return max(accumulate(steps), default=0)
