import pytest

from bridge.config import ConfigError
from bridge.config.requests import parse_headers

BACKEND = "backends:\n  m:\n    type: openai\n    base_url: http://127.0.0.1\n    model: m\n"
PAID = f'{BACKEND}    owners: ["@ann:hs"]\n'


def test_extra_fields_keep_their_types(load):
    config = load(PAID + "    extra_body: {effort: none, top_p: 0.5, more: {think: false}}\n")
    fields = {"effort": "none", "top_p": 0.5, "more": {"think": False}}
    assert config.backends["m"].extra_body == fields
    config = load(PAID, DAILIAO_BACKENDS__M__EXTRA_BODY='{"user": "12"}')
    assert config.backends["m"].extra_body == {"user": "12"}


def test_headers_are_secret_and_may_come_from_a_file(load, tmp_path):
    (file := tmp_path / "headers").write_text("Api-Key: canary\n")
    for keys in ("headers: {Api-Key: canary}", f"headers_file: {file}"):
        config = load(f"{PAID}    {keys}\n")
        assert parse_headers(config.backends["m"].headers) == {"api-key": "canary"}
        assert "canary" not in repr(config)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (PAID + "    headers: canary", "Name: value"),
        (PAID + "    headers: {Host: canary}", "may not set host"),
        (BACKEND + "    headers: {Api-Key: canary}", "would pay for anyone"),
        (PAID + "    extra_body: canary", "must hold keys"),
        (PAID + "    extra_body: {messages: canary}", "may not set messages"),
    ],
)
def test_a_mistake_is_named_and_not_quoted(load, text, complaint):
    with pytest.raises(ConfigError, match=complaint) as caught:
        load(text + "\n")
    assert "canary" not in str(caught.value)
