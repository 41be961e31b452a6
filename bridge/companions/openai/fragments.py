"""Putting a streamed message together, whatever fields its provider has added."""

from collections.abc import Iterable, Sequence

from bridge.core.wire import Json, number_at, text_at

_DEEPEST = 16


def merged(fragments: Sequence[Json], depth: int = _DEEPEST) -> Json:
    values: dict[str, list[object]] = {}
    for fragment in fragments if depth else ():
        for key, value in fragment.items():
            if value is not None:
                values.setdefault(key, []).append(value)
    return {key: _merged_value(pieces, depth - 1) for key, pieces in values.items()}


def grouped(fragments: Iterable[Json]) -> list[list[Json]]:
    """By the item of a list that each belongs to.

    Some servers give every item the same index, or none, so a new id or type starts one too.
    """
    groups: list[list[Json]] = []
    latest: dict[int | None, list[Json]] = {}
    for fragment in fragments:
        index = number_at(fragment, "index")
        if index not in latest or _is_another(latest[index][0], fragment):
            latest[index] = []
            groups.append(latest[index])
        latest[index].append(fragment)
    return groups


def _is_another(first: Json, fragment: Json) -> bool:
    kinds = {text_at(each, "type") for each in (first, fragment)} - {""}
    return len(kinds) > 1 or text_at(fragment, "id") not in ("", text_at(first, "id"))


def _merged_value(pieces: Sequence[object], depth: int) -> object:
    if objects := [piece for piece in pieces if isinstance(piece, dict)]:
        return merged(objects, depth)
    if lists := [piece for piece in pieces if isinstance(piece, list)]:
        items = [item for each in lists for item in each]
        if len(lists) > 1 and all(number_at(item, "index") is not None for item in items):
            return [merged(group, depth) for group in grouped(items)]
        return items
    if texts := [piece for piece in pieces if isinstance(piece, str) and piece]:
        # A label, such as a type or a format, is repeated in each fragment. Other text grows.
        return texts[0] if len(set(texts)) == 1 else "".join(texts)
    return pieces[-1]
