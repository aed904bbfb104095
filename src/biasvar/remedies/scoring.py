"""What is optimised, and the limits that a model must meet."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.metrics import get_scorer_names

from biasvar.estimate import Array, figure
from biasvar.exceptions import InputError, suggest
from biasvar.fitting.context import Context
from biasvar.metrics import Forms, Metric
from biasvar.models.knob import is_number
from biasvar.models.spec import ModelSpec

TIMES = ("fit_time", "predict_time")
BALANCE_SLACK = 0.02
"""The balanced accuracy that a remedy may lose, where the user reweights the classes."""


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

    def losses(self, predictions: Forms, rows: Array) -> Array:
        loss = self.context.loss
        return loss.score(self.context.data.y[rows], predictions[loss.output])

    def cost(self, predictions: Forms, rows: Array) -> float:
        """Return the cost. Predictions that the metric refuses rank last."""
        if self.context.metric is None:
            return self.context.data.mean(self.losses(predictions, rows), rows)
        score = self.context.metric.score(predictions, rows)
        return math.inf if math.isnan(score) else -score

    def error(self, cost: float) -> float:
        """Return how far a cost lies above that of perfect predictions."""
        return cost if self.context.metric is None else cost + self.context.metric.best

    def floors_beside(self, own: Forms | None, rows: Array) -> dict[Metric, float]:
        """Return the floors, given the predictions of the user's model.

        A flexible model can learn its way around class weights, and lose the recall they bought.
        """
        if self.balance is None or own is None:
            return self.floors
        return {self.balance: round(self.balance.score(own, rows) - BALANCE_SLACK, 3)}

    def broken(
        self,
        predictions: Forms,
        rows: Array,
        seconds: dict[str, float],
        floors: dict[Metric, float],
    ) -> tuple[str, ...]:
        """Return a phrase for each limit that is not met."""
        phrases = [
            f"{key} {figure(seconds[key])} s is over {bound:g} s"
            for key, bound in self.seconds.items()
            if seconds[key] > bound
        ]
        for metric, bound in floors.items():
            if not (score := metric.score(predictions, rows)) >= bound:
                phrases.append(f"{metric.name} {figure(score)} is under {bound:g}")
        return tuple(phrases)
