"""Rendering never changes what a reply says."""

import re
from html.parser import HTMLParser

from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.matrix.markup import to_html
from bridge.matrix.split import split
from tests.properties.strategies import seeded

MARKS = ["*", "**", "~~", "`", "_", "__", "\\", "&amp;", "&#49;", "|", "#", ">", "-", "+", "!", "="]
LINES = ["\n", "\n\n", "\n- ", "\n> ", "\n# ", "\n1. ", "\n7. ", "\n    ", "\n|a|\n|-|\n", "\n```"]
LINKS = ["[", "](https://e.org)", '](https://e.org "so")', "<https://e.org>"]
many = settings(seeded, max_examples=400)


class Reader(HTMLParser):
    """What a client shows or links to, with the numbers that it gives to a list."""

    def __init__(self, html):
        super().__init__()
        self.text, self._lists = "", []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.text += attrs.get("class", "").removeprefix("language-")
        if tag in ("ol", "ul"):
            self._lists.append(int(attrs.get("start", 1)) if tag == "ol" else None)
        elif tag == "li" and self._lists[-1] is not None:
            self.text += f"{self._lists[-1]}."
            self._lists[-1] += 1

    def handle_endtag(self, tag):
        if tag in ("ol", "ul"):
            self._lists.pop()

    def handle_data(self, data):
        self.text += data


def without_marks(text):
    return re.sub(r"https://e\.org|[\s*~`|#>\-!\[\]()<]", "", text)


@many
@given(st.lists(st.sampled_from([*MARKS, *LINES, *LINKS, " ", "a", "好", "2"]), max_size=25))
def test_nothing_but_marks_is_lost_added_or_moved(pieces):
    text = "".join(pieces)
    assert without_marks(Reader(to_html(text)).text) == without_marks(text)


@many
@given(st.lists(st.tuples(st.sampled_from(MARKS), st.sampled_from(["2", "x", "3 4"])), max_size=8))
def test_no_mark_is_lost_from_within_a_word_or_a_sum(pairs):
    text = "1" + "".join(mark + operand for mark, operand in pairs)
    assert Reader(to_html(text)).text == text


@seeded
@given(st.sampled_from("-+*>#"), st.sampled_from(["", " "]), st.integers(0, 3000))
def test_a_sign_before_a_number_is_kept(sign, gap, number):
    text = f"{sign}{gap}{number} of them"
    assert Reader(to_html(text)).text == text


@seeded
@given(
    st.lists(st.sampled_from([" - ", " + ", " * ", " > ", " # ", "*"]), min_size=30, max_size=60),
    st.integers(20, 40),
)
def test_no_sign_is_lost_where_a_line_is_cut(signs, limit):
    text = "Net" + "".join(f"{sign}Tax" for sign in signs)
    parts = split(text, lambda part: len(part) <= limit)
    shown = "".join(Reader(to_html(part)).text for part in parts)
    assert "".join(shown.split()) == "".join(text.split())
