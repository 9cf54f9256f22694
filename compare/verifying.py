"""Checks that may sample again, so that a right sampler is as good as never accused.

A run that is rejected or undecided is followed by a fresh one, four times as long (after Gandy
and Scott's sequential test). A chance rejection does not come back; a real one comes back stronger.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .. import models
from ..analytic import Answer
from ..problem import Choice, InputError, Regression
from ..problem.checks import MOST_NUMBERS, whole_number
from ..problem.rows import Points
from ..problem.spacing import evenly_spread
from .checking import check, report_on
from .evidence.findings import finding, mode_words
from .evidence.regions import stuck_mode
from .evidence.verdict import AGREE, DISAGREE, INCONCLUSIVE
from .inputs.draws import Predicted, read
from .inputs.kinds import of_regression
from .inputs.names import Coefficients, Names
from .inputs.points import point_names
from .inputs.reference import reference
from .report.report import Report

_RUNS = 4  # the last is 64 times as long as the first, which is all that anyone would wait for
_CHAINS = 4  # the usual number, enough for one that is stuck to stand out
_GROWTH = 16  # a run four times as long, with its warm-up and copies, must stay within the limit
_TARGET_ACCEPT = (0.8, 0.9, 0.95, 0.99)  # for each run; smaller steps reach further into tails
_AFTER_DIVERGING = (0.8, 0.99, 0.998, 0.999)  # the same, once a run has diverged
_CONFIRMED = 1e-6  # a p-value that, after one rejection already, ends the retests
_MOST_POINTS = 200  # of `at` that are sampled; more would add memory and nothing to the verdict


def _retest(run: Callable[[int, int], Report], seed: int | None) -> Report:
    """`run(turn, seed)` samples about 4**turn times as long as at first, and checks the draws."""
    rng = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))
    rejected, turn = False, 0
    while True:
        report = run(turn, int(rng.integers(1, 2**31)))
        turn += 1
        confirmed = rejected and report.verdict == DISAGREE and report.p_value < _CONFIRMED
        no_room = report.sampled is not None and _GROWTH * report.sampled.values.size > MOST_NUMBERS
        if report.verdict == AGREE or _is_certain(report) or confirmed or no_room or turn == _RUNS:
            return replace(report, runs=turn)
        rejected = report.verdict == DISAGREE


def _is_certain(report: Report) -> bool:
    return report.mistake is not None and report.mistake.certain


def verify(
    problem: object,
    *,
    at: object = None,
    seed: int | None = None,
    sampler: str = "nutpie",
    draws: int = 1000,
) -> Report:
    """Solve `problem` exactly, sample it, and report whether the two agree.

    A `Regression` or a `Choice` is sampled as its PyMC twin, and a PyMC or Bambi model as it is.
    `at` gives a regression's new points, whose predictive is checked too. `sampler` is "nutpie"
    or "pymc", and `draws` is the length of the first run's chains.
    """
    exact, draws = reference(problem), whole_number(draws, "draws", 1)
    if exact.problem is None:
        raise InputError("a Gaussian has no model to sample; give verify a problem")
    twin = isinstance(exact.problem, Regression | Choice)
    points, names = _sampled_points(exact, at)
    diverged = False

    def run(turn: int, seed: int) -> Report:
        nonlocal diverged  # then smaller steps help the twin more than longer chains
        settings = {"draws": draws * (2 if diverged and twin else 4) ** turn, "chains": _CHAINS}
        if twin:  # a user's model keeps the defaults, since those are what is being judged
            settings["tune"] = None if turn == 0 else 1000 * turn + len(exact.names)
            settings["target_accept"] = (_AFTER_DIVERGING if diverged else _TARGET_ACCEPT)[turn]
        try:
            tree = models.sample(exact.problem, seed=seed, sampler=sampler, at=points, **settings)
        except models.SamplerFailed as error:
            mend = "Centre and scale the columns, or try" if twin else "Try"
            reason = f"{error}. {mend} the other sampler (--sampler, or sampler=)."
            return Report(
                INCONCLUSIVE, reason, None, (), exact, "nothing, for lack of draws", at=at
            )
        found = read(tree, exact, Names())
        if points is not None and of_regression(exact):
            y_new = np.asarray(tree["predictions/y_new"])
            found = replace(found, predicted=Predicted(y_new, names, exact.predict(points)))
        diverged |= bool(found.divergences)
        return replace(report_on(exact, found), draws=tree, at=at)

    report = _retest(run, seed)
    return _cleared(report) if twin else report


def _sampled_points(exact: Answer, at: object) -> tuple[Points | None, list[str]]:
    """The points of `at` at which to draw predictions, evenly spread, and their names."""
    if at is None:
        return None, []
    if not isinstance(exact.problem, Regression):
        raise InputError("only a regression has new points to predict at; leave `at` out")
    points = exact.problem.points(at)
    chosen, names = evenly_spread(len(points.X), _MOST_POINTS), point_names(at, points)
    return points.take(chosen), [names[index] for index in chosen]


def _cleared(report: Report) -> Report:
    """The report on the twin, where NUTS is seen to be at fault and the twin's density is not."""
    sampled = report.sampled
    if report.verdict == AGREE or _is_certain(report) or sampled is None or sampled.test is None:
        return report
    if mode := stuck_mode(sampled):
        reason = (
            f"The model is right, but NUTS is stuck: {mode_words(sampled, mode)}. Two modes arise "
            "where a prior fights the data."
        )
    elif report.verdict == DISAGREE and report.divergences:
        reason = (
            f"The model is right, but NUTS diverged {report.divergences} times, and the "
            f"{finding(sampled)}. More rows or firmer priors on the scales would tame it."
        )
    else:
        return report
    return replace(report, verdict=INCONCLUSIVE, reason=reason, mistake=None)


def assert_agrees(
    exact: object,
    draws: object = None,
    *,
    coefficients: Coefficients = None,
    sigma: str | None = None,
    variance: str | None = None,
    precision: str | None = None,
    seed: int | None = 0,
) -> Report:
    """Raise an AssertionError, whose message is the report, unless the verdict is "agree".

    `exact` and the names are as for `check`. `draws` is anything that `check` takes, and then a
    right sampler fails about one time in 100. Better, it is a function that samples: it is called
    with `draws` (a chain's length) and `seed`, or whichever of them it takes, and again if a run
    is rejected or undecided. Without `draws`, this asserts on `verify(exact)`.
    """
    __tracebackhide__ = True

    def judge(answer: object, source: object) -> Report:
        noise = {"sigma": sigma, "variance": variance, "precision": precision}
        return check(answer, source, coefficients=coefficients, **noise)

    if draws is None:
        report = verify(exact, seed=seed)
    elif callable(draws):
        answer = reference(exact)
        report = _retest(lambda turn, seed: judge(answer, _call(draws, 1000 * 4**turn, seed)), seed)
    else:
        report = judge(exact, draws)
    if report.verdict != AGREE:
        raise AssertionError(str(report))
    return report


def _call(sampler: Callable[..., object], draws: int, seed: int) -> object:
    """Call a user's function with those of the two that it takes."""
    call, spare = inspect.signature(sampler).bind_partial(), None
    for name, parameter in call.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            spare = name
        elif "seed" in name:
            call.arguments[name] = seed
        elif name in ("draws", "n", "n_draws", "num_samples"):
            call.arguments[name] = draws
        elif parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL:
            raise InputError(f"the sampling function may take `draws` and `seed`, but not `{name}`")
    if spare and not call.arguments:
        call.arguments[spare] = {"draws": draws, "seed": seed}
    return sampler(*call.args, **call.kwargs)
