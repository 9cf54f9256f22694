"""One term or level as formulaic, Bambi, brms and R each write it."""

import re
from collections.abc import Callable, Iterable, Sequence

_BRMS_OPERATORS = {"**": "E", "^": "E", "+": "P", "-": "M", "*": "MU", "/": "D"}
_LEVEL = re.compile(r"\[(?:T\.)?(.*?)\]")


def tight(name: str) -> str:
    return "".join(name.split())


def bare(name: str) -> str:
    """A term without what libraries write differently: C(g)[T.b] is brms's gb."""
    name = re.sub(r"(?<=\[)T\.|\bnp\.|\b(?:C|(?:as\.)?factor)\((\w+)\)", r"\1", name)
    name = re.sub(r"\*\*|[-^+*/]", lambda found: _BRMS_OPERATORS[found[0]], name)
    name = re.sub(r"[\s\[\]()`,]", "", name).casefold()
    return "intercept" if name == "const" else name


def factors(term: str) -> str:
    """g:k for the term g[T.b]:k[T.q]."""
    return _LEVEL.sub("", term)


def levels(term: str) -> str:
    """The label "b, q" for the term g[T.b]:k[T.q]."""
    return ", ".join(_LEVEL.findall(term))


def _levels_last(term: str) -> str:
    """Bambi writes g[T.b]:k[T.q] as g:k[b, q]."""
    return bare(f"{factors(term)}|{levels(term).replace(',', ';')}")


def _any_order(term: str) -> str:
    """x:g[T.b] is g[T.b]:x."""
    ordered = sorted(factors(term).split(":")), sorted(tight(levels(term)).split(","))
    return bare("|".join(":".join(part) for part in ordered))


def _loose_level(label: str) -> str:
    """brms writes the level "St Louis:p" as St.Louis_p, and a column of floats gives 1 as 1.0."""
    label = re.sub(r"[T ]00:00:00(\.0+)?$", "", label)  # a date, with or without its midnight
    label = re.sub(r"(?<=\d)\.0\b", "", label.strip().removeprefix("T."))
    return re.sub(r"[\s:_.,]+", "_", label).casefold()


TERM_SPELLINGS = (str, bare, _levels_last, _any_order)
LEVEL_SPELLINGS = (str, _loose_level)


def paired(
    ours: Sequence[str], theirs: Sequence[str], spellings: Iterable[Callable[[str], str]]
) -> dict[int, int]:
    """For each position in `ours` that has one, the position in `theirs` with the same name.

    The spellings are tried from the strictest. Names that one of them confuses stay unpaired.
    """
    pairs: dict[int, int] = {}
    for spelt in spellings:
        if len(pairs) == min(len(ours), len(theirs)):
            break
        left = _distinct(ours, spelt, set(pairs))
        right = _distinct(theirs, spelt, set(pairs.values()))
        pairs |= {place: right[name] for name, place in left.items() if name in right}
    return pairs


def _distinct(names: Sequence[str], spelt: Callable[[str], str], taken: set[int]) -> dict[str, int]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        if place not in taken:
            places.setdefault(spelt(name), []).append(place)
    return {name: found[0] for name, found in places.items() if len(found) == 1}


def lined_up(ours: Sequence[str], theirs: Sequence[str]) -> list[int] | None:
    """Where each of the levels `ours` stands among `theirs`; None unless all are there."""
    pairs = paired(ours, theirs, LEVEL_SPELLINGS)
    return [pairs[place] for place in range(len(ours))] if len(pairs) == len(ours) else None
