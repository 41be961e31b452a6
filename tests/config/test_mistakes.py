import traceback

import pytest

from bridge.config import ConfigError, load_config


@pytest.mark.parametrize("value", ["@a:hs", "!room:hs", "#alias:hs", "*:hs", "*"])
@pytest.mark.parametrize(
    "form", ["access:\n  owners: {}\n", "access:\n  owners: [{}]\n", "access:\n owners:\n  - {}\n"]
)
def test_an_unquoted_id_gets_its_line_and_is_told_to_use_quotes(refusal, form, value):
    [message] = refusal(form.format(value)).splitlines()
    assert f"line {4 + len(form.splitlines())}" in message
    assert "put it in quotes" in message


@pytest.mark.parametrize(
    ("more", "line", "expected"),
    [
        ("limts: {}", 5, "limts is not a known key. Did you mean limits?"),
        ("  pasword_file: x", 5, "Did you mean matrix.password_file?"),
        ("  data_dir: x", 5, "Did you mean data_dir?"),
        ("access_token: x", 5, "Did you mean matrix.access_token?"),
        ("backends: {a: {type: pouchy, baseurl: x}}", 5, "Did you mean backends.a.base_url?"),
        ("colour: red", 5, "colour is not a known key. Remove it"),
        ("  password: again", 5, "matrix.password is already set on line 4"),
        ("log:\n\tlevel: info", 6, "tab"),
        ("retention:\xa07d\nlog: {}", 5, "no-break"),
        ("retention：7d\nlog: {}", 5, "full-width colon"),
        ("```", 5, "Markdown fence"),
        ("log:\n  level: info\n format: json", 7, "indentation"),
        ('data_dir: "open\nretention: 7d', 5, "quotes and brackets are closed"),
        ("data_dir: “data”", 5, "curly quotes"),
        ("data_dir: \x00", 5, "control character"),
        ("---\nlog: {}", 5, "second document"),
        ("log: debug", 5, "log must hold keys"),
        ("log: {level: loud}", 5, "Write 'debug', 'info', 'warning' or 'error'"),
        ("access:\n  owners:", 6, "access.owners has no value"),
        ('access:\n  owners:\n  - "*"\n  - ann', 8, "access.owners names nobody"),
        ("backends:", 5, "names no backend"),
        ("backends: {x: {type: other}}", 5, "backends.x has no type that this version knows"),
        ("backends: {Big: {type: pouchy}}", 5, "Use only a-z"),
        ("streaming: {enabled: maybe}", 5, "Write true or false"),
        ("streaming: {enabled: [x]}", 5, "Write true or false"),
        ("streaming: true", 5, "streaming must hold keys"),
        ("transcription: {baseurl: x}", 5, "Did you mean transcription.base_url?"),
        ("database: sqlite:///x", 5, "must start with postgresql://"),
        ("database:", 5, "database has no value"),
        ("secret_key: short", 5, "needs 32 characters"),
        ("sessions: {max: 0}", 5, "Set it to 1 or more"),
        ("sessions: {max: yes}", 5, "whole number"),
        ("sessions: {idle: 15}", 5, "Write it like 90s"),
        ("retention: 1h", 5, "Set it to 1d or more"),
        ("retention: 2d\nlimits: {max_message_age: 3d}", 5, "Set it to 3d or more"),
        ("http: {listen: 8080}", 5, "not a host and a port"),
        ("http: {listen: 'localhost:99999'}", 5, "not a host and a port"),
        ("http: {public_url: example.org}", 5, "not a web address"),
        ("http: {public_url: 'https://u:p@example.org'}", 5, "Remove the login"),
    ],
)
def test_a_mistake_gets_its_line_and_its_mend(refusal, more, line, expected):
    [message] = refusal(more).splitlines()
    assert message.startswith(f"config.yaml, line {line}")
    assert expected in message


def test_all_mistakes_are_listed_at_once_in_the_order_of_the_file(refusal):
    message = refusal("retention: 7\nlogs: {}\ndata_dir: *x", swap=('"@bot:example.org"', "@bot"))
    places = [line.partition(":")[0] for line in message.splitlines()]
    assert places == [f"config.yaml, line {number}" for number in (3, 5, 6, 7)]


def test_an_empty_file_is_told_each_required_key_and_its_variable(tmp_path):
    (tmp_path / "config.yaml").touch()
    with pytest.raises(ConfigError, match=r"(?s)__HOMESERVER.*__USER_ID.*__PASSWORD"):
        load_config(tmp_path / "config.yaml", {})


@pytest.mark.parametrize(
    "line",
    [
        'password: "CANARY',
        'password: "\\CANARY"',
        'password: "\\UFFFFFFFF CANARY"',
        "password: *CANARY",
        "password: !CANARY",
        "password: &CANARY rest",
        "password: CANARY: x",
        "password: {CANARY}",
        "password: [CANARY]",
        "password:CANARY",
        "pasword: CANARY",
        "password: x\ndatabase: mysql://u:CANARY@db",
        "password: x\nsecret_key: CANARY",
        "password: x\nlog: {level: a,CANARY}",
        "password: x\nbackends: {a: {type: CANARY}}",
    ],
)
def test_no_error_repeats_a_secret(load, line):
    with pytest.raises(ConfigError) as raised:
        load(swap=("password: hunter2", line))
    assert "CANARY" not in "".join(traceback.format_exception(raised.value))


def test_an_alias_bomb_is_refused_unexpanded(refusal):
    levels = [f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]" for n in range(30)]
    assert "put it in quotes" in refusal("k0: &k0 x\n" + "\n".join(levels))


@pytest.mark.parametrize("opener", ["[", "{a: ", "- ", "? "])
def test_deep_nesting_is_refused(refusal, opener):
    assert "line 6 is nested too deeply" in refusal("log:\n  " + opener * 5000)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "cannot be read"),
        (b"#" * 70_000, "is longer than"),
        ("matrix: {}".encode("utf-16"), "Save it as UTF-8"),
        (b"- a list", "must hold keys"),
    ],
    ids=["missing", "huge", "utf-16", "list"],
)
def test_an_unusable_file_is_named(tmp_path, content, expected):
    path = tmp_path / "config.yaml"
    if content:
        path.write_bytes(content)
    with pytest.raises(ConfigError, match=rf"config\.yaml .*{expected}"):
        load_config(path, {})
