import pytest

from bridge.operating import Refusal
from bridge.operating.ids import read_id


@pytest.mark.parametrize(
    "pasted",
    [
        "<@bob:hs.org>",
        "“@bob:hs.org”,",
        "@bob:hs.org.",
        "(@bob:hs.org)",
        "Bob (@bob:hs.org)",
        "Bob (@bob:hs.org) <https://matrix.to/#/!room:hs.org>",
        "[Bob](https://matrix.to/#/@bob:hs.org)",
        "matrix:u/bob:hs.org?action=chat",
    ],
)
def test_an_id_is_read_as_it_was_pasted(pasted):
    assert read_id(pasted) == "@bob:hs.org"


def test_an_odd_but_valid_id_is_left_alone():
    assert read_id("@(bob):[::1]") == "@(bob):[::1]"


@pytest.mark.parametrize("pasted", ["@ann:hs.org (@bob:hs.org)", "@bob:hs.org_x", "@bob:hs.org:x"])
def test_nobody_is_guessed_from_two_ids_or_from_part_of_one(pasted):
    with pytest.raises(Refusal):
        read_id(pasted)
