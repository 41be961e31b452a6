"""Ranking the passages of several indexes as if they were one."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bridge.knowledge.index import Index
from bridge.knowledge.terms import terms_of

Place = tuple[int, int]
"""Which index, and which of its passages."""

MOST_TERMS = 400
"""Of a longer question, the beginning and the end count, where people put what they want."""
_MOST_MATCHES, _LEAST_MATCHES = 2000, 200
"""For all indexes, and for each. Scoring a match takes time, so the commonest terms go without."""
_EARLIER_WEIGHT = 0.3
_FUSION_CONSTANT = 10
_MOST_DIMENSIONS = 2048


def by_words(indexes: Sequence[Index], question: str, earlier: str, most: int) -> list[Place]:
    """The best first. How rare a term is depends on these indexes alone."""
    asked = dict.fromkeys(_terms(earlier), _EARLIER_WEIGHT) | dict.fromkeys(_terms(question), 1.0)
    counts = [dict(zip(asked, index.counts(asked), strict=True)) for index in indexes]
    totals = {term: sum(each[term] for each in counts) for term in asked}
    length = sum(index.length for index in indexes)
    weights = {
        term: asked[term] * math.log(1 + (length - total + 0.5) / (total + 0.5))
        for term, total in totals.items()
    }
    weights = dict(sorted(weights.items(), key=lambda each: -each[1]))
    scored = []
    for at, index in enumerate(indexes):
        matches = max(_MOST_MATCHES * index.length // (length or 1), _LEAST_MATCHES)
        scored += [
            (-score, (at, id)) for score, id in index.best(weights, counts[at], matches, most)
        ]
    return [place for _, place in sorted(scored)[:most]]


def signs_of(vector: Sequence[float]) -> int:
    """One bit for each dimension. Vectors that point the same way agree in most of them."""
    return int("".join("01"[each > 0] for each in vector[:_MOST_DIMENSIONS]), 2)


def by_meaning(signs: Sequence[Mapping[int, int]], question: int, most: int) -> list[Place]:
    """The best first. `signs` has those of each index's passages."""
    distances = (
        ((question ^ theirs).bit_count(), (at, passage))
        for at, each in enumerate(signs)
        for passage, theirs in each.items()
    )
    return [place for _, place in heapq.nsmallest(most, distances)]


def fuse(rankings: Iterable[Sequence[Place]]) -> list[Place]:
    """By reciprocal rank, which needs no common scale of scores."""
    scores: defaultdict[Place, float] = defaultdict(float)
    for ranking in rankings:
        for rank, place in enumerate(ranking):
            scores[place] += 1 / (_FUSION_CONSTANT + rank)
    return sorted(scores, key=lambda place: -scores[place])


def _terms(text: str) -> list[str]:
    terms = terms_of(text)
    if len(set(terms)) <= MOST_TERMS:
        return terms
    first, last = list(dict.fromkeys(terms)), list(dict.fromkeys(reversed(terms)))
    return first[: MOST_TERMS // 2] + last[: MOST_TERMS // 2]
