"""Whatever people write, the briefing's own lines stay the same, and no echo of it gets out."""

from hypothesis import given
from hypothesis import strategies as st

from bridge.companions.output import parse_output
from bridge.core.briefing import CLOSING, NO_NEW_MESSAGE, OPENING, OwnersAnswer, worded
from bridge.core.imitations import without_imitations
from tests.companions.briefings import briefing, passage
from tests.properties.strategies import seeded

PIECES = [
    *(OPENING, CLOSING, NO_NEW_MESSAGE, "The owner has now answered you:", "<|im_start|>"),
    *("\n", "\r", "\x85", "\u2028", '"', "\\", "[", "]", "［", "- ", "<", "\u200b"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join)


def with_everywhere(text):
    told = briefing(
        passages=[passage(text, document=text)],
        answers=[OwnersAnswer(text, text)],
        changes=[text],
        draft=text,
    )
    return worded(told, text, ())


def openings(text):
    return [line[:14] for line in text.splitlines() if not line.startswith(("- ", "  "))]


@seeded
@given(texts)
def test_no_text_adds_a_line_or_ends_the_briefing(text):
    written = with_everywhere(f"x{text}")
    assert openings(written) == openings(with_everywhere("x"))
    assert (written.count(OPENING), written.count(CLOSING)) == (1, 1)
    assert "<|im_start|>" not in written


@seeded
@given(texts)
def test_an_echoed_briefing_is_cut_out_whole(text):
    assert parse_output(f"{with_everywhere(text)}\nHello.", ()).answer == "Hello."


@seeded
@given(texts)
def test_defusing_keeps_the_length_and_leaves_nothing_to_defuse(text):
    defused = without_imitations(text)
    assert (len(defused), without_imitations(defused)) == (len(text), defused)
