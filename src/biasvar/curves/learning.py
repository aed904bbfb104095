"""The learning curve, and what more rows would buy."""

import math
from dataclasses import astuple, dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from biasvar.curves.forecast import Trend, fit_trend
from biasvar.curves.scores import FURTHEST, ScoreCurve, score_curve
from biasvar.decomposition.measurement import Measurement, measure
from biasvar.estimate import Array, Estimate, Result
from biasvar.exceptions import InputError
from biasvar.fitting.context import Options, open_context
from biasvar.losses import title_of
from biasvar.models.spec import ModelSpec


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve(Result):
    """Mean losses against the number of training rows.

    Attributes
    ----------
    values
        The training sizes that were fitted, rising.
    train, validation
        The mean loss at each size.
    low, high
        The 90% interval of `validation`.
    trend
        The curve beyond the sizes fitted. It starts from the whole table: ``trend.rows`` rows and
        ``trend.error``.
    scores
        With ``metric=``, the same curve in that metric.
    """

    loss: str
    values: Array
    train: Array
    validation: Array
    low: Array
    high: Array
    trend: Trend
    notes: tuple[str, ...] = ()
    scores: ScoreCurve | None = None

    def forecast(self, rows: float) -> Estimate:
        """Return the expected error of a fit on `rows` rows."""
        if not rows >= 1:
            raise InputError(f"rows is {rows!r}. Pass a number of rows, 1 or more.")
        if rows >= self.trend.rows:
            return self.trend.at(rows)
        sizes = np.log([*self.values, self.trend.rows])
        curves = zip((self.validation, self.low, self.high), astuple(self.trend.error), strict=True)
        return Estimate(*(float(np.interp(np.log(rows), sizes, [*c, end])) for c, end in curves))

    def gain(self, rows: float) -> Estimate:
        """Return the share of today's error that growing to `rows` rows would remove."""
        return self.trend.share_gained(rows)

    def rows_needed(self, error: float) -> float:
        """Return the rows at which the forecast reaches `error`, or infinity if it never does."""
        if error < self.trend.error.value:
            rows = self.trend.rows_for(error)
            return math.ceil(rows) if rows <= FURTHEST * self.trend.rows else math.inf
        falling = np.minimum.accumulate([*self.validation, self.trend.error.value])
        sizes = np.log([*self.values, self.trend.rows])
        return round(float(np.exp(np.interp(-error, -falling, sizes))))

    def forecast_score(self, rows: float) -> Estimate:
        """Return the expected value of the metric for a fit on `rows` rows."""
        return self._scores().forecast(rows)

    def rows_for_score(self, score: float) -> float:
        """Return the rows at which the metric reaches `score`, or infinity if it never does."""
        return self._scores().rows_for(score)

    def _scores(self) -> ScoreCurve:
        if self.scores is None:
            raise InputError("This curve has no metric. Pass one, such as metric='roc_auc'.")
        return self.scores

    def outlook(self) -> str:
        """Say what four times the data would buy."""
        gain = self.gain(4 * self.trend.rows)
        if gain.high < 0.015:
            return "Four times the data would lower the error by 1% at most."
        about = f"about {gain.value:.0%}" if gain.value >= 0.005 else "less than 1%"
        span = f"{max(gain.low, 0):.0%} to {gain.high:.0%}".replace("% to", " to")
        return f"Four times the data would lower the error by {about} ({span})."

    def headline(self) -> str:
        today = f"At {self.trend.rows:,} rows the {title_of(self.loss)} is {self.trend.error}."
        return " ".join([today, self.outlook(), *([self.scores.outlook()] if self.scores else [])])

    def to_frame(self) -> pd.DataFrame:
        columns = {name: getattr(self, name) for name in ("train", "validation", "low", "high")}
        frame = pd.DataFrame(columns, index=pd.Index(self.values, name="rows"))
        if (scores := self.scores) is None:
            return frame
        columns = {"train_score": scores.train, "score": scores.validation}
        columns |= {"score_low": scores.low, "score_high": scores.high}
        return frame.join(pd.DataFrame(columns, index=scores.values))


def learning_curve(model: Any, X: Any, y: Any, **options: Unpack[Options]) -> LearningCurve:
    """Measure the error against the number of training rows, and forecast it.

    Parameters
    ----------
    model
        A scikit-learn-compatible model, or a function that returns one. It is not modified.
    X : shape (rows, ...)
    y : shape (rows,) or (rows, outputs)
    **options
        See `Options`.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from biasvar import lab
    >>> curve = learning_curve(DecisionTreeRegressor(), *lab.world("friedman").sample(1000))
    >>> curve.values
    array([ 50, 100, 200, 400, 800])
    >>> curve.forecast(4000).value < curve.forecast(1000).value
    True
    """
    spec = ModelSpec.of(model)
    with open_context([spec], X, y, **options) as context:
        return curve_of(measure(context, spec, curve=True))


def curve_of(measurement: Measurement, noise: Estimate | None = None) -> LearningCurve:
    """Return the learning curve of a measurement. Its forecast levels off at `noise`."""
    trend = fit_trend(
        len(measurement.context.data),
        Estimate.from_draws(measurement.error),
        measurement.gain,
        noise,
    )
    counts = sorted(measurement.errors, reverse=True)
    points = [Estimate.from_draws(measurement.errors[count]) for count in counts]
    return LearningCurve(
        loss=measurement.context.loss.name,
        values=np.array([round(measurement.size(count)) for count in counts]),
        train=np.array([measurement.train_error(count) for count in counts]),
        validation=np.array([point.value for point in points]),
        low=np.array([point.low for point in points]),
        high=np.array([point.high for point in points]),
        trend=trend,
        scores=score_curve(measurement, trend),
        notes=measurement.notes,
    )
