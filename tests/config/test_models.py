from datetime import timedelta

import pytest
from pydantic import ValidationError


def test_only_the_bots_own_server_may_enrol_by_default(load):
    config = load()
    assert config.may_enrol("@ann:example.org")
    assert not config.may_enrol("@ann:example.org.evil.test")


@pytest.mark.parametrize(
    ("access", "allowed"),
    [
        ("", {"@ann:example.org"}),
        ("{owners: null}", {"@ann:example.org"}),
        ("{owners: []}", set()),
        ('{owners: ["@bo:other.org"]}', {"@bo:other.org"}),
        ('{owners: "*:other.org"}', {"@bo:other.org"}),
        ('{owners: ["*"]}', {"@ann:example.org", "@bo:other.org"}),
    ],
)
def test_only_a_star_lets_everyone_enrol(load, access, allowed):
    config = load(f"access: {access}")
    assert set(filter(config.may_enrol, ["@ann:example.org", "@bo:other.org"])) == allowed


def test_addresses_lose_their_trailing_slash(load):
    config = load(swap=("matrix.example.org", "example.org/matrix/"))
    assert config.matrix.homeserver == "https://example.org/matrix"


def test_backends_keep_their_order(load):
    assert list(load("backends: {z: {type: pouchy}, a: {type: pouchy}}").backends) == ["z", "a"]


@pytest.mark.parametrize(
    ("listen", "host", "port"), [("127.0.0.1:0", "127.0.0.1", 0), ('"[::1]:80"', "::1", 80)]
)
def test_listen_gives_a_host_and_a_port(load, listen, host, port):
    http = load(f"http:\n  listen: {listen}").http
    assert (http.host, http.port) == (host, port)


def test_durations_are_read_with_their_units(load):
    assert load("sessions: {idle: 1h30m}").sessions.idle == timedelta(minutes=90)


def test_an_access_token_stands_in_for_the_password(load):
    assert load(swap=("password", "access_token")).matrix.password is None


@pytest.mark.parametrize("password", ["0123", "1e3", "1_000", "12:30", "no", "On", "2024-01-02"])
def test_an_unquoted_password_stays_as_written(load, password):
    assert load(swap=("hunter2", password)).matrix.password.get_secret_value() == password


def test_printing_the_config_shows_no_secret(load):
    config = load(f"database: postgres://u:hunter2@db/x\nsecret_key: {'hunter2' * 5}")
    assert "hunter2" not in repr(config) + config.model_dump_json()


def test_the_config_cannot_be_changed(load):
    with pytest.raises(ValidationError):
        load().limits.turns_per_owner_per_day = 1
