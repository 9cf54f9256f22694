"""What the user has said of a regression's names, whether as a list or as a mapping."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ....problem import InputError
from ....problem.checks import listing
from ..names import Names
from .effects import columns_of
from .picking import Picked, Variables, pick
from .readings import TERMS, Key
from .scales import keys_for
from .spellings import bare, factors, paired, tight


@dataclass
class Stated:
    """`terms` pairs some terms with the variables that hold them. A scale has its power too."""

    terms: list[tuple[Sequence[str], list[Picked]]] = field(default_factory=list)
    effects: dict[str, Picked] = field(default_factory=dict)
    scales: dict[str, tuple[Picked, float]] = field(default_factory=dict)


def stated(
    variables: Variables,
    names: Names,
    terms: Sequence[str],
    keys: Sequence[Key],
    scales: Sequence[str],
) -> Stated:
    """`names` for a problem with these `terms`, effects' `keys` and unknown `scales`."""
    if listed := [pick(variables, name) for name in names.listed]:
        result = _from_list(listed, terms, keys, [scale for scale in scales if scale != "sigma"])
    else:
        result = _from_mapping(variables, names.mapped, terms, keys, scales)
    for key, name in names.noise.items() if "sigma" in scales else ():
        if "sigma" in result.scales:
            raise InputError("the noise is named twice; leave it out of the coefficients")
        result.scales["sigma"] = pick(variables, name), keys_for("sigma")[key]
    return result


def _from_list(
    listed: list[Picked], terms: Sequence[str], keys: Sequence[Key], scales: Sequence[str]
) -> Stated:
    """The terms come first. Then effects and scales, each in their order, are told by size."""
    count = 0
    while count < len(listed) and sum(picked.size for picked in listed[:count]) < len(terms):
        count += 1
    count = count if keys or scales else len(listed)
    result, waiting, singles = Stated([(terms, listed[:count])]), list(keys), []
    for picked in listed[count:]:
        fitting = [key for key in waiting if len(key.term.levels) in picked.shape]
        if not fitting or (picked.size <= len(scales) - len(singles) and _last(picked, listed)):
            singles += _singles(picked)
            continue
        taken, columns = fitting[:1], [picked]
        if picked.size > len(fitting[0].term.levels):
            taken = [key for key in fitting if key.term.factor == fitting[0].term.factor]
            columns = columns_of(picked, taken)
        result.effects |= {key.name: column for key, column in zip(taken, columns, strict=True)}
        waiting = [key for key in waiting if key not in taken]
    if singles and len(singles) != len(scales):
        effects = f"then any of the effects {listing(key.name for key in keys)}, " if keys else ""
        raise InputError(
            f"cannot lay {listing(p.name for p in listed)} over the problem's unknowns: first "
            f"{listing(terms)}, {effects}then all or none of {listing(scales) or 'nothing'}. Pair "
            "each of those with yours instead, as --coefficients 'OURS=YOURS,...'"
        )
    result.scales |= {scale: (picked, 1.0) for scale, picked in zip(scales, singles, strict=False)}
    return result


def _last(picked: Picked, listed: Sequence[Picked]) -> bool:
    """Whether only single numbers follow, so that a short vector is scales and not effects."""
    return all(later.size == 1 for later in listed[listed.index(picked) + 1 :])


def _singles(picked: Picked) -> list[Picked]:
    if picked.size > 1 and picked.labelled:
        raise InputError(
            f"{picked.name} is labelled {listing(picked.labels, 6)}, and those are not the levels "
            "of a group. Pair each of our names with yours, as --coefficients 'OURS=YOURS,...'"
        )
    return [
        Picked((), picked.name, picked.variable, place) for place in picked.places.reshape(-1, 1)
    ]


def _from_mapping(
    variables: Variables,
    mapped: Mapping[str, str],
    terms: Sequence[str],
    keys: Sequence[Key],
    scales: Sequence[str],
) -> Stated:
    """A key is a term, a category for all its terms, "w" for all other terms, 1|g or a scale."""
    blocks = {term: [term] for term in terms}
    for term in terms:
        if factors(term) not in terms:
            blocks.setdefault(factors(term), []).append(term)
    correlations = [name for key in keys for name in key.term.correlation_names]
    sds = [scale for scale in scales if scale not in correlations]
    forms = {key: (sd, power) for sd in sds for key, power in keys_for(sd).items()}
    forms |= {name: (name, 1.0) for name in correlations}
    ours = list(dict.fromkeys([*blocks, *(key.name for key in keys), *forms, TERMS]))
    pairs = paired(list(mapped), ours, (str, tight, bare))
    result, rest = Stated(), None
    for place, (key, name) in enumerate(mapped.items()):
        if place not in pairs:
            raise InputError(
                f"coefficients names {key}, which the problem lacks. Put our name first and yours "
                f"second; ours are {listing([*terms, *(key.name for key in keys), *scales], 20)}"
            )
        key, picked = ours[pairs[place]], pick(variables, name)
        if key in blocks:
            result.terms.append((blocks[key], [picked]))
        elif key in forms:
            if forms[key][0] in result.scales:
                raise InputError(f"{forms[key][0]} is named twice; keep one")
            result.scales[forms[key][0]] = picked, forms[key][1]
        elif key == TERMS:
            rest = picked
        else:
            result.effects[key] = picked
    taken = [term for block, _ in result.terms for term in block]
    if len(set(taken)) < len(taken):
        raise InputError("a term is named twice, alone and with its category; keep one")
    if rest:
        result.terms.append(([term for term in terms if term not in taken], [rest]))
    return result
