import ast
import re
from pathlib import Path
from string import Template

import pytest

from bridge.commands.registry import COMMANDS, SECTIONS
from bridge.core.reasons import Reason
from bridge.core.vocabulary import COMMAND_CALLED
from bridge.texts import LANGUAGES, Link, Phrase, catalogue, lines

SOURCE = Path(__file__).parents[1] / "bridge"
ENGLISH = catalogue("en")
PLACEHOLDERS = {key: set(Template(text).get_identifiers()) for key, text in ENGLISH.items()}
MODULES = [ast.parse(file.read_text("utf-8")) for file in sorted(SOURCE.rglob("*.py"))]
CALLS = {
    node: module
    for module in MODULES
    for node in ast.walk(module)
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "Phrase"
}
WRITTEN_OUT = [call for call in CALLS if isinstance(call.args[0], ast.Constant)]
COMPUTED = [call for call in CALLS if call not in WRITTEN_OUT]
HOSTILE = '"><script>alert(1)</script> **bold** [a](https://example.org) $who &lt;'


def values_of(call):
    return {keyword.arg for keyword in call.keywords}


def family_of(call):
    """The keys that a call can mean, bar those that are written out in another.

    For `Phrase(f"left.{reason}")`, all with that prefix. For `Phrase(key)`, all in its module.
    """
    if isinstance(call.args[0], ast.JoinedStr):
        keys = {key for key in ENGLISH if key.startswith(call.args[0].values[0].value)}
    else:
        keys = {node.value for node in ast.walk(CALLS[call]) if isinstance(node, ast.Constant)}
    return (keys & ENGLISH.keys()) - written_keys()


def written_keys():
    return {call.args[0].value for call in WRITTEN_OUT}


def commands_in(text):
    return sorted(COMMAND_CALLED.get(name, name) for name in re.findall(r"`!(\$?\w+)", text))


def endings(prefix):
    keys = set(ENGLISH) - written_keys()
    return {key.removeprefix(prefix) for key in keys if key.startswith(prefix)}


def test_every_phrase_has_its_key_and_exactly_its_placeholders():
    for call in WRITTEN_OUT:
        assert PLACEHOLDERS.get(call.args[0].value) == values_of(call), ast.unparse(call)


def test_a_computed_phrase_fills_the_placeholders_of_its_whole_family():
    for call in COMPUTED:
        needed = [PLACEHOLDERS[key] for key in family_of(call)]
        assert needed, ast.unparse(call)
        assert set().union(*needed) == values_of(call), ast.unparse(call)


def test_no_key_is_unused():
    assert set(ENGLISH) == written_keys().union(*map(family_of, COMPUTED))


def test_every_command_has_its_line_of_help():
    assert endings("help.") == set(COMMANDS)
    assert endings("section.") == set(SECTIONS)


def test_every_reason_that_an_owner_hears_of_has_its_words():
    unreported = {
        *(Reason.ANSWERED, Reason.OWNER_WROTE, Reason.REDACTED, Reason.WITHHELD),
        *(Reason.COMMAND_PENDING, Reason.MINUTE_LIMIT, Reason.RATE_LIMITED, Reason.RETRYING),
        *(Reason.NOT_TALK, Reason.AWAITING_KEY, Reason.UNSIGNED, Reason.AUTOMATED),
        *(Reason.CALL, Reason.TAKEOVER, Reason.WATCHED),
        *(Reason.DRAFT_DROPPED, Reason.DRAFT_PENDING, Reason.GRACE, Reason.TYPING),
        *(Reason.HISTORY, Reason.SILENT, Reason.CALL_TAKEN, Reason.CALL_OVER),
    }
    assert endings("left.") | endings("fault.") == set(Reason) - unreported


def test_why_can_explain_every_reason():
    assert endings("why.") == set(Reason)


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_catalogue_has_the_same_keys_and_placeholders(language):
    templates = {key: Template(text) for key, text in catalogue(language).items()}
    assert {key: set(each.get_identifiers()) for key, each in templates.items()} == PLACEHOLDERS


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_catalogue_names_the_same_commands_and_only_real_ones(language):
    for key, text in catalogue(language).items():
        assert commands_in(text) == commands_in(ENGLISH[key]), key
        assert {name for name in commands_in(text) if name[0] != "$"} <= COMMANDS.keys(), key


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_entry_renders_with_no_markup_left_over(language):
    for key, names in PLACEHOLDERS.items():
        phrase = Phrase(key, **dict.fromkeys(names, "x"))
        assert not re.search(r"[*`$]", phrase.html(language)), key
        assert not re.search(r"[*$]", phrase.plain(language)), key


def test_no_sentence_is_left_untranslated():
    for key, text in catalogue("zh").items():
        assert text != ENGLISH[key] or not re.search(r"(?<![$\w])[a-z]", text), key


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    "value", [HOSTILE, Phrase("lines", lines=HOSTILE), [Phrase("lines", lines=HOSTILE)]]
)
def test_no_value_adds_a_tag_to_any_phrase(value, language):
    def tags(key, value):
        phrase = Phrase(key, **dict.fromkeys(PLACEHOLDERS[key], value))
        return re.findall(r"<[^>]*>?", phrase.html(language))

    for key in ENGLISH:
        assert tags(key, value) == tags(key, "harmless"), key


def test_a_link_escapes_its_text_and_its_address():
    phrase = Phrase("status.looping", who=Link("<b>", 'https://example.org/"x'))
    assert phrase.html() == 'Paused as a loop: <a href="https://example.org/&quot;x">&lt;b&gt;</a>'


def test_plain_text_drops_our_emphasis_and_keeps_a_value_as_it_is():
    both = lines(Phrase("help.heading"), Phrase("status.looping", who=HOSTILE))
    assert both.plain() == f"Commands\nPaused as a loop: {HOSTILE}"


@pytest.mark.parametrize(("name", "shown"), [("小艾", "小艾的 AI"), ("Alice", "Alice 的 AI")])
def test_only_a_latin_name_is_set_off_from_chinese_by_a_space(name, shown):
    label = Phrase("label", owner=name)
    assert shown in label.plain("zh")
    assert shown in label.html("zh")
