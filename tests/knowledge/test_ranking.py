"""Cutting notes into passages, and ranking those by words."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.knowledge.index import Index, build
from bridge.knowledge.passages import SHORT_NOTE, split
from bridge.knowledge.ranking import by_words, fuse
from tests.properties.strategies import seeded

NOTES = [
    "Invoices are due in May.",
    "门口可以停车。",
    "發票下週寄出。",
    "用Figma做设计",
    "The café opens at nine.",
    "Доставка бесплатная.",
    "Near and far, or not at all.",
]
SCRAPS = ["word ", "字", "。", ". ", "\n", "\n\n", "\r\n", "# ", "🙂", " " * 300, "x" * 300]
SYNTAX = ['"', "*", "(", ")", " NEAR", " NOT ", "text:", "^", "-", "\0", "'", "\\", "\ud800"]


def indexed(*texts):
    return Index(build([("", text) for text in texts]))


def ranked(indexes, question):
    return [indexes[at].passage(id)[1] for at, id in by_words(indexes, question, "", 50)]


@pytest.mark.parametrize(
    ("question", "note"),
    [
        ("When is the INVOICING done?", 0),
        ("ｉｎｖｏｉｃｅ", 0),
        ("哪裡能停車？", 1),
        ("发票呢", 2),
        ("你会figma吗", 3),
        ("cafe", 4),
        ("доставка?", 5),
        ("NEAR(", 6),
        pytest.param(" ".join(f"w{n}" for n in range(2800)) + " invoice?", 0, id="long"),
    ],
)
def test_a_question_finds_its_note_however_it_is_written(question, note):
    assert ranked([indexed(*NOTES)], question) == [NOTES[note]]


@seeded
@given(st.lists(st.sampled_from(SYNTAX) | st.characters(), max_size=20).map("".join))
def test_a_question_is_never_syntax(noise):
    assert NOTES[0] in ranked([indexed(*NOTES)], f"{noise} invoice {noise}")


def test_a_term_is_as_rare_as_it_is_in_all_indexes_together():
    common = indexed(*(f"zebra {n}" for n in range(5)), *(f"other {n}" for n in range(50)))
    assert ranked([common, indexed("okapi 1")], "zebra okapi")[0] == "okapi 1"
    assert ranked([common, indexed("zebra 9"), indexed("okapi 1")], "zebra okapi")[0] == "okapi 1"


@pytest.mark.parametrize("others", [0, 1, 9])
def test_an_index_adds_no_rarity_of_its_own(others):
    [(score, _)] = indexed("zebra", *["other"] * others).best({"zebra": 1}, {"zebra": 1}, 5, 5)
    assert score == pytest.approx(1)


def test_a_long_document_does_not_crowd_out_a_short_one():
    diary = "\n\n".join(f"Logo, logo, logo {n}. " + "Lorem ipsum. " * 12 for n in range(80))
    price = "A logo is £900. " + "Lorem ipsum. " * 12
    assert price.strip() in ranked([indexed(diary, price)], "logo")[:4]


def test_what_both_rankings_hold_comes_first():
    assert fuse([["words", "both"], ["meaning", "both"]]) == ["both", "words", "meaning"]


def test_a_passage_keeps_its_heading_and_its_sentences():
    text = "# Weekends\n\n" + "The rate is double on these days. " * 40
    passages = [passage for _, passage in split(text)]
    assert len(passages) > 1
    assert all(re.fullmatch(r"# Weekends\s+The rate .* days\.", each) for each in passages)


@seeded
@given(st.lists(st.sampled_from(SCRAPS), min_size=20, max_size=80).map("".join))
def test_passages_are_small_and_lose_nothing(text):
    found = list(split(text))
    ends = [start for start, _ in found[1:]] + [len(text)]
    assert not text[: found[0][0] if found else None].strip()
    for (start, passage), end in zip(found, ends, strict=False):
        assert passage.endswith(text[start:end].strip())
        assert len(passage) <= SHORT_NOTE


def test_a_rare_term_is_scored_however_many_passages_hold_a_common_one():
    index = indexed(*(f"zebra {n}" for n in range(2500)), "okapi")
    assert ranked([index], "zebra okapi")[0] == "okapi"
