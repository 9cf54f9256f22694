"""The noise, the other sds and the correlations, under each library's names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations

from ....problem import InputError, Regression
from ....problem.groups import GroupTerm
from ..variables import inventory
from .matched import Conversion, Part, Reading
from .picking import Picked, Variables, first, without
from .spellings import factors, levels

POWERS = {"sd": 1.0, "var": 0.5, "precision": -0.5}
"""The power that makes an sd of each form in which a user may have it."""

_CUSTOMARY = ("sigma_{0}", "sd_{0}", "tau_{0}", "{0}_sigma", "{0}_sd")


def keys_for(sd: str) -> dict[str, float]:
    """What a mapping may call that `sd`, each with its power: sd(1|g), var(1|g), precision(1|g)."""
    inside = sd.removeprefix("sd(").removesuffix(")")
    return {sd: 1.0} | {f"{form}({inside})": power for form, power in POWERS.items()}


def given(scale: str, start: int, picked: Picked, power: float = 1.0) -> Part:
    if picked.size != 1:
        raise InputError(
            f"{scale} is one number, but {picked.name} holds {picked.size}; name one element, as "
            f"{picked.variable}[LABEL]"
        )
    return Part(scale, start, picked.elements, (Reading(power=power),))


def found(
    offered: Variables, taken: Collection[str], scale: str, start: int, problem: Regression
) -> Part:
    """`scale` among the variables that are not `taken`, when the user has not said where it is."""
    variables, scales, groups = without(offered, taken), problem.unknown_scales, problem.groups
    for name, reading in {scale: Reading(), **dict(_libraries(groups)).get(scale, {})}.items():
        if (picked := first(variables, [name])) and picked.size == 1:
            return Part(scale, start, picked.elements, (reading,))
    customary = _customary(scale, scales, groups)
    guesses = [name for name in customary if name in variables and variables[name].size == 1]
    if len(guesses) == 1:
        reading = Reading(f"{guesses[0]} was taken for {scale}.")
        elements = Picked.whole(guesses[0], variables[guesses[0]]).elements
        return Part(scale, start, elements, (reading,), guessed=True)
    raise InputError(_missing(offered, scale, is_sd=scale in problem.scales))


def r_name(column: str) -> str:
    return "(Intercept)" if column == "1" else column


def _libraries(groups: Sequence[GroupTerm]) -> Iterator[tuple[str, Mapping[str, Reading]]]:
    """Each scale's names in Bambi, brms and rstanarm, which saves the covariance matrix."""
    for term in groups:
        g, sds = term.factor, dict(zip(term.columns, term.sd_names, strict=True))
        for place, (column, sd) in enumerate(sds.items(), 1):
            level, name = levels(column), r_name(column)
            bambi = f"{factors(column)}|{g}_sigma" + (f"[{level}]" if level else "")
            names = [bambi, f"sd_{g}__{name}"] + [f"sd_1[{place}]"] * (len(groups) == 1)
            rstanarm = {f"Sigma[{g}:{name},{name}]": Reading(power=POWERS["var"])}
            yield sd, dict.fromkeys(names, Reading()) | rstanarm
        for cor, (one, two) in zip(term.correlation_names, combinations(sds, 2), strict=False):

            def per_sd(values: Conversion, pair: tuple[str, str] = (sds[one], sds[two])) -> object:
                return 1 / (values.ours(pair[0]) * values.ours(pair[1]))

            a, b = r_name(one), r_name(two)
            names = [f"cor_{g}__{a}__{b}", f"cor_{g}__{b}__{a}"]
            names += ["cor_1[1]"] * (len(groups) == 1 and len(sds) == 2)
            rstanarm = {f"Sigma[{g}:{b},{a}]": Reading(stretch=per_sd)}
            yield cor, dict.fromkeys(names, Reading()) | rstanarm


def _customary(scale: str, scales: Sequence[str], groups: Sequence[GroupTerm]) -> list[str]:
    """What hand-written models call an sd, where there is no other that they could mean."""
    names = ["tau"] if [name for name in scales if name != "sigma"] == [scale] else []
    for term in groups:
        if [sd for t in groups if t.factor == term.factor for sd in t.sd_names] == [scale]:
            names += [pattern.format(term.factor) for pattern in _CUSTOMARY]
    return names


def _missing(variables: Variables, scale: str, *, is_sd: bool) -> str:
    if scale == "sigma":
        return (
            f"the noise is not known, but no single number is named sigma; {inventory(variables)}. "
            "Name it with --sigma, --variance or --precision (in Python, sigma=, variance= or "
            "precision=), or give the noise as Known(...)"
        )
    mend = f"Pair it with yours, as --coefficients '{scale}=NAME' (in Python, a mapping)"
    if is_sd:
        mend += f", or use {' or '.join(list(keys_for(scale))[1:])} as the key"
    else:
        mend += "; if your effects are independent, as Bambi's (x|g) are, write (x||g)"
    return f"no variable is named after {scale}; {inventory(variables)}. {mend}"
