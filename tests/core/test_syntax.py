import pytest

from bridge.core.syntax import command_for_thumb, is_conversation_command, parse_command


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        ("!help", "help", []),
        ("  !HELP\n", "help", []),
        ("! help", "help", []),
        ("!help.", "help", []),
        ("!status?", "status", []),
        ("！drop！", "drop", []),
        ("!send3", "send", ["3"]),
        ("！mode草稿。", "mode", ["草稿"]),
        ("`!help`", "help", []),
        ("\ufeff!he\u200blp", "help", []),
        ("！ｓｔａｔｕｓ。", "status", []),
        ("!login pouchy pchy_AbC", "login", ["pouchy", "pchy_AbC"]),
        ("!login: <pchy_abc>", "login", ["pchy_abc"]),
        ("!login\n```\npchy_abc\n```", "login", ["pchy_abc"]),
        ("！login\u3000「ｐｃｈｙ＿ａｂｃ」", "login", ["pchy_abc"]),
        ("!pause !abc123", "pause", ["!abc123"]),
    ],
)
def test_a_command_is_read_as_people_type_it(text, name, words):
    invocation = parse_command(text)
    assert (invocation.name, invocation.words) == (name, words)


@pytest.mark.parametrize(
    "text", ["", "!", "!!!", "help", "try !help", "!123", "!room:example.org", "> !help", "![a](b)"]
)
def test_talk_is_no_command(text):
    assert parse_command(text) is None


def test_arguments_stay_out_of_repr():
    assert "secret" not in repr(parse_command("!login secret"))


@pytest.mark.parametrize(
    ("text", "from_owner", "is_command"),
    [
        ("!pair", False, True),
        ("！Pair please", False, True),
        ("!pair", True, False),
        ("!pairing", False, False),
        ("!off", False, False),
        ("!logout", True, False),
        ("!pause", True, True),
        ("!Pause for 2 hours", True, True),
        ("!pause until friday", True, True),
        ("!pause till 5pm", True, True),
        ("!pause tomorrow", True, True),
        ("！pause 到周五", True, True),
        ("!resume", True, True),
        ("!pause for a moment", True, False),
        ("!pause", False, False),
    ],
)
def test_in_a_conversation_only_pause_resume_and_pair_are_commands(text, from_owner, is_command):
    assert is_conversation_command(text, from_owner=from_owner) is is_command


@pytest.mark.parametrize(
    ("text", "command"),
    [(" 👍🏽\n", "!send"), ("👎\ufe0f", "!drop"), ("👍 see you at six", None), ("", None)],
)
def test_a_typed_thumb_counts_only_by_itself(text, command):
    assert command_for_thumb(text) == command
