"""The coefficients of the terms outside brackets. A label always beats a position."""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from ....problem import InputError
from ....problem.checks import distinct_names, listing
from ..variables import inventory
from .picking import Element, Picked, Variables, without
from .spellings import LEVEL_SPELLINGS, TERM_SPELLINGS, bare, factors, levels, lined_up, paired

_INTERCEPTS = ("mu", "alpha", "a", "b0", "beta0")  # what a model with no other term calls it


class Placed(NamedTuple):
    """The user's element for each term, and the terms that only position pairs with theirs."""

    elements: dict[str, Element]
    unlabelled: Sequence[str] = ()
    remarks: tuple[str, ...] = ()


def found(
    offered: Variables, taken: Collection[str], terms: Sequence[str], whole: Sequence[str]
) -> Placed:
    """The `terms`, out of the `whole` problem's, when the user has not said where they are.

    The variables that are `taken` hold something else.
    """
    if not terms:
        return Placed({})
    variables = without(offered, taken)
    w = Picked.whole("w", variables["w"]) if "w" in variables else None
    if w and w.size == len(terms) and (_unnamed(whole) or _by_label(w, terms, whole)):
        return placed([w], terms, whole)
    # brms saves its centred Intercept beside b_Intercept, so its prefix is tried first.
    prefixed = {name: name[2:] for name in variables if name.startswith("b_")}
    named = _by_name(variables, prefixed, terms)
    if len(named) < len(terms):
        named = _by_name(variables, {name: name.removeprefix("b_") for name in variables}, terms)
    if len(named) == len(terms):
        return Placed(named)
    if w and w.size == len(terms):
        return placed([w], terms, whole)
    rest = [term for term in terms if term not in named]
    if guess := _guessed(without(variables, {e.variable for e in named.values()}), rest, whole):
        remark = f"{guess.name} was taken for {listing(rest, 4)}."
        return Placed(named | placed([guess], rest, whole).elements, (), (remark,))
    if w:
        return placed([w], terms, whole)  # which says how its size is wrong
    raise InputError(
        f"no variable is named after {listing(rest)}; {inventory(offered)}. Say which are yours "
        f"with --coefficients (in Python, coefficients=): list them in the order {listing(terms)}, "
        f"or pair them, as '{rest[0]}=NAME'"
    )


def _guessed(variables: Variables, terms: Sequence[str], whole: Sequence[str]) -> Picked | None:
    """The one variable that can be meant for `terms`, if there is just one."""
    fitting = [Picked.whole(name, v) for name, v in variables.items() if v.size == len(terms)]
    if list(whole) == ["Intercept"]:
        fitting = [picked for picked in fitting if picked.name in _INTERCEPTS]
        return fitting[0] if len(fitting) == 1 else None
    if len(terms) == 1:
        fitting = [picked for picked in fitting if picked.axes]
    # With a second variable of that size, the labelled one may be a standardised copy of it.
    return fitting[0] if len(fitting) == 1 and _by_label(fitting[0], terms, whole) else None


def placed(given: Sequence[Picked], terms: Sequence[str], whole: Sequence[str]) -> Placed:
    """The `given` variables laid over `terms`: by name, else by label, and only then in order."""
    elements = [element for picked in given for element in picked.elements]
    if len(elements) != len(terms):
        raise InputError(
            f"there are {len(elements)} coefficients in {listing(p.name for p in given)}, but the "
            f"problem has {len(terms)}: {listing(terms)}. Check the intercept, or name them all "
            "with --coefficients (in Python, coefficients=)"
        )
    # The labels w0, w1, ... are those of a twin of arrays, and only count its columns.
    labels = [label for picked in given for label in picked.labels]
    counted = _unnamed(labels) and not set(labels) & set(whole)
    if _unnamed(whole) or counted:
        return Placed(dict(zip(terms, elements, strict=True)), terms)
    names = [p.element_name(p.name.removeprefix("b_"), k) for p in given for k in range(p.size)]
    if len(pairs := paired(terms, names, TERM_SPELLINGS)) == len(terms):
        return Placed({terms[ours]: elements[theirs] for ours, theirs in pairs.items()})
    result: dict[str, Element] = {}
    starts = dict(zip(given, accumulate((p.size for p in given), initial=0), strict=False))
    # Two categories may have the same levels. Then a variable's name decides, or else its place.
    for picked in sorted((p for p in given if p.labelled), key=lambda p: not _own(p, terms)):
        free = [term for term in terms if term not in result]
        here = [term for term in terms[starts[picked] :][: picked.size] if term not in result]
        in_place = None if _own(picked, terms) else _by_label(picked, here, whole)
        result |= in_place or _by_label(picked, free, whole) or _refuse(picked, free)
    free, unlabelled = [term for term in terms if term not in result], []
    for picked in (p for p in given if not p.labelled):
        here, free = free[: picked.size], free[picked.size :]
        # Coordinates 1, 2, 3 are labels if they are the very levels that they stand on.
        numbered = all(isinstance(axis, tuple) for axis in picked.axes)
        by_level = _by_level(picked, here) if picked.axes and numbered else None
        result |= by_level or dict(zip(here, picked.elements, strict=True))
        unlabelled += [] if by_level else here
    return Placed(result, unlabelled)


