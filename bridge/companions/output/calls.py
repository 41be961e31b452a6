"""Reading a tool call that a server left in the text, as JSON, XML, Python or a mix of them.

A server often leaves a call because it is malformed, so no strict parser would do. Only the
arguments that are text are read.
"""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bridge.companions.output.markers import NEVER
from bridge.companions.protocol import Tool
from bridge.core.wire import object_at, well_formed

# Models forget to escape the quotes within a string, so only one before more syntax ends it.
_SYNTAX = r"""\s*+(?:[})\]<>]|/>|\Z|,\s*+["'{}\[\]\d]|,?\s*+\w{1,64}=|,\s*+\w{1,64}:)"""
_STRING = rf"""(?P<quote>["'])(?P<quoted>(?:\\.?+|[^\\])*?)(?:(?P=quote)(?={_SYNTAX})|\Z)"""
_KEY = r"""["']\w{1,64}["']\s*+:"""
_GEMMA_QUOTE = r'<\|"\|>|<escape>'
_GEMMA_STRING = rf"(?:{_GEMMA_QUOTE})(?P<verbatim>.*?)(?:{_GEMMA_QUOTE}|\Z)"
_PAIR = rf"""\b(?P<key>\w{{1,64}})["']?\s*+[:=]\s*+(?:{_GEMMA_STRING}|{_STRING})"""
_ELEMENT = (
    r'(?:<parameter=|(?:parameter|param) name="|argument key="|<arg_key>)(?P<tag>\w{1,64})'
    r"(?:</arg_key>\s*+<arg_value|[^<>]{0,80}(?:<\|sep\|)?)>(?P<content>.*?)"
    r"(?=</[^<>]{0,20}(?:param|arg_value|function|invoke)|<parameter|<\|close\|>|\Z)"
)
_NAME_KEYS = ("name", "tool_name", "tool", "function", "action")
_ENVELOPE_KEYS = ("id", "tool_call_id", "type", "index")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\[\\/"nrt])+|\\\'')
_MARKUP = re.compile(r"<[^<>]{1,80}>|\[ARGS\]|✿ARGS✿")
_LABEL = re.compile(r"\A[*`]*+(?:[:：]|\s*+(?:Action )?\w{1,20}:(?=\s))\s*+")
_BRACKET = re.compile(
    rf"(?P<opens>[(\[{{])|(?P<closes>[)\]}}])|{_KEY}|{_GEMMA_STRING}|(?<!\w){_STRING}", re.DOTALL
)
_FENCE_END = re.compile(r"\s*+```")


@dataclass(frozen=True, slots=True)
class TextCall:
    name: str
    arguments: tuple[tuple[str, str], ...] = field(repr=False)


def read_calls(block: str, tools: Sequence[Tool]) -> Iterator[TextCall]:
    """The block's calls of these tools. A name may stand before its arguments, or after them."""
    parameters = {tool.name: _parameters(tool) for tool in tools}
    fields = list(_fields(block, tuple(parameters)))
    if fields and not any(key for key, _ in fields):
        name = fields[0][1]
        yield TextCall(name, tuple(_loose_arguments(block, name, parameters[name]).items()))
        return
    name, arguments = "", dict[str, str]()
    for key, value in [*fields, ("", "")]:
        if (name and not key) or key in arguments:
            if name and (arguments or not parameters[name]):
                yield TextCall(name, tuple(arguments.items()))
            name, arguments = "", {}
        if key:
            arguments[key] = value
        else:
            name = value


def _parameters(tool: Tool) -> list[str]:
    return list(object_at(dict(tool.parameters), "properties"))


def _loose_arguments(block: str, name: str, parameters: Sequence[str]) -> dict[str, str]:
    """Of a call that does not both name and quote them. A sole argument gets all of its words."""
    if not parameters:
        return {}
    rest = re.split(any_of((name,)), block, maxsplit=1)[-1]
    words = _MARKUP.sub(" ", rest.removeprefix('">')).strip(" \n>]")
    if len(parameters) == 1:
        words = _LABEL.sub("", words)
        return {"text": words[1:-1].strip("\"'") if words.startswith(("(", "{")) else words}
    words = words[1:-1] if words.startswith(("(", "{")) else words.lstrip(":： ")
    _, *named = re.split(rf"\b({'|'.join(map(re.escape, parameters))})[:=]", words)
    keys = named[::2] or parameters
    values = named[1::2] or words.split(",", len(parameters) - 1)
    return {key: value.strip(" \n,\"'") for key, value in zip(keys, values, strict=False)}


def _fields(block: str, names: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each argument, and each name of a tool under an empty key."""
    for found in _field_pattern(names).finditer(block):
        key = found["key"] or found["tag"] or ""
        value = (found["name"] or "").replace("-", "_") or found["content"] or found["verbatim"]
        value = (value or _unescaped(found["quoted"] or "")).strip()
        if key in _NAME_KEYS and value.removeprefix("functions.") in names:
            yield "", value.removeprefix("functions.")
        elif key in ("arguments", "parameters") and value.startswith("{"):  # JSON, as a string
            pairs = re.finditer(_PAIR, value, re.DOTALL)
            yield from ((pair["key"], _unescaped(pair["quoted"] or "")) for pair in pairs)
        elif key not in (*_NAME_KEYS, *_ENVELOPE_KEYS):
            yield key, value


@functools.cache
def _field_pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(f"{_ELEMENT}|(?P<name>{any_of(names)})|{_PAIR}", re.DOTALL)


def _unescaped(quoted: str) -> str:
    def decode(escapes: re.Match[str]) -> str:
        return "'" if escapes[0] == "\\'" else well_formed(json.loads(f'"{escapes[0]}"'))

    return _ESCAPES.sub(decode, quoted)


def split_unmarked_calls(text: str, names: tuple[str, ...]) -> tuple[str, list[str]]:
    """The text without them, and each `tool(…)`, `tool{…}` or JSON value that names a tool."""
    if not any(name in text for name in names):
        return text, []
    rest, calls, place = [], [], 0
    while found := _unmarked_start(names).search(text, place):
        end = _end_of_brackets(text, found.end())
        if found["fence"] and (fence := _FENCE_END.match(text, end)):
            end = fence.end()
        if any(name in text[found.start() : end] for name in names):
            rest.append(text[place : found.start()])
            calls.append(text[found.start() : end])
        else:
            rest.append(text[place:end])
        place = end
    return "".join(rest) + text[place:], calls


def split_bare_calls(text: str, tools: Sequence[Tool]) -> tuple[str, list[str]]:
    """Likewise for tools without arguments: each `tool()`, and each name on a line of its own."""
    names = [tool.name for tool in tools if tool.name in text and not _parameters(tool)]
    if not names:
        return text, []
    name, wrap = "|".join(map(re.escape, names)), r"[\[\]()*`. ]{0,8}"
    call = rf"^{wrap}(?:{name}){wrap}$|[\[`]?(?:\w{{1,20}}\.)?(?:{name})\(\)[\]`]?"
    return re.sub(call, "", text, flags=re.MULTILINE), re.findall(call, text, flags=re.MULTILINE)


@functools.cache
def _unmarked_start(names: tuple[str, ...]) -> re.Pattern[str]:
    """Matches up to the first bracket of what may be a call."""
    gap, name = r"\s{0,40}", any_of(names)
    json_object = rf"""\{{{gap}["']?\w{{1,64}}["']?{gap}:"""
    tool = rf"(?:call:|Action: |\w{{1,20}}\.)?(?:{name})(?::\d{{1,4}})?"
    before_object = rf"[\s:*`]{{0,8}}(?:\[ARGS\]|Action Input:|json)?{gap}(?=\{{)"
    call = rf"{tool}(?:(?=\((?!\)))|{before_object})"
    wrapped = rf"(?:functools|print)?(?=(?:[\[(]{gap})?{json_object}|[\[(]{gap}{call})"
    return re.compile(rf"(?P<fence>```\w{{0,20}}{gap})?(?:{call}|(?=[\[({{fp]){wrapped})")


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for found in _BRACKET.finditer(text, start):
        depth += bool(found["opens"]) - bool(found["closes"])
        if depth <= 0:
            return found.end()
    return len(text)


def any_of(names: tuple[str, ...]) -> str:
    """Models also write `a-b` for `a_b`."""
    return "|".join(re.escape(name).replace("_", "[_-]") for name in names) or NEVER
