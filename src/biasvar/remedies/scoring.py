"""What is optimised, and the limits that a model must meet."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sklearn.metrics import get_scorer_names

from biasvar.estimate import Array, Estimate
from biasvar.exceptions import InputError, suggest
from biasvar.fitting.context import Context
from biasvar.metrics import Forms, Metric
from biasvar.models.knobs import is_number
from biasvar.models.spec import ModelSpec
from biasvar.resampling.bootstrap import paired_difference

TIMES = ("fit_time", "predict_time")


@dataclass(frozen=True, eq=False)
class Goal:
    """One cost to minimise, which is the mean loss or else minus the metric, within some limits.

    Attributes
    ----------
    floors
        The lowest score to accept in other metrics.
    seconds
        The most seconds to accept for each of `TIMES`.
    balance
        The balanced accuracy, where the user's model reweights the classes and no metric says why.
    """

    context: Context
    floors: dict[Metric, float]
    seconds: dict[str, float]
    balance: Metric | None

    @classmethod
    def of(cls, context: Context, spec: ModelSpec, limits: Any) -> "Goal":
        """Check the user's limits, and that every metric can score the model."""
        if not isinstance(limits, Mapping | None):
            raise InputError(f"limits is {limits!r}. Pass a dict, such as {{'fit_time': 2}}.")
        floors, seconds = {}, {}
        for key, bound in (limits or {}).items():
            if not callable(key) and key not in (names := [*TIMES, *get_scorer_names()]):
                raise InputError(f"limits names {key!r}, which is no scorer. {suggest(key, names)}")
            if not (is_number(bound) and math.isfinite(bound)) or (key in TIMES and bound <= 0):
                wanted = "seconds above 0" if key in TIMES else "the lowest score to accept"
                raise InputError(f"The limit on {key!r} is {bound!r}. Pass {wanted}.")
            if key in TIMES:
                seconds[key] = float(bound)
            else:
                floors[Metric.of(key, context.data, context.random_state)] = float(bound)
        balance = None
        if spec.reweighting and context.data.n_classes and not (floors or context.metric):
            balance = Metric.of("balanced_accuracy", context.data)
        goal = cls(context, floors, seconds, balance)
        goal.forms(spec)
        return goal

    @property
    def scored(self) -> bool:
        return bool(self.floors or self.context.metric)

    @property
    def limited(self) -> bool:
        return bool(self.floors or self.seconds)

    def forms(self, spec: ModelSpec) -> tuple[str, ...]:
        """Return the forms of prediction to keep from a model. A blend needs probabilities."""
        forms = list(self.context.forms(spec))
        for metric in filter(None, [*self.floors, self.balance]):
            forms += metric.forms(spec.example)
        if self.context.data.n_classes and spec.has_probabilities:
            forms.append("probabilities")
        return tuple(dict.fromkeys(forms))


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's predictions for `rows`, and how good they are. Lower is better."""

    context: Context
    predictions: Forms
    rows: Array

    @cached_property
    def loss(self) -> float:
        return self.context.data.mean(self._losses, self.rows)

    @cached_property
    def cost(self) -> float:
        """The loss, or else minus the metric. Predictions that the metric refuses rank last."""
        if self.context.metric is None:
            return self.loss
        score = self.context.metric.score(self.predictions, self.rows)
        return math.inf if math.isnan(score) else -score

    @cached_property
    def loss_draws(self) -> Array:
        return self.context.resampler.mean(self.rows, self._losses)

    @cached_property
    def cost_draws(self) -> Array:
        metric = self.context.metric
        return self.loss_draws if metric is None else -metric.draws(self.predictions, self.rows)

    def beats(self, other: "Scores") -> bool:
        """Say whether the cost is measurably below another model's."""
        return self.cost < other.cost and above_zero(
            paired_difference(other.cost_draws, self.cost_draws)
        )

    def beats_in_loss(self, other: "Scores") -> bool:
        return above_zero(paired_difference(other.loss_draws, self.loss_draws))

    @cached_property
    def _losses(self) -> Array:
        loss = self.context.loss
        return loss.score(self.context.data.y[self.rows], self.predictions[loss.output])


def above_zero(draws: Array) -> bool:
    return Estimate.from_draws(draws).low > 0
