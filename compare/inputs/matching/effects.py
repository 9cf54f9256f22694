"""The groups' effects, under each library's names or a user's own. None of them is required."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....problem import InputError
from ....problem.checks import listing
from ..variables import counts
from .matched import Reading
from .picking import Element, Picked, Variables, find, first
from .readings import Key, offsets
from .scales import r_name
from .spellings import bare, factors, levels, lined_up, paired

_STEMS = ("theta", "alpha", "a", "u", "eta", "z")
_CUSTOMARY = (
    *(f"{stem}_{{0}}" for stem in _STEMS),
    "{0}_effect",
    "{0}_effects",
    *(stem + end for stem in _STEMS for end in ("", "_t", "_tilde", "_trans", "_raw", "_offset")),
)


class Held(NamedTuple):
    """A key's effects, level by level, in the variable `name`.

    `reading` is None if they are hand-written, so that only their values can tell their form.
    """

    name: str
    elements: list[Element]
    unlabelled: bool
    reading: Reading | None = None


def in_a_library(variables: Variables, key: Key) -> Held | None:
    """The effects under our own names, or those of Bambi, brms or rstanarm."""
    g, column = key.term.factor, key.term.columns[key.column]
    names = [*_bambi(key), f"r_{g}[:,{r_name(column)}]"]
    picked, reading = first(variables, names) or _rstanarm(variables, key), Reading()
    if not picked:
        picked, reading = first(variables, _bambi(key, "_offset")), offsets(key)._replace(words="")
    if not picked or (picked.size < len(key.term.levels) and _some_levels(picked, key)):
        return None
    return given(picked, key)._replace(reading=reading)


def _bambi(key: Key, ending: str = "") -> list[str]:
    """A category's effects are one matrix, whose axes Bambi's draws and its model order apart."""
    column = key.term.columns[key.column]
    slices = [f"{level},:", f":,{level}"] if (level := levels(column)) else []
    matrix = f"{factors(column)}|{key.term.factor}{ending}"
    return [key.name + ending, *(f"{matrix}[{at}]" for at in slices)]


def _some_levels(picked: Picked, key: Key) -> bool:
    return lined_up(picked.labels, key.term.levels) is not None


def _rstanarm(variables: Variables, key: Key) -> Picked | None:
    """It has all the effects in one vector, with names such as b[(Intercept) g:a]."""
    if not (b := find(variables, "b")) or len(b.axes) != 1:
        return None
    column, places, found = bare(r_name(key.term.columns[key.column])), [], []
    for place, label in enumerate(b.labels):
        before, separator, level = label.partition(f" {key.term.factor}:")
        # The effects of g:h are labelled g:h:a:p, and those are no levels of g.
        if (
            separator
            and bare(before) == column
            and level.count(":") == key.term.levels[0].count(":")
        ):
            places.append(place)
            found.append(level)
    return Picked((tuple(found),), "b", "b", np.array(places)) if places else None


def customary(variables: Variables, key: Key) -> Held | None:
    """The effects of a problem's only key, if a variable with a customary name fits its levels."""
    for pattern in _CUSTOMARY:
        picked = find(variables, pattern.format(key.term.factor))
        if picked and picked.shape == (len(key.term.levels),) and (held := _held(picked, key)):
            return held
    return None


def given(picked: Picked, key: Key) -> Held:
    if held := _held(picked, key):
        return held
    has = f"is labelled {listing(picked.labels, 6)}" if picked.labelled else f"holds {picked.size}"
    raise InputError(
        f"{picked.name} {has}, but {key.name} has an effect for each of {len(key.term.levels)} "
        f"levels: {listing(key.term.levels, 6)}. Use the same data and labels for both, or leave "
        "the effects out"
    )


def _held(picked: Picked, key: Key) -> Held | None:
    picked, ours = picked.squeezed(), key.term.levels
    elements = picked.elements
    # Numbers that only count are labels if they are the levels, and no more than those.
    is_label = picked.labelled or (
        picked.size == len(ours) and picked.axes[:1] != (range(len(ours)),)
    )
    if is_label and (order := lined_up(ours, picked.labels)):
        return Held(picked.name, [elements[place] for place in order], False)
    if picked.labelled or picked.size != len(ours):
        return None
    return Held(picked.name, elements, True)


def columns_of(picked: Picked, keys: Sequence[Key]) -> list[Picked]:
    """A matrix with an axis for the levels and one for the columns of `keys`, column by column."""
    shape = len(keys[0].term.levels), len(keys)
    if picked.shape not in (shape, shape[::-1]) or shape[0] == shape[1]:
        raise InputError(
            f"cannot tell how {picked.name}, of shape {picked.shape}, holds "
            f"{listing(key.name for key in keys)}; name each one's slice, as {picked.name}[:,0]"
        )
    axis = picked.shape.index(len(keys))
    places, labels = range(len(keys)), picked.axes[axis]
    if not counts(labels):
        ours = [r_name(key.term.columns[key.column]) for key in keys]
        ours = [ours[0], "slope"] if len(keys) == 2 and "slope" in labels else ours
        if len(pairs := paired(ours, [str(label) for label in labels], (bare,))) < len(keys):
            raise InputError(
                f"{picked.name} is labelled {listing(labels)}, which cannot be matched to "
                f"{listing(key.name for key in keys)}; name each one's slice, as "
                f"{picked.name}[{'LABEL,:' if axis == 0 else ':,LABEL'}]"
            )
        places = [pairs[place] for place in places]
    return [picked.at(axis, place) for place in places]
