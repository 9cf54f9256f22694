"""Picking elements out of a user's variables by name, without loading any."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from ....problem import InputError
from ....problem.checks import Indices
from ....problem.groups import variable_name
from ..variables import Shaped, Variable, inventory
from .spellings import bare, paired, tight

type Variables = Mapping[str, Variable]

_INDEXED = re.compile(r"(.+?)\[(.*)\]")


class Element(NamedTuple):
    variable: str
    place: int


@dataclass(frozen=True, eq=False)
class Picked(Shaped):
    """The elements `places` of a `variable`, which the user would write as `name`."""

    name: str
    variable: str
    places: Indices

    @classmethod
    def whole(cls, name: str, variable: Variable) -> "Picked":
        return cls(variable.axes, name, name, np.arange(variable.size).reshape(variable.shape))

    @property
    def elements(self) -> list[Element]:
        return [Element(self.variable, place) for place in self.places.ravel().tolist()]

    def at(self, axis: int, place: int) -> "Picked":
        """The slice at `place` along `axis`."""
        axes = self.axes[:axis] + self.axes[axis + 1 :]
        return Picked(axes, self.name, self.variable, np.asarray(self.places.take(place, axis)))

    def squeezed(self) -> "Picked":
        axes = tuple(axis for axis in self.axes if len(axis) > 1)
        return Picked(axes, self.name, self.variable, self.places.squeeze())


def find(variables: Variables, name: str) -> Picked | None:
    """A whole variable b, an element b[1,2] or b[west], or a slice b[:,1]; None if it is absent."""
    if name in variables:
        return Picked.whole(name, variables[name])
    found = _INDEXED.fullmatch(name)
    if not found or found[1] not in variables:
        return None
    whole, wanted = variables[found[1]], found[2].split(",")
    if not whole.axes:
        return None
    if len(wanted) != len(whole.axes):  # a label may hold a comma itself
        whole, wanted = Shaped((whole.labels,)), [found[2]]
    picked = Picked(whole.axes, name, found[1], np.arange(whole.size).reshape(whole.shape))
    for axis, label in reversed(list(enumerate(wanted))):
        if label.strip() not in (":", ""):
            labels = [str(each) for each in picked.axes[axis]]
            if not (pair := paired([label], labels, (tight, _bare_label))):
                return None
            picked = picked.at(axis, pair[0])
    return picked


def _bare_label(label: str) -> str:
    """As `bare`, but b[1,12] must not find b[11,2]."""
    return bare(label.replace(",", ";"))


def pick(variables: Variables, name: str) -> Picked:
    """`find`, for a name that the user gave."""
    if picked := find(variables, name):
        return picked
    raise InputError(f"no variable or element is named {name}; {inventory(variables)}")


def first(variables: Variables, names: Iterable[str]) -> Picked | None:
    """The first of `names` that is there, under any library's spelling of the terms in it."""
    offered = list(variables)
    for name in chain.from_iterable((each, variable_name(each)) for each in names):
        if picked := find(variables, name):
            return picked
        stem, bracket, rest = name.rpartition("[") if name.endswith("]") else (name, "", "")
        pair = paired([stem], offered, (bare,))
        if pair and (picked := find(variables, offered[pair[0]] + bracket + rest)):
            return picked
    return None


def without(variables: Variables, taken: Collection[str]) -> Variables:
    return {name: variable for name, variable in variables.items() if name not in taken}
