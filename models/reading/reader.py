"""From a user's model to a `ModelProblem`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from ...problem import InputError
from ...problem.checks import Array, frozen, listing
from ...problem.factor import MAX_COEFFICIENTS
from ...problem.model import MOST_DIMENSIONS, AtPoints, ModelProblem, Observed, Variable
from .arrays import broadcast, end_to_end, total
from .confirming import confirm
from .coordinates import Coordinates
from .describing import Describer, layout
from .failures import EvaluationFailed, evaluating
from .internals import family_of
from .nodes import Node, Program
from .origin import Origin, origin_of
from .reducing import reduced_density
from .splitting import gaussian_variables
from .tracing import holds_nan, is_random, stabilised
from .wording import parameters_of


def read_model(given: object) -> ModelProblem:
    try:
        with evaluating():
            return _Reader(origin_of(given)).problem()
    except EvaluationFailed as error:
        raise InputError(
            f"the model's density cannot be evaluated ({error}); see what model.debug() says"
        ) from error


class _Reader:
    """`terms` are the nodes of the log density, and `shown` those of the variables in draws."""

    def __init__(self, origin: Origin) -> None:
        self.origin, self.model = origin, origin.model
        self.at = at = Coordinates(origin)
        self.describer = Describer(origin, at)
        self.stable = dict(zip(at.tensors, stabilised(list(at.tensors.values())), strict=True))
        self.terms = dict(zip(self.stable, at.trace(list(self.stable.values())), strict=True))
        shown = at.nodes([each.forward(rv) for rv, each in origin.shown.items()])
        self.shown = dict(zip(origin.shown, shown, strict=True))
        self.gaussian = gaussian_variables(at.inputs, list(self.terms.values()), self.shown)
        self.others = [rv for rv in self.shown if rv not in self.gaussian]
        self.w, self.theta = ([at.inputs[rv] for rv in rvs] for rvs in (self.gaussian, self.others))

    def problem(self) -> ModelProblem:
        at, model, gaussian, others = self.at, self.model, self.gaussian, self.others
        self._require_few()
        observed = tuple(map(self._observed, model.observed_RVs))
        confirm(at, self.stable)
        free = {
            rv: self.describer.free(rv, n.shape, rv in gaussian) for rv, n in self.shown.items()
        }
        density = self._density()
        log_joint = self._program(total(at.trace(density)))
        other_values = self._of_theta(end_to_end([self.shown[rv] for rv in others]))
        given, back = at.inverse(self.shown)
        values = [[given[rv] for rv in gaussian], [given[rv] for rv in others]]
        w_of = Program(values, [end_to_end([back[rv] for rv in gaussian])]).only
        data = zip(model.data_vars, at.trace(model.data_vars), strict=True)
        return ModelProblem(
            gaussian=tuple(free[rv] for rv in gaussian),
            others=tuple(free[rv] for rv in others),
            observed=observed,
            potentials=tuple(str(potential.name) for potential in model.potentials),
            log_joint=log_joint.only,
            gradient=self._program(end_to_end(self._gradient(density))).only,
            gaussian_values=self._program(end_to_end([self.shown[rv] for rv in gaussian])).only,
            w_of=lambda values, theta: w_of(values, other_values(theta)),
            gaussian_log_jacobian=self._of_theta(total(at.log_jacobians(gaussian))),
            other_values=other_values,
            theta_of=Program(values[1:], [end_to_end([back[rv] for rv in others])]).only,
            other_log_jacobian=self._of_theta(total(at.log_jacobians(others))),
            starts=frozen(at.starts(others, [rv for rv in others if free[rv].prior.proper])),
            work=log_joint.work,
            deterministics=self._deterministics(),
            constants=tuple((layout(model, v.name, n.shape), frozen(n.value)) for v, n in data),
            source=self.origin,
        )

    def _require_few(self) -> None:
        if (count := sum(node.size for node in self.theta)) > MOST_DIMENSIONS:
            raise InputError(
                f"{count:,} unknowns are not Gaussian given the rest, and at most "
                f"{MOST_DIMENSIONS} can be integrated over: {self._largest(self.others)}. An "
                "unknown is Gaussian if its prior is Normal or flat, and it enters only the means "
                "of Normals, linearly"
            )
        if (count := sum(node.size for node in self.w)) > MAX_COEFFICIENTS:
            raise InputError(
                f"{count:,} unknowns are Gaussian given the rest, and the limit is "
                f"{MAX_COEFFICIENTS:,}: {self._largest(self.gaussian)}. A formula with groups "
                "may have more"
            )

    def _largest(self, rvs: Sequence[Any]) -> str:
        """Their names and sizes for a message, largest first."""
        sizes = {self.origin.shown[rv].name: self.at.inputs[rv].size for rv in rvs}
        ranked = sorted(sizes.items(), key=lambda item: -item[1])
        return listing((name if size == 1 else f"{name} ({size:,})" for name, size in ranked), 6)

    def _program(self, *outputs: Node) -> Program:
        return Program([self.w, self.theta], outputs)

    def _of_theta(self, output: Node) -> Callable[[Array], Array]:
        """A function of θ alone. Where it is written in terms of w too, that has no effect."""
        program, w = self._program(output), end_to_end(self.w).value
        return lambda theta: program.only(w, theta)

    def _density(self) -> list[Any]:
        """The terms of the log density, each in its quickest form."""
        terms = dict(self.stable)
        for rv in self.model.observed_RVs:
            if (reduced := reduced_density(self.at, rv)) is not None:
                terms[rv] = reduced
        return list(terms.values())

    def _gradient(self, terms: list[Any]) -> list[Node]:
        if not self.gaussian:
            return []
        density = pt.add(*(term.sum() for term in terms))
        values = [self.at.values[rv] for rv in self.gaussian]
        slopes: Any = pytensor.grad(density, values, disconnected_inputs="ignore")
        nodes = self.at.trace(slopes)
        if any(np.isnan(node.value).any() for node in nodes) and holds_nan(density):
            raise InputError(
                "a predictor or another constant holds NaN, which reaches the gradient even where "
                "a switch hides it from the density; put 0 in its place"
            )
        return [broadcast(node, w.shape) for node, w in zip(nodes, self.w, strict=True)]

    def _observed(self, rv: Any) -> Observed:
        at, term = self.at, self.terms[rv]
        (data,) = at.trace([at.values[rv]])
        if not np.isfinite(data.value).all():
            raise InputError(f"the data of {rv.name} hold NaN or infinity; leave those rows out")
        if not np.isfinite(term.value).all() and holds_nan(at.tensors[rv]):
            raise InputError(
                f"a predictor or another constant of {rv.name} holds NaN; leave those rows out. "
                "PyMC imputes only observed variables"
            )
        if not (term.varies or np.isfinite(term.value).all()):
            raise InputError(f"the data of {rv.name} are impossible, whatever the unknowns are")
        own = layout(self.model, rv.name, data.shape)
        dims = getattr(at.terms[rv], "dims", None)
        like_data = dims is not None or term.shape == data.shape[: len(term.shape)]
        normal, known = None, False
        if family_of(rv) == "Normal":
            mean, sd = (broadcast(node, term.shape) for node in at.nodes(parameters_of(rv)))
            normal, known = self._program(mean, sd), not sd.varies
        return Observed(
            own.name,
            own.dims,
            own.coords,
            data=frozen(data.value),
            words=self.describer.wording.distribution(rv),
            terms=layout(self.model, rv.name, term.shape, dims if like_data else [None]),
            log_likelihood=self._program(term).only,
            normal=normal,
            noise_is_known=known,
        )

    def _deterministics(self) -> tuple[tuple[Variable, AtPoints[Array]], ...]:
        """Those that draw random numbers of their own are no function of the unknowns."""
        named = self.origin.deterministics
        pairs = zip(named, self.at.in_values(named), strict=True)
        nodes = {v.name: self.at.trace([e])[0] for v, e in pairs if not is_random([e])}
        return tuple(
            (layout(self.model, name, node.shape), self._program(node).only)
            for name, node in nodes.items()
        )
