from pathlib import Path

import pytest

BACKENDS = """\
backends:
  my-model.2: {type: openai, base_url: "http://127.0.0.1:11434/v1", model: "qwen3:8b"}
  neko: {template: 小八, owners: ["*:example.org"]}
"""


def test_each_backend_gets_the_keys_of_its_type(load):
    local, neko = load(BACKENDS).backends.values()
    assert (local.type, local.model, local.vision) == ("openai", "qwen3:8b", True)
    assert (neko.type, neko.template) == ("neko", "小八")


def test_a_backend_is_open_to_all_unless_it_names_owners(load):
    local, neko = load(BACKENDS).backends.values()
    assert local.is_open_to("@bo:other.org")
    assert neko.is_open_to("@ann:example.org")
    assert not neko.is_open_to("@bo:other.org")
    assert not load("backends: {pouchy: {owners: []}}").backends["pouchy"].is_open_to("@a:b.org")


@pytest.mark.parametrize(
    ("backend", "expected"),
    [
        ("pouchy: {model: x}", "for the type pouchy. Remove it, or set `type` to openai."),
        ("pouchy: {access_key: x}", "access_key is not a known key for the type pouchy"),
        ("neko: {template: x, api_key_file: x}", "api_key_file is not a known key for the type"),
        ("pouchy: {templat: x}", "templat is not a known key. Remove it"),
        ("neko: {template: x, acces_key: x}", "Did you mean backends.neko.access_key?"),
        ("neko: {template: x, owner: x}", "Did you mean backends.neko.owners?"),
        ("neko: {template: x, access_key_file: x}", "comes from a file that cannot be read"),
        ("neko: {template: ''}", "backends.neko.template has no value"),
        ("a-b: {type: neko}", "is missing. Add it, or set DAILIAO_BACKENDS__A_B__TEMPLATE."),
        ("local: {model: x}", "Set `type` to 'pouchy', 'openai', 'neko'"),
        ("local: {type: [openai], api_key_file: x}", "has no type that this version knows"),
        ("pouchy: {owners: [ann]}", "backends.pouchy.owners names nobody"),
        ("pouchy: {owners: [*:hs]}", "put it in quotes"),
    ],
)
def test_a_backends_mistake_gets_its_line_and_its_mend(refusal, backend, expected):
    [message] = refusal(f"backends:\n  {backend}").splitlines()
    assert message.startswith("config.yaml, line 6")
    assert expected in message


def test_a_variable_reaches_a_backend_with_dots_and_dashes_in_its_name(load):
    config = load(BACKENDS, DAILIAO_BACKENDS__MY_MODEL_2__VISION="false")
    assert list(config.backends) == ["my-model.2", "neko"]
    assert config.backends["my-model.2"].vision is False


def test_variables_alone_can_define_a_backend(load):
    config = load(
        DAILIAO_BACKENDS__CAT__TYPE="neko",
        DAILIAO_BACKENDS__CAT__TEMPLATE="007",
        DAILIAO_BACKENDS__CAT__OWNERS="@a:b.org, *:c.org",
    )
    [(name, backend)] = config.backends.items()
    assert (name, backend.template, backend.owners) == ("cat", "007", ("@a:b.org", "*:c.org"))


def test_backends_that_only_variables_define_come_in_the_order_of_their_names(load):
    config = load(DAILIAO_BACKENDS__B__TYPE="pouchy", DAILIAO_BACKENDS__A__TYPE="pouchy")
    assert list(config.backends) == ["a", "b"]


def test_every_key_to_a_service_can_come_from_a_file_and_is_never_printed(load):
    Path("secret").write_text("CANARY\n")
    config = load(
        BACKENDS + "transcription: {api_key_file: secret}\naccess: {owners: '*'}",
        DAILIAO_BACKENDS__MY_MODEL_2__API_KEY_FILE="secret",
        DAILIAO_BACKENDS__NEKO__ACCESS_KEY_FILE="secret",
    )
    local, neko = config.backends.values()
    for secret in (local.api_key, neko.access_key, config.transcription.api_key):
        assert secret.get_secret_value() == "CANARY"
    assert "CANARY" not in repr(config) + config.model_dump_json()
