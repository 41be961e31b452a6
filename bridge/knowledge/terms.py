"""The terms that a text is indexed under, or searched by."""

import unicodedata
from functools import cache
from itertools import pairwise

import regex
from opencc import OpenCC

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_RUN = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+)", regex.V1)
_FILLERS = frozenset(
    """
    a about am an and any anything are as at be been but by can could d did do does doing don for
    from get got had has have he hello her here hers hey hi him his how i if in into is it its just
    ll m me mine my of on or our ours please re s shall she should so some t than thanks that the
    their them then there these they this those to too us ve was we were what when where whether
    which who why will with would you your yours
    的 了 吗 呢 吧 啊 呀 嘛 我 你 您 们 是 请 问 我们 你们 你好 您好 请问 怎么 什么 可以
    """.split()  # noqa: SIM905
)
"""Questions are full of these and notes are not, so they would pass for rare and telling."""


def terms_of(text: str) -> list[str]:
    """Words. Where no spaces show the words, each character and each pair of neighbours.

    A term holds no punctuation, so none can be taken for the syntax of a query.
    """
    terms: list[str] = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word:
            terms.append(word)
        else:
            simplified = _simplifier().convert(unspaced)
            terms += [*simplified, *map("".join, pairwise(simplified))]
    return [term for term in terms if term not in _FILLERS]


@cache
def _simplifier() -> OpenCC:
    return OpenCC("t2s")
