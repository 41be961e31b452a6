import pytest

from bridge.core.tokens import REMOVED, Keys, find_token, origin_of, scrub


@pytest.mark.parametrize(
    ("written", "token"),
    [
        ("pchy_aB3d", "pchy_aB3d"),
        ("PCHY_ABCD", "PCHY_ABCD"),
        ("pchy_sk_ab-cd_ef", "pchy_sk_ab-cd_ef"),
        (r"pchy\_abc\_def", "pchy_abc_def"),
        ("pchy_abcd.ef+gh/ij", "pchy_abcd.ef+gh/ij"),
    ],
)
@pytest.mark.parametrize("setting", ["{}", "use {}.", "`{}`", "令牌是{}吧", "?key={}&x", "my{}"])
def test_a_token_is_found_and_scrubbed_whole(written, token, setting):
    assert find_token(setting.format(written)) == token
    assert scrub(setting.format(written)) == setting.format(REMOVED)


@pytest.mark.parametrize("text", ["", "pchy", "pchy_", "pchy_…", "pchy_abc", "pouchy_token"])
def test_talk_about_tokens_is_left_alone(text):
    assert (find_token(text), scrub(text)) == (None, text)


def test_every_token_is_scrubbed():
    assert scrub("pchy_aaaa\npchy_bbbb") == f"{REMOVED}\n{REMOVED}"


@pytest.mark.parametrize(
    "key",
    [
        "sk-proj-" + "aB3" * 12,
        "sk-or-v1-" + "0f" * 32,
        "AIza" + "Sy-b_" * 7,
        "gsk_" + "Zq9" * 17,
        "0123456789abcdef" * 2 + "." + "aB3d" * 4,
    ],
)
def test_any_providers_key_is_known_by_its_form(key):
    assert scrub(f"密钥是{key}，use `{key}`.") == f"密钥是{REMOVED}，use `{REMOVED}`."
    assert find_token(key) is None


@pytest.mark.parametrize(
    "text",
    [
        "!login local {}",
        "!logn local {}",
        "！LOGIN Local `{}`",
        "/login local {}",
        "!login locl {}",
    ],
)
def test_a_key_of_no_known_form_is_known_by_its_place(text):
    assert "hunter" not in Keys(["local"]).scrub(text.format("hunter"))


def test_a_key_that_the_bridge_holds_is_known_anywhere():
    keys = Keys(known=["ollama"]).with_own("my_own_secret")
    assert keys.scrub(r"ollama wants my\_own\_secret") == f"ollama wants {REMOVED}"


@pytest.mark.parametrize(
    "text",
    ["!login local", "my login is broken", "!logout now", "task-force-meeting-on-Monday-at-9"],
)
def test_talk_holds_no_key(text):
    assert not Keys(["local"]).are_in(text)


def test_an_origin_is_a_scheme_a_host_and_a_port():
    origin = origin_of("https://API.example.org/v1")
    assert origin == origin_of("https://api.example.org:443/v2")
    others = ("http://api.example.org", "https://api.example.org:8443", "https://example.org")
    assert origin not in map(origin_of, others)
