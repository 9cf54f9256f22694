"""The report on draws of a discrete hypothesis."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..analytic import Categorical
from ..analytic.text import Table
from ..problem.checks import Array
from .draw_test import LEAST_DRAWS, DrawTest, draw_test
from .fit import FORMAT
from .judging import DISAGREE, Judgement, judge_test
from .mistakes import Mistake
from .sampled import arviz_columns
from .verdict import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceReport(Verdict):
    """Each hypothesis's exact probability beside its share of the draws."""

    exact: Categorical = field(kw_only=True)
    indices: Any = None
    outcome: DrawTest | None = None

    @property
    def test(self) -> DrawTest | None:
        return self.outcome

    @property
    def labels(self) -> list[str]:
        return list(self.exact.names)

    @cached_property
    def columns(self) -> dict[str, Array]:
        drawn = self.indices == np.arange(len(self.labels))[:, None, None]
        return {"exact_mean": self.exact.probabilities} | arviz_columns(drawn.astype(float))

    def table(self) -> Table:
        columns = (np.nan_to_num(self.columns[k]) for k in ("exact_mean", "mean", "mcse_mean"))
        rows = zip(self.labels, *columns, strict=True)
        body = [[label, *(f"{value:.4f}" for value in row)] for label, *row in rows]
        return [["hypothesis", "exact probability", "sampled", "±"], *body]

    def record(self) -> dict[str, Any]:
        exact = {"format": FORMAT, "names": self.labels, "probabilities": self.exact.probabilities}
        return exact | super().record()

    def trace(self) -> Any:
        from . import figures

        return figures.choice_trace(self.exact, self.indices)


def check_choice(exact: Categorical, tree: Any) -> ChoiceReport:
    indices = tree.posterior["choice"].values
    white = exact.whiten(indices)[..., None]
    test = draw_test(white, white[..., :0]) if indices.shape[1] >= LEAST_DRAWS else None
    result = judge_test(test, indices.shape[1])
    if not exact.probabilities[indices].all():
        result = Judgement(DISAGREE, "A hypothesis of probability 0 was drawn.")
    if result.verdict == DISAGREE:
        result = result._replace(mistake=Mistake("unexplained", "The shares of the draws are off."))
    return ChoiceReport(*result, draws=tree, exact=exact, indices=indices, outcome=test)
