"""The terms that a text is indexed under, or searched by."""

import unicodedata
from functools import cache
from itertools import pairwise

import regex
from opencc import OpenCC

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_RUN = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+)", regex.V1)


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
    return terms


@cache
def _simplifier() -> OpenCC:
    return OpenCC("t2s")
