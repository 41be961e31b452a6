import pytest

from bridge.core.ids import is_user_id, link_to, matches, server_of, visitor_id


@pytest.mark.parametrize(
    "text", ["@a:hs", "@A.b_c=/+:example.org", "@a:hs:8448", "@a:[::1]:8448", "@a:10.0.0.1"]
)
def test_a_user_id_is_recognised(text):
    assert is_user_id(text)


@pytest.mark.parametrize(
    "text", ["", "a:hs", "@a", "@:hs", "@a:", "@a b:hs", "@安:hs", "@a:hs\n", f"@{'a' * 252}:hs"]
)
def test_other_text_is_no_user_id(text):
    assert not is_user_id(text)


def test_a_server_keeps_its_port():
    assert server_of("@a:[::1]:8448") == "[::1]:8448"


@pytest.mark.parametrize("pattern", ["*", "*:example.org", "*:EXAMPLE.org", "@ann:example.org"])
def test_a_pattern_covers_its_user_in_any_case(pattern):
    assert matches(pattern, "@Ann:example.org")


@pytest.mark.parametrize(
    ("pattern", "user"),
    [
        ("", "@ann:example.org"),
        ("@ann:example.org", "@anna:example.org"),
        ("*:example.org", "@ann:sub.example.org"),
        ("*:example.org", "@ann:example.org.test"),
        ("*:example.org", "@ann:example.org:8448"),
    ],
)
def test_a_pattern_covers_no_lookalike(pattern, user):
    assert not matches(pattern, user)


def test_a_visitor_id_is_48_digits_of_sha256():
    assert visitor_id("@bob:example.org") == "b38cefaaef1c82757357b0d5eadcccb52d946f79de721cc6"


@pytest.mark.parametrize(
    ("room", "target"), [("!abc:hs", "!abc:hs"), ("!abc123", "!abc123"), ('!a/"', "!a%2F%22")]
)
def test_a_link_holds_any_room_id(room, target):
    assert link_to(room) == f"https://matrix.to/#/{target}"
