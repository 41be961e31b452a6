import pytest

from bridge.demo.scene import DemoError
from bridge.demo.source import open_source, sections_for_calls

URL = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        ((None, URL, None, None), "needs --pouchy-token"),
        (("pchy_x", "pouchy.ai", None, None), "--pouchy-url must be an address"),
        ((None, None, URL, None), "Give both"),
        ((None, None, URL, " "), "Give both"),
        ((None, None, None, "smol"), "Give both"),
        ((None, None, "127.0.0.1:1/v1", "smol"), "--openai-url must be an address"),
        (("pchy_x", None, URL, "smol"), "not both"),
    ],
)
async def test_options_that_do_not_fit_name_the_mend(options, mend):
    with pytest.raises(DemoError, match=mend):
        async with open_source(*options):
            pass


@pytest.mark.parametrize(
    ("url", "is_linked", "mend"),
    [
        (None, True, "needs --speech-url"),
        ("127.0.0.1:1", True, "--speech-url must be an address"),
        (URL, False, "Leave out --invited"),
    ],
)
def test_options_that_allow_no_call_name_the_mend(url, is_linked, mend):
    with pytest.raises(DemoError, match=mend):
        sections_for_calls(url, has_own_voice=False, is_linked=is_linked)
