"""Which of the marks in a text are Markdown, and which are part of what it says.

The rule: rendering takes away nothing but marks, and only those that can hardly mean anything
else. A mark that stays is a blemish. One that goes wrongly turns `2*3*4` into 234.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile
from urllib.parse import unquote

from markdown_it.token import Token

_EMPHASIS = ("em", "strong", "s")
_BEFORE_A_WORD = "([\"'“‘«„¿¡—–，。：；！？、（「『【《"
_AFTER_A_WORD = ".,:;!?)]\"'”’»—–…，。：；！？、（）」』】》"
_AMOUNT = re.compile(r"[-+−=~.$€£¥￥ ]{0,3}\d")
_LETTER = re.compile(r"[^\W\d_]")
_LANGUAGE = re.compile(r"[A-Za-z][\w+#.-]{0,30}", re.ASCII)
_RULER = re.compile(r"[\s>]*-{3,}\s*")
_ADDRESS = re.compile(r"://|[^\s.]\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d")
_SCHEME = re.compile(r"\A(?:https?://|mailto:)(?:www\.)?|\Awww\.", re.IGNORECASE)
_TIGHT_QUOTE = re.compile(r"[ >]*>[^\s>]")


def restore_doubtful_emphasis(inline: Sequence[Token]) -> None:
    """Turn each pair of marks that does not stand around whole words back into text."""
    pieces = [" " if token.tag in ("br", "a") else token.content for token in inline]
    line = f" {''.join(pieces)} "
    opened: list[tuple[Token, int]] = []
    for token, end in zip(inline, accumulate(map(len, pieces), initial=1), strict=False):
        if token.tag in _EMPHASIS and token.nesting > 0:
            opened.append((token, end))
        elif token.tag in _EMPHASIS:
            opening, start = opened.pop()
            if not _is_emphasis(token.markup, line[start - 1], line[start:end], line[end]):
                for mark in (opening, token):
                    mark.type, mark.tag, mark.nesting, mark.content = "text", "", 0, mark.markup


def is_wide(character: str) -> bool:
    """Whether it belongs to a script that is written without spaces, such as Chinese."""
    return bool(character) and unicodedata.east_asian_width(character) in "WF"


def _is_emphasis(mark: str, before: str, words: str, after: str) -> bool:
    def is_edge(neighbour: str, inner: str, punctuation: str) -> bool:
        # Chinese has no spaces. There `*` may be "times" and `~~` a tone, but `**` is bold.
        is_power = inner.isalnum() and neighbour.isdigit()  # `高**2`
        is_bold = mark == "**" and (is_wide(neighbour) or (is_wide(inner) and not is_power))
        return neighbour.isspace() or neighbour in punctuation or is_bold

    if mark == "*":
        is_phrase = bool(_LETTER.match(words.lstrip(" \"'“‘")))
    else:
        is_phrase = "_" not in mark and words[:1] not in "./\\)" and any(map(str.isalnum, words))
    opens = is_edge(before, words[:1], _BEFORE_A_WORD)
    return is_phrase and opens and is_edge(after, words[-1:], _AFTER_A_WORD)


def says_the_same(block: Sequence[Token], lines: Sequence[str]) -> bool:
    """Whether a parsed block has no doubtful mark, and all the rest of its lines is still in it."""
    if any(_is_doubtful(block, place, lines) for place in range(len(block))):
        return False
    kinds = {token.type for token in block}
    # These marks are on many lines, or may be left out, so the tokens do not tell their number.
    repeated = {"blockquote_open": ">", "table_open": "|", "fence": "`~"}
    ignored = re.compile(rf"[\s{''.join(repeated[kind] for kind in kinds & set(repeated))}]")
    rulers = {_first_line(token) for token in block if token.type == "hr"}
    rulers |= {_first_line(token) + 1 for token in block if token.type == "table_open"}
    written = "".join(lines[n] for n in range(*block[0].map or (0, 0)) if n not in rulers)
    shown = "".join(_as_markdown(block))
    return unquote(ignored.sub("", written)) == unquote(ignored.sub("", shown))


def _is_doubtful(block: Sequence[Token], place: int, lines: Sequence[str]) -> bool:
    token = block[place]
    match token.type:
        case "hr":
            return not _RULER.fullmatch(lines[_first_line(token)])
        case "fence":
            return not token.content.strip()
        case "heading_open":  # `# 1`, `# of guests`
            title = block[place + 1].content
            return not title or (token.markup == "#" and (title[0].isdigit() or title[0].islower()))
        case "blockquote_open":  # `> 5`, `>_<`
            return bool(_TIGHT_QUOTE.match(lines[_first_line(token)])) or _is_sign(block, place)
        case "bullet_list_open":  # `+ tax`, and `- 5 degrees` where it is the only item
            return token.markup == "+" or (
                _is_sign(block, place + 1) and _has_one_item(block, place)
            )
        case "list_item_open":  # `2024.`, and the `- 20` of a sum
            words = _first_words(block, place)
            is_bullet = token.markup in "-*"
            return words == "" or bool(is_bullet and words and not _LETTER.search(words))
        case "inline":
            return _has_doubtful_span(token.children or [])
    return False


def _first_words(block: Sequence[Token], place: int) -> str | None:
    """The first line of an item or a quotation. None if it starts with another kind of block."""
    following = block[place + 1]
    if following.type == "paragraph_open":
        return block[place + 2].content.partition("\n")[0]
    return "" if following.nesting < 0 else None


def _is_sign(block: Sequence[Token], place: int) -> bool:
    words = _first_words(block, place)
    return words is not None and (not words or bool(_AMOUNT.match(words)))


def _has_one_item(block: Sequence[Token], place: int) -> bool:
    level = block[place].level + 1
    end = next(n for n in range(place + 2, len(block)) if block[n].level == level)
    return block[end + 1].type != "list_item_open"


def _has_doubtful_span(inline: Sequence[Token]) -> bool:
    for place, token in enumerate(inline):
        before = inline[place - 1].content[-1:] if place else ""
        if token.type == "code_inline":  # A backtick also serves as an apostrophe, and in faces.
            is_in_word = before.isascii() and before.isalnum()
            if is_in_word or token.content.startswith(")") or not token.content.strip():
                return True
        elif token.type in ("link_open", "image") and _is_doubtful_link(inline, place):
            return True
    return False


def _is_doubtful_link(inline: Sequence[Token], place: int) -> bool:
    """It is empty, or its words read like an address and that is not where it leads."""
    link = inline[place]
    if link.type == "link_open" and not (link.attrs["href"] and inline[place + 1].nesting >= 0):
        return True
    following = (inline[at] for at in range(place, len(inline)))
    inside = takewhile(lambda token: token.type != "link_close", following)
    words = link.content if link.type == "image" else "".join(token.content for token in inside)
    target = str(link.attrs.get("href") or link.attrs.get("src"))
    shown, opened = (_SCHEME.sub("", unquote(each)).rstrip("/") for each in (words, target))
    is_honest = link.markup == "autolink" or f"{opened}/".startswith(f"{shown}/")
    return bool(_ADDRESS.search(words)) and not is_honest


def _as_markdown(tokens: Sequence[Token]) -> Iterator[str]:
    """What a reader is shown, with the marks that stand for its formatting."""
    numbers: list[int] = []
    link_end = ""
    for token in tokens:
        match token.type:
            case "inline":
                yield from _as_markdown(token.children or [])
            case "ordered_list_open":
                numbers.append(int(token.attrs.get("start", 1)))
            case "ordered_list_close":
                numbers.pop()
            case "list_item_open" if token.markup in ".)":  # A client counts for itself.
                yield f"{numbers[-1]}{token.markup}"
                numbers[-1] += 1
            case "link_open":
                is_bare = token.markup == "autolink"
                link_end = ">" if is_bare else f"]({token.attrs['href']})"
                yield "<" if is_bare else "["
            case "link_close":
                yield link_end
            case "image":
                yield f"![{token.content}]({token.attrs['src']})"
            case "code_inline":
                yield token.markup + token.content + token.markup
            case "fence":
                language = _LANGUAGE.match(token.info.strip())
                yield (language[0] if language else "") + token.content
            case kind if kind in ("list_item_open", "heading_open") or token.tag in _EMPHASIS:
                yield token.markup
            case _:
                yield token.content


def _first_line(token: Token) -> int:
    return token.map[0] if token.map else 0
