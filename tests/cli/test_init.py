import stat
from pathlib import Path

import pytest

from bridge.config import load_config
from tests.cli.rig import dailiao

FILE = Path("config.yaml")
ACCOUNT = ("--homeserver", "https://hs.example/", "--user-id", "@bot:hs")
ENOUGH = (*ACCOUNT, "--password", "pw-canary")
MODEL = ("--backend", "openai", "--model", "m")


def test_flags_alone_give_a_private_config_with_a_fresh_key():
    said = dailiao("init", *ENOUGH) + dailiao("init", *ENOUGH, "--config", "deep/other.yaml")
    config, other = load_config(FILE), load_config(Path("deep/other.yaml"))

    assert (config.matrix.homeserver, list(config.backends)) == ("https://hs.example", ["pouchy"])
    assert config.secret_key.get_secret_value() != other.secret_key.get_secret_value()
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o600
    assert "dailiao check --config deep/other.yaml" in said
    assert "canary" not in said
    assert config.secret_key.get_secret_value() not in said


@pytest.mark.parametrize("password", ["no", "0123", ' a"b\\c #d: ', "@*密码\u2028\x85", "'x'"])
def test_any_password_arrives_unchanged(password):
    dailiao("init", *ACCOUNT, "--password", password)
    assert load_config(FILE).matrix.password.get_secret_value() == password


def test_each_flag_reaches_its_key():
    Path("pw").write_text("from a file\n")
    dailiao(
        *("init", *ACCOUNT, "--password-file", "pw", "--backend", " OpenAI", "--model", "qwen3:8b"),
        *("--api-key", "k", "--owners", "@a:hs, *:other", "--data-dir", "d", "--language", "ZH"),
        *("--database", "postgresql://u@h/d", "--listen", "[::1]:1", "--public-url", "https://p"),
    )
    config = load_config(FILE)
    backend = config.backends["openai"]

    assert config.matrix.password.get_secret_value() == "from a file"
    assert (backend.model, backend.api_key.get_secret_value()) == ("qwen3:8b", "k")
    assert (config.access.owners, config.language) == (("@a:hs", "*:other"), "zh")
    assert (config.data_dir, config.http.port, config.http.public_url) == (
        Path("d").absolute(),
        1,
        "https://p",
    )
    assert config.database.get_secret_value() == "postgresql://u@h/d"


def test_a_person_is_asked_again_until_the_answer_fits(monkeypatch):
    monkeypatch.setattr("bridge.cli.init._has_terminal", lambda: True)
    typed = [
        "hs.example",
        "https://hs.example ",
        "bot",
        '"@bot:hs"',
        "pw-canary",
        "Neko",
        "",
        "小雪",
    ]
    said = dailiao("init", input="\n".join([*typed, ""]))
    config = load_config(FILE)

    assert "That is not a web address" in said
    assert "That is not a Matrix user id" in said
    assert "canary" not in said
    assert (config.matrix.user_id, config.backends["neko"].template) == ("@bot:hs", "小雪")


@pytest.mark.parametrize("place", ["flag", "environment"])
def test_whoever_gives_an_api_key_is_asked_who_may_spend_it(monkeypatch, place):
    monkeypatch.setattr("bridge.cli.init._has_terminal", lambda: True)
    monkeypatch.setenv("DAILIAO_BACKENDS__OPENAI__API_KEY", "k" if place == "environment" else "")
    key = ["--api-key", "k"] if place == "flag" else []
    dailiao("init", *ENOUGH, *MODEL, *key, input="\nann\n@ann:hs, @ben:hs\n")
    assert load_config(FILE).access.owners == ("@ann:hs", "@ben:hs")


def test_what_the_environment_gives_is_not_written(monkeypatch):
    monkeypatch.setenv("DAILIAO_MATRIX__PASSWORD", "pw-canary")
    monkeypatch.setenv("DAILIAO_SECRET_KEY", "canary" * 6)
    monkeypatch.setenv("DAILIAO_DATA_DIR", "/data")
    said = dailiao("init", *ACCOUNT, "--data-dir", "elsewhere")

    assert "DAILIAO_DATA_DIR is set, it wins over --data-dir" in said
    assert "canary" not in FILE.read_text()
    assert "# secret_key comes from the environment" in FILE.read_text()


def test_a_store_with_a_generated_key_still_opens(rig):
    rig.configure(secret_key=None)
    before = rig.fill().contents()
    rig.file.unlink()
    dailiao("init", *ENOUGH)
    assert rig.contents() == before


def test_a_config_is_never_overwritten(rig):
    before = rig.files()
    assert "exists already" in dailiao("init", *ENOUGH, status=2)
    assert rig.files() == before


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (ACCOUNT, "--password is missing"),
        ((*ENOUGH, "--user-id", "bot"), "--user-id is not a Matrix user id"),
        ((*ENOUGH, "--backend", "openai"), "--model is missing"),
        ((*ENOUGH, "--backend", "ollama"), "'pouchy', 'openai' or 'neko'"),
        ((*ENOUGH, *MODEL, "--api-key", "canary"), "--owners is missing"),
        ((*ENOUGH, "--public-url", "http://example.org"), "over plain http"),
        ((*ENOUGH, "--data-dir", "."), "secret key inside data_dir"),
        ((*ENOUGH, "--model", "m"), "Add --backend openai"),
        ((*ENOUGH, "--database", "mysql://u:canary@h"), "must start with postgresql://"),
        ((*ACCOUNT, "--password-file", "absent"), "comes from a file that cannot be read"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(flags, complaint):
    said = dailiao("init", *flags, status=2)
    assert complaint in said
    assert "canary" not in said
    assert not FILE.exists()


def test_the_config_names_the_same_files_from_any_folder(tmp_path, monkeypatch):
    Path("pw").write_text("from a file")
    dailiao("init", *ACCOUNT, "--password-file", "pw")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    config = load_config(tmp_path / FILE)
    assert config.data_dir == tmp_path / "data"
    assert config.matrix.password.get_secret_value() == "from a file"
