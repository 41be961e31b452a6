import pytest

from bridge.core.tokens import REMOVED, find_token, scrub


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
