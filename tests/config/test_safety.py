"""Configs that would leak a password or run up a bill are mistakes."""

import pytest

from bridge.web.link import link_url

PAID = "{type: openai, base_url: 'https://llm.example', model: m, api_key: canary"
ANN = "owners: ['@ann:example.org']"


@pytest.mark.parametrize("variable", ["DAILIAO_HTTP__PUBLIC_URL", "DAILIAO_MATRIX__PUBLIC_URL"])
@pytest.mark.parametrize(
    "address",
    [
        "http://example.org",
        "HTTP://example.org",
        "http://192.168.1.5:29330",
        "http://0.0.0.0",
        "http://[fd00::1]",
        "http://localhost.example.org",
        "http://127.0.0.1.example.org",
    ],
)
def test_browsers_are_not_sent_to_another_machine_over_plain_http(refusal, variable, address):
    assert "public_url would have owners sign in over plain http" in refusal(**{variable: address})


@pytest.mark.parametrize(
    "address", ["https://192.168.1.5", "http://LocalHost:1", "http://127.0.0.2", "http://[::1]:1"]
)
def test_https_and_loopback_are_public_urls(load, address):
    config = load(DAILIAO_HTTP__PUBLIC_URL=address, DAILIAO_MATRIX__PUBLIC_URL=address)
    assert (link_url(config, "t"), config.matrix.sign_on_url) == (f"{address}/link/t", address)


@pytest.mark.parametrize(
    ("listen", "linked"),
    [
        ("127.0.0.1:80", "127.0.0.1:80"),
        ("[::1]:80", "[::1]:80"),
        ("0.0.0.0:80", "localhost:80"),
        ("[::]:80", "localhost:80"),
        ("192.168.1.5:80", "localhost:80"),
        ("bridge.example.org:80", "localhost:80"),
    ],
)
def test_without_a_public_url_a_link_stays_on_loopback(load, listen, linked):
    assert link_url(load(DAILIAO_HTTP__LISTEN=listen), "t") == f"http://{linked}/link/t"


def test_single_sign_on_does_not_fall_back_on_a_plain_homeserver(load):
    assert load().matrix.sign_on_url == "https://matrix.example.org"
    assert load(swap=("https://matrix.example.org", "http://synapse")).matrix.sign_on_url is None


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (f"backends: {{paid: {PAID}}}}}", "backends.paid.api_key"),
        (f"backends: {{paid: {PAID}, owners: null}}}}\naccess:", "backends.paid.api_key"),
        (f"backends: {{paid: {PAID}}}, pouchy: {{{ANN}}}}}", "backends.paid.api_key"),
        ("transcription: {api_key: canary}", "transcription.api_key"),
        ("transcription: {api_key: canary}\nbackends: {pouchy: {}}", "transcription.api_key"),
    ],
)
def test_a_key_that_anyone_could_spend_is_a_mistake(refusal, text, key):
    [line] = refusal(text).splitlines()
    assert line.startswith(f"config.yaml, line 5: {key} would pay for anyone")
    assert "access.owners" in line
    assert "canary" not in line


def test_so_is_one_from_a_file_and_it_is_listed_with_other_mistakes(refusal, tmp_path):
    (tmp_path / "key").write_text("canary")
    text = "backends: {paid: {type: openai, model: m}}"
    said = refusal(text, DAILIAO_BACKENDS__PAID__API_KEY_FILE="key")
    assert "backends.paid.api_key would pay for anyone" in said
    assert "backends.paid.base_url is missing" in said


@pytest.mark.parametrize(
    "text",
    [
        f"backends: {{paid: {PAID}}}}}\naccess: {{{ANN}}}",
        f"backends: {{paid: {PAID}, {ANN}}}}}\ntranscription: {{api_key: k}}",
        "backends: {neko: {template: t, access_key: k}}",
    ],
)
def test_a_list_of_owners_settles_it_and_a_key_that_is_no_bill_needs_none(load, text):
    assert load(text).backends_for("@ann:example.org")


ALERTS = "user_id: '@alerts:example.org', password: canary"


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        ("admin: {invite: ['@op:example.org']}", "admin lacks admin.user_id and admin.password"),
        (f"admin: {{{ALERTS}}}", "admin lacks admin.invite"),
        (f"admin: {{{ALERTS}, invite: ['*:example.org']}}", "is not a Matrix user id"),
        (f"admin: {{{ALERTS}, invite: ['@alerts:example.org']}}", "invites its own user_id"),
        (f"admin: {{{ALERTS}, invite: ['@bot:example.org']}}", "admin names the bot"),
        ("new_owners: {mode: canary}", "Write 'auto', 'away', 'draft' or 'watch'"),
        ("new_owners: {timezone: CST}", "new_owners.timezone is not one time zone"),
        (f"assistant: {{house_instructions: {'canary' * 700}}}", "more than 4000 characters"),
    ],
    ids=lambda text: text[:60],
)
def test_a_mistake_in_the_operators_own_settings_names_its_mend(refusal, more, complaint):
    assert complaint in (said := refusal(more))
    assert "canary" not in said