def _unnamed(names: Sequence[str]) -> bool:
    """Whether these are the names that columns get for lack of any, which no label could match."""
    return tuple(names) == distinct_names(None, len(names))


def _by_name(
    variables: Variables, spelt: Mapping[str, str], terms: Sequence[str]
) -> dict[str, Element]:
    """The elements that are named after terms, when the variables are called as in `spelt`."""
    names, elements = [], []
    for name, alias in spelt.items():
        variable = variables[name]
        if variable.size <= len(terms):
            names += [variable.element_name(alias, place) for place in range(variable.size)]
            elements += Picked.whole(name, variable).elements
    pairs = paired(terms, names, TERM_SPELLINGS)
    return {terms[ours]: elements[theirs] for ours, theirs in pairs.items()}


def _own(picked: Picked, terms: Sequence[str]) -> bool:
    """Whether the variable is named after its terms, as Bambi's are."""
    return bare(picked.name) in {bare(factors(term)) for term in terms}


def _by_label(
    picked: Picked, terms: Sequence[str], whole: Sequence[str]
) -> dict[str, Element] | None:
    """The term of each element, if every label names a term or a level of one."""
    if not picked.labelled:
        return None
    elements, labels = picked.elements, list(picked.labels)
    slopes = [term for term in whole if term != "Intercept"]
    if len(slopes) == 1 and "slope" in labels:
        labels[labels.index("slope")] = slopes[0]
    in_full = [picked.element_name(picked.name, place) for place in range(picked.size)]
    for names in (in_full, labels):
        if len(pairs := paired(names, terms, TERM_SPELLINGS)) == picked.size:
            return {terms[ours]: elements[theirs] for theirs, ours in pairs.items()}
    blocks: dict[str, list[str]] = {}
    for term in terms:
        blocks.setdefault(factors(term), []).append(term)
    if by_level := next(filter(None, (_by_level(picked, b) for b in blocks.values())), None):
        return by_level
    # A mixture, such as Intercept, b, c: a level must then belong to just one term.
    mixed = [term if place in pairs.values() else levels(term) for place, term in enumerate(terms)]
    for theirs, ours in pairs.items():
        labels[theirs] = terms[ours]
    pairs = paired(labels, mixed, LEVEL_SPELLINGS)
    complete = len(pairs) == picked.size
    return {terms[ours]: elements[theirs] for theirs, ours in pairs.items()} if complete else None


def _by_level(picked: Picked, block: Sequence[str]) -> dict[str, Element] | None:
    """The elements for a `block` of terms such as g[a], g[b], if they are labelled a and b."""
    if picked.size != len(block):
        return None
    elements, labels = picked.elements, picked.labels
    for theirs in (labels, [", ".join(label.split(", ")[::-1]) for label in labels]):
        if order := lined_up([levels(term) for term in block], theirs):
            return {term: elements[place] for term, place in zip(block, order, strict=True)}
    return None


def _refuse(picked: Picked, terms: Sequence[str]) -> dict[str, Element]:
    raise InputError(
        f"{picked.name} is labelled {listing(picked.labels)}, which cannot be matched to the terms "
        f"{listing(terms)}. If the levels differ, write the formula with your model's coding: "
        "0 + g has a term for every level. If only the names differ, pair each term with its "
        f"element, as --coefficients '{terms[0]}={picked.variable}[LABEL],...'"
    )
