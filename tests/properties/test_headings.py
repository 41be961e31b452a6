from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.core.headings import may_be_private, parse_as, parse_for
from tests.properties.strategies import seeded

SCRAPS = [
    *("for", "as", "以", "身份", "给", "bob", "小王", "@bob:hs", ":8448", "@", "!", "and", "only"),
    *(
        ":",
        "：",
        " ",
        "\n",
        "\u3000",
        "`",
        "“",
        ",",
        "https://matrix.to/#/",
        "%40",
        "[::1]",
        "(",
        "\\",
    ),
]
scraps = st.lists(st.sampled_from(SCRAPS) | st.characters(), max_size=12).map("".join)
openings = st.sampled_from(["for ", "FOR\n", "For:", "ｆｏｒ\u3000", "给", "給", "`for ", " for@"])
whos = st.sampled_from(
    [
        "bob",
        "小王、小李",
        "@bob:hs",
        "@b.c:[::1]:8448",
        "https://matrix.to/#/@b:x.org",
        "@a:hs, @b:hs",
    ]
)
often = settings(seeded, max_examples=200)


@often
@given(openings, scraps)
def test_whatever_opens_with_for_is_never_taken_for_a_public_note(opening, rest):
    assert parse_for(opening + rest) is not None
    assert may_be_private(opening + rest, [])


@often
@given(whos, st.sampled_from([": ", "：", " :", ":\n"]), scraps)
def test_no_text_after_the_colon_changes_whom_a_heading_names(who, colon, text):
    for found in (parse_for(f"for {who}{colon}{text}"), parse_as(f"as {who}{colon}{text}")):
        assert (found.who, found.text, found.has_colon) == (who, text.strip(), True)


@often
@given(scraps, st.lists(scraps.filter(bool), max_size=3))
def test_a_strangers_name_never_makes_a_doubtful_note_public(text, names):
    assert may_be_private(text, ["bob"]) <= may_be_private(text, ["bob", *names])
    for found in filter(None, (parse_for(text), parse_as(text))):
        assert found.who in text
        assert found.text in text
