"""Every sentence that a person reads.

A catalogue's entries are inline Markdown with `$name` placeholders. What fills a placeholder is
escaped after the Markdown is rendered, so it can only ever be text.

Every catalogue writes commands in English. The Chinese one is shown with their Chinese names.
"""

import html
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template
from typing import Union

from markdown_it import MarkdownIt

from bridge.core.vocabulary import CHINESE_WORDS, HAN, name_in

LANGUAGES = ("en", "zh")
_MARKDOWN = MarkdownIt("commonmark", {"breaks": True, "html": False})
_COMMAND = re.compile(r"`!(?!lang en`)(\$?[a-z]+)([^`]*)`")
"""`!lang en` is the way out for someone who cannot read Chinese, so it stays as it is."""
_HAN = re.compile(f"[{HAN}]")
_BESIDE_CHINESE = re.compile(rf"((?<=[{HAN}]) )?\$([a-z_]+)( (?=[{HAN}]))?")
_FIXED_WORD = re.compile(r"(?<=[ |])[a-z]+(?![^ |])")


@dataclass(frozen=True, slots=True)
class Link:
    text: str
    url: str


@dataclass(frozen=True, slots=True)
class Quotation:
    """Someone's words, set apart so that they cannot pass for the bridge's own."""

    text: str


Value = Union[str, int, Link, Quotation, "Phrase", Sequence["Phrase"]]
"""A sequence is set one phrase to a line."""


class Phrase:
    """A catalogue's key, with the values for its placeholders."""

    def __init__(self, key: str, /, **values: Value) -> None:
        self.key = key
        self.values = values

    def plain(self, language: str = "en") -> str:
        values = {name: _plain(value, language) for name, value in self.values.items()}
        return _fill(catalogue(language)[self.key].replace("**", ""), values)

    def html(self, language: str = "en") -> str:
        values = {name: _html(value, language) for name, value in self.values.items()}
        whole = _fill(_html_template(language, self.key), values)
        return whole.replace("<br><blockquote>", "<blockquote>").replace(
            "</blockquote><br>", "</blockquote>"
        )


def lines(*phrases: Phrase) -> Phrase:
    return Phrase("lines", lines=phrases)


@cache
def catalogue(language: str) -> dict[str, str]:
    """A language's folder has one file for each topic."""
    topics = (
        file for file in (files(__name__) / language).iterdir() if file.name.endswith(".toml")
    )
    tables = (tomllib.loads(topic.read_text("utf-8")) for topic in topics)
    entries = {key: text for table in tables for key, text in _flatten(table).items()}
    if language == "zh":
        return {key: _COMMAND.sub(_in_chinese, text) for key, text in entries.items()}
    return entries


def _in_chinese(command: re.Match[str]) -> str:
    words = _FIXED_WORD.sub(lambda word: CHINESE_WORDS.get(word[0], [word[0]])[0], command[2])
    return f"`!{name_in('zh', command[1])}{words}`"


def _flatten(table: dict[str, object], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = str(value).strip()
    return flat


@cache
def _html_template(language: str, key: str) -> str:
    rendered: str = _MARKDOWN.renderInline(catalogue(language)[key])
    return rendered.replace("<br />\n", "<br>")


def _fill(template: str, values: dict[str, str]) -> str:
    """Chinese sets a Latin name off with spaces, and a Chinese one with none."""

    def spaced(found: re.Match[str]) -> str:
        before, name, after = found.groups("")
        first, last = values[name][:1], values[name][-1:]
        return (
            f"{'' if _HAN.match(first) else before}${{{name}}}{'' if _HAN.match(last) else after}"
        )

    return Template(_BESIDE_CHINESE.sub(spaced, template)).substitute(values)


def _plain(value: Value, language: str) -> str:
    match value:
        case str() | int():
            return str(value)
        case Link():
            return value.url if value.text == value.url else f"{value.text} <{value.url}>"
        case Quotation():
            return "\n".join(f"> {line}" for line in value.text.splitlines())
        case Phrase():
            return value.plain(language)
    return "\n".join(phrase.plain(language) for phrase in value)


def _html(value: Value, language: str) -> str:
    match value:
        case str() | int():
            return html.escape(str(value)).replace("\n", "<br>")
        case Link():
            return f'<a href="{html.escape(value.url)}">{html.escape(value.text)}</a>'
        case Quotation():
            return f"<blockquote>{_html(value.text, language)}</blockquote>"
        case Phrase():
            return value.html(language)
    return "<br>".join(phrase.html(language) for phrase in value)
