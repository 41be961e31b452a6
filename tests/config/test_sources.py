from pathlib import Path

import pytest

from bridge.config import load_config


def password(config):
    return config.matrix.password.get_secret_value()


def test_the_environment_wins_and_a_numeric_password_stays_text(load):
    assert password(load(DAILIAO_MATRIX__PASSWORD="007")) == "007"


def test_every_key_can_come_from_the_process_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("DAILIAO_MATRIX__HOMESERVER", "https://example.org")
    monkeypatch.setenv("DAILIAO_MATRIX__USER_ID", "@bot:example.org")
    monkeypatch.setenv("DAILIAO_MATRIX__ACCESS_TOKEN", "token")
    monkeypatch.setenv("DAILIAO_BACKENDS__POUCHY__BASE_URL", "https://pouchy.example.org")
    monkeypatch.setenv("DAILIAO_SESSIONS__MAX", "5")
    monkeypatch.setenv("DAILIAO_DATA_DIR", "elsewhere")
    (tmp_path / "empty.yaml").touch()
    config = load_config(tmp_path / "empty.yaml")
    assert config.backends["pouchy"].base_url == "https://pouchy.example.org"
    assert (config.sessions.max, config.data_dir) == (5, Path("elsewhere"))


@pytest.mark.parametrize("owners", ["*:a.org, @b:c.org", '["*:a.org","@b:c.org"]'])
def test_a_variable_can_hold_a_list(load, owners):
    assert load(DAILIAO_ACCESS__OWNERS=owners).access.owners == ("*:a.org", "@b:c.org")


def test_empty_variables_and_those_of_kubernetes_change_nothing(load):
    assert load(DAILIAO_MATRIX__PASSWORD="", DAILIAO_PORT="tcp://x", DAILIAO_CONFIG="y") == load()


@pytest.mark.parametrize("variable", ["DAILIAO_LOG_LEVEL", "DAILIAO_LOG__LEVL"])
def test_a_misspelt_variable_gets_the_right_spelling(refusal, variable):
    message = refusal(**{variable: "debug"})
    assert variable in message
    assert "Did you mean DAILIAO_LOG__LEVEL?" in message


def test_a_bad_variable_is_blamed_rather_than_the_line_it_overrides(refusal):
    message = refusal('access: {owners: ["*"]}', DAILIAO_ACCESS__OWNERS="ann")
    assert message.startswith("config.yaml, variable DAILIAO_ACCESS__OWNERS: access.owners ")


@pytest.mark.parametrize("content", [b" s3 ", b" s3 \n", b"\xef\xbb\xbf s3 \r\n"])
def test_a_secret_file_loses_only_its_bom_and_line_break(load, content):
    Path("secret").write_bytes(content)
    assert password(load(swap=("password: hunter2", "password_file: secret"))) == " s3 "


def test_the_environment_wins_whichever_side_names_a_file(load):
    Path("secret").write_text("from file")
    assert password(load(DAILIAO_MATRIX__PASSWORD_FILE="secret")) == "from file"
    config = load(swap=("password:", "password_file:"), DAILIAO_MATRIX__PASSWORD="from variable")
    assert password(config) == "from variable"


def test_a_secret_and_its_file_together_are_refused(refusal):
    assert "line 5: matrix.password is also given as" in refusal("  password_file: secret")


def test_a_missing_or_empty_secret_file_is_one_mistake(refusal):
    [missing] = refusal(swap=("password:", "password_file:")).splitlines()
    assert "line 4: matrix.password comes from a file that cannot be read" in missing
    assert "hunter2" not in missing
    Path("hunter2").write_text("\n")
    [empty] = refusal(swap=("password:", "password_file:")).splitlines()
    assert "empty" in empty


@pytest.mark.parametrize(
    ("variable", "clean", "typed"),
    [
        ("DAILIAO_BACKENDS__MINE__TYPE", "pouchy", "Pouchy "),
        ("DAILIAO_LANGUAGE", "zh", "ｚｈ\r"),
        ("DAILIAO_ACCESS__OWNERS", "@a:hs, @b:hs, *:x", "＠a：hs，@b:hs、*:x；"),
        ("DAILIAO_MATRIX__USER_ID", "@bot:hs", " @bot：hs"),
        ("DAILIAO_MATRIX__HOMESERVER", "https://hs", "https：//hs/\xa0"),
        ("DAILIAO_HTTP__LISTEN", "127.0.0.1:80", "127.0.0.1：80 "),
    ],
)
def test_a_value_as_people_type_it_gives_the_same_config(load, variable, clean, typed):
    assert load(**{variable: typed}) == load(**{variable: clean})


def test_a_file_saved_on_windows_gives_the_same_config(load):
    clean, path = load(), Path("config.yaml")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_config(path, {}) == clean


@pytest.mark.parametrize("value", ['"canary"', "'canary'"])
def test_quotes_around_a_variable_are_named(refusal, value):
    message = refusal(DAILIAO_MATRIX__PASSWORD=value)
    assert "DAILIAO_MATRIX__PASSWORD" in message
    assert "has quotes around it" in message
    assert "canary" not in message


def test_a_quote_within_a_variable_is_kept(load):
    assert password(load(DAILIAO_MATRIX__PASSWORD='"a"b')) == '"a"b'
