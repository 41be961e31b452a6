import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.core.speech import LONGEST_SENTENCE, beginning_of, joined, sentences_of
from tests.properties.strategies import seeded

CASES = {
    "Hi! Is it 3.50? Ask Dr. Li, e.g. Monday.": ["Hi!", "Is it 3.50?", "Ask Dr. Li, e.g. Monday."],
    "J. K. Lee comes at 5 p.m. today. So do I. Bye": [
        *("J. K. Lee comes at 5 p.m. today.", "So do I.", "Bye")
    ],
    'She said "no." Then she left.': ['She said "no."', "Then she left."],
    "她说：“不行。”价格是3.50元！真的吗?好": ["她说：“不行。”", "价格是3.50元！", "真的吗?", "好"],
    "# Plan\r\n\r\n1. **Eat** _well_\r\n- ~~nap~~ `now`\r\n> quoted\r\n---": [
        *("Plan", "Eat well", "nap now", "quoted")
    ],
    "See [the menu](https://example.org/a_(b)) now.": ["See the menu now."],
    "见https://example.org/a，谢谢": ["见，谢谢"],
    "Great 👍🏽👨‍👩‍👧 ❤️\n🎉": ["Great"],
    "Run:\n```sh\nrm x\n```\nDone.": ["Run:", "Done."],
    "It is 20°C, 3*4 > 11, and -5 is cold.": ["It is 20°C, 3*4 > 11, and -5 is cold."],
    " \n…": [],
}


@pytest.mark.parametrize(("text", "sentences"), CASES.items())
def test_a_reply_is_read_as_these_sentences(text, sentences):
    assert sentences_of(text) == sentences


@pytest.mark.parametrize("text", CASES)
def test_a_growing_reply_never_takes_a_sentence_back(text):
    for length in range(len(text)):
        so_far = sentences_of(text[:length], is_whole=False)
        assert so_far == CASES[text][: len(so_far)]


@pytest.mark.parametrize("text", ["one and two, " * 60, "一二三，" * 200, "字" * 700])
def test_an_endless_sentence_is_cut_and_loses_nothing(text):
    pieces = sentences_of(text)
    assert max(map(len, pieces)) <= LONGEST_SENTENCE
    assert joined(pieces) == text.strip()


@pytest.mark.parametrize(
    ("sentence", "share", "heard"),
    [("One two three.", 0.6, "One two…"), ("One two.", 0.1, ""), ("今天不在家。", 0.5, "今天不…")],
)
def test_a_part_of_a_sentence_ends_with_a_whole_word(sentence, share, heard):
    assert beginning_of(sentence, share) == heard


PIECES = [*"*_`[]()<>!.。？”\n\r #-|1aA好😀", "```", "https://", "Dr", "x" * 239]


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=20).map("".join))
def test_any_text_gives_short_sentences_with_something_to_say(text):
    for sentence in sentences_of(text):
        assert len(sentence) <= LONGEST_SENTENCE
        assert any(map(str.isalnum, sentence))
        assert not {"`", "\n", "😀"} & set(sentence)
