"""All that is assumed of a regression: as it was stated, and laid out over the terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .checks import ByName, InputError, listing
from .groups import LKJ, GroupTerm
from .priors import Centring, Flat, Prior, TermPrior, lay_out, on_a_scale
from .scales import Scale

type GroupSd = Scale | Flat | Mapping[str, Scale | Flat]
type Correlation = LKJ | Mapping[str, LKJ]


@dataclass(frozen=True, eq=False)
class Assumptions:
    """`scales` holds what is assumed of every sd by name, in the order of the summary: the
    prior's own, the groups', and then "sigma". `correlations` has an entry for each group term.
    """

    prior: Prior
    group_sd: GroupSd | None
    correlation: Correlation | None
    term_prior: TermPrior
    scales: Mapping[str, Scale]
    correlations: tuple[LKJ, ...]

    @classmethod
    def over(
        cls,
        names: tuple[str, ...],
        groups: tuple[GroupTerm, ...],
        centring: Callable[[], Centring],
        *,
        prior: Prior,
        noise: Scale | Flat,
        group_sd: GroupSd | None = None,
        correlation: Correlation | None = None,
    ) -> "Assumptions":
        """The user's arguments laid out over the terms `names` and the `groups`."""
        if not groups and (group_sd is not None or correlation is not None):
            raise InputError(
                f"{'correlation' if group_sd is None else 'group_sd'} is for a formula with "
                "groups; leave it out, or add a bracket, as in y ~ x + (x | g)"
            )
        term_prior = lay_out(prior, names, centring)
        scales: dict[str, Scale] = {sd.name: sd.prior for sd in term_prior.learned}
        keys = [key for term in groups for key in term.keys]
        for key, value in zip(keys, _each(group_sd, "group_sd", keys, Flat()), strict=True):
            scales[f"sd({key})"] = on_a_scale(value, "group_sd")
        scales["sigma"] = on_a_scale(noise, "noise")
        stated = prior, _copied(group_sd), _copied(correlation)
        return cls(*stated, term_prior, ByName(scales), _correlations(correlation, groups))


def _correlations(given: Correlation | None, groups: tuple[GroupTerm, ...]) -> tuple[LKJ, ...]:
    """The prior for each of the `groups`. It is the default where a factor has no correlation."""
    factors = [term.factor for term in groups]
    priors = dict(zip(factors, _each(given, "correlation", factors, LKJ()), strict=True))
    if wrong := [each for each in priors.values() if not isinstance(each, LKJ)]:
        raise InputError(f"correlation must be LKJ(eta), not {wrong[0]!r}")
    correlated = {term.factor for term in groups if term.correlation_names}
    others = [factor for factor in priors if factor not in correlated]
    if isinstance(given, Mapping):
        unused = [factor for factor in others if priors[factor] != LKJ()]
    else:
        unused = [] if given is None or correlated else others
    if unused:
        raise InputError(
            f"correlation has nothing to apply to, as {unused[0]} has no correlated effects; "
            f"leave it out, or write a bracket such as (x | {unused[0]})"
        )
    return tuple(priors[factor] if factor in correlated else LKJ() for factor in factors)


def _copied(value: Any) -> Any:
    return ByName(value) if isinstance(value, Mapping) else value


def _each(given: Any, name: str, keys: list[str], default: Any) -> list[Any]:
    """One value for all the `keys`, or a mapping by key, in which spaces do not count."""
    if not isinstance(given, Mapping):
        return [default if given is None else given] * len(keys)
    by_key = {str(key).replace(" ", ""): value for key, value in given.items()}
    if unknown := set(by_key) - {key.replace(" ", "") for key in keys}:
        raise InputError(f"{name} names {listing(sorted(unknown))}, but there is {listing(keys)}")
    return [by_key.get(key.replace(" ", ""), default) for key in keys]
