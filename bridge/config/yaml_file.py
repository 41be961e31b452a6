"""Reading the YAML as keys, lists and text, and catching the traps that YAML sets for Matrix ids.

Nothing is converted here, so the passwords `0123` and `no` stay as they were written. Aliases,
anchors and tags are not read at all: their signs are how ids and passwords begin, and an alias
can blow a small file up into gigabytes.
"""

import re

import yaml

from bridge.config.keys import Key
from bridge.config.mistakes import Mistake
from bridge.config.raw import RawConfig

_MAX_DEPTH = 16
_SIGNS = tuple("@!*&%`")
_NULLS = ("null", "Null", "NULL", "~")
_KEY_NAME = re.compile(r"[\w.-]{1,64}")
_STRAYS = {
    r"[^#]*\t": "holds a tab, which YAML does not allow. Use spaces.",
    r"[ \w:-]*[\xa0\u3000]": "holds a no-break or full-width space. Type a plain one.",
    r"[ \w]*：": "holds a full-width colon. Type a plain one, and a space after it.",
    r"""[^#"']*\[ *#\S""": "holds a value that starts with #, so put it in quotes.",
    r"```": "is a Markdown fence, copied along with the YAML. Remove it.",
}


class NotYaml(Exception):
    """The text has mistakes that keep the rest of it from being checked."""

    def __init__(self, *mistakes: Mistake) -> None:
        self.mistakes = mistakes


class _Loader(yaml.BaseLoader):
    """Takes a value that starts with a sign for plain text, so that each one can be reported."""

    fetch_alias = fetch_anchor = fetch_tag = yaml.BaseLoader.fetch_plain

    def check_plain(self) -> bool:
        return self.peek() in _SIGNS or bool(super().check_plain())

    def fetch_more_tokens(self) -> None:
        super().fetch_more_tokens()
        if self.flow_level + len(self.indents) > _MAX_DEPTH:
            complaint = "is nested too deeply. Check its brackets and indentation."
            raise NotYaml(Mistake(self.line + 1, (), complaint))


def parse_yaml(text: str) -> RawConfig:
    raw = RawConfig()
    match _compose(text):
        case yaml.MappingNode() as root:
            raw.values = _read_keys(root, (), raw)
        case None | yaml.ScalarNode(value=""):
            pass
        case _:
            no_keys = Mistake(None, (), "must hold keys. Start from config.example.yaml.")
            raise NotYaml(*_stray_characters(text), no_keys)
    return raw


def _compose(text: str) -> yaml.Node | None:
    """PyYAML's own messages are not used, because they quote the line, secret and all."""
    try:
        root: yaml.Node | None = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mistakes = _stray_characters(text) or [_syntax_mistake(error)]
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        mistakes = [Mistake(line, (), "holds a control character. Remove it.")]
    except (ValueError, OverflowError):
        mistakes = [Mistake(None, (), "holds a bad \\U escape. Put that value in single quotes.")]
    else:
        return root
    raise NotYaml(*mistakes)


def _stray_characters(text: str) -> list[Mistake]:
    """The usual causes of a syntax error that are hard to see, on every line that has one."""
    return [
        Mistake(number, (), complaint)
        for number, line in enumerate(text.split("\n"), start=1)
        for pattern, complaint in _STRAYS.items()
        if re.match(pattern, line)
    ]


def _syntax_mistake(error: yaml.MarkedYAMLError) -> Mistake:
    # An open quote or bracket is noticed lines later, but bad indentation on the spot.
    is_left_open = error.context_mark and "block" not in str(error.context)
    mark = error.context_mark if is_left_open else error.problem_mark
    if isinstance(error, yaml.composer.ComposerError):
        mark, complaint = error.problem_mark, "starts a second document. Remove the `---`."
    else:
        complaint = (
            "is not valid YAML. Check the indentation, the space after each colon, and that "
            "quotes and brackets are closed. If a value holds signs such as # : [ or \\, "
            "put it in quotes ('single' ones keep every sign as it is)."
        )
    return Mistake(mark.line + 1 if mark else None, (), complaint)


def _read(node: yaml.Node, key: Key, raw: RawConfig) -> object:
    if isinstance(node, yaml.MappingNode):
        return _read_keys(node, key, raw)
    if isinstance(node, yaml.SequenceNode):
        raw.places |= {(*key, index): _line(item) for index, item in enumerate(node.value)}
        return [_read(item, (*key, index), raw) for index, item in enumerate(node.value)]
    assert isinstance(node, yaml.ScalarNode)
    return node.value if node.style else _read_unquoted(node, key, raw)


def _read_keys(node: yaml.MappingNode, section: Key, raw: RawConfig) -> dict[str, object]:
    values: dict[str, object] = {}
    for name, value in node.value:
        key = (*section, name.value)
        if not _is_key(name):
            # It is not named, because it may be the far end of an unquoted secret.
            complaint = "holds something other than `key: value`. Mend it, or put it in quotes."
            raw.mistakes.append(Mistake(_line(name), (), complaint))
        elif name.value in values:
            complaint = f"is already set on line {raw.places[key]}. Keep one of the two."
            raw.mistakes.append(Mistake(_line(name), key, complaint))
        else:
            raw.places[key] = _line(name)
            values[name.value] = _read(value, key, raw)
    return values


def _read_unquoted(node: yaml.ScalarNode, key: Key, raw: RawConfig) -> str | None:
    text: str = node.value
    if text.startswith(_SIGNS):
        raw.complain(key, "starts with a sign that is special in YAML, so put it in quotes.")
    elif text.startswith(("“", "”", "‘", "’")):
        raw.complain(key, 'is in curly quotes, which YAML takes for text. Use straight ones: ".')
    elif not text and re.match(r" +#[^\s#]", _text_after(node)):
        raw.complain(key, "starts with #, which begins a comment in YAML, so put it in quotes.")
    return None if text in _NULLS else text


def _is_key(node: yaml.Node) -> bool:
    is_name = isinstance(node.value, str) and _KEY_NAME.fullmatch(node.value) is not None
    return is_name and _text_after(node).lstrip().startswith(":")


def _text_after(node: yaml.Node) -> str:
    return str(node.end_mark.buffer)[node.end_mark.pointer :]


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
