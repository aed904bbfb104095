"""The learning curve in the user's metric, from the same fits as the curve of the loss.

A score's *shortfall* is its distance from the best possible score. As the rows grow, it moves
about as a power of the loss: exactly so for RMSE (1/2) or R² (1). That power is fitted to the
measured sizes, and turns the forecast of the loss into one of the score, which can therefore never
pass the best value.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from biasvar.curves.forecast import Trend
from biasvar.decomposition.measurement import Measurement
from biasvar.estimate import Array, Estimate, Z, figure
from biasvar.exceptions import InputError
from biasvar.metrics import Metric
from biasvar.models.knobs import is_number
from biasvar.models.training import Forms
from biasvar.resampling.bootstrap import widened

FURTHEST = 1000
"""The largest multiple of today's rows that a forecast will name as needed."""
POWER_SPREAD = 3.0
"""The prior standard deviation of the power about 1. It is vague: with a weak signal, the shortfall
of AUC moves several times as much as the Brier score."""
STUCK = 0.01
"""An error rate that moves by less than this share is no guide: the model may rank a rare class
ever better, and still never predict it."""


@dataclass(frozen=True, eq=False)
class ScoreCurve:
    """A metric against the number of training rows. Higher is better.

    Attributes
    ----------
    metric, best
        What the metric is called, and the score of perfect predictions.
    values, train, validation, low, high
        As in `LearningCurve`.
    score
        The score expected of a fit on the whole table.
    trend, power
        The loss's forecast, and the power of the loss with which the shortfall moves. If
        the loss is stuck, they are the shortfall's own trend and 1.
    """

    metric: str
    best: float
    values: Array
    train: Array
    validation: Array
    low: Array
    high: Array
    score: Estimate
    trend: Trend
    power: Estimate

    def forecast(self, rows: float) -> Estimate:
        """Return the expected score of a fit on `rows` rows."""
        if not (is_number(rows) and rows >= 1):
            raise InputError(f"rows is {rows!r}. Pass a number of rows, 1 or more.")
        score, power = self.score, self.power
        if rows <= self.trend.rows:
            sizes, rising = self._rising()
            value, below, above = (
                float(np.interp(np.log(rows), sizes, curve))
                for curve in (
                    rising,
                    [*(self.validation - self.low), score.value - score.low],
                    [*(self.high - self.validation), score.high - score.value],
                )
            )
            return Estimate(value, value - below, min(value + above, self.best))
        gain, short = self.trend.share_gained(rows), self.best - score.value
        kept = (1 - gain.value) ** power.value

        def reach(today: float, share: float, other_power: float) -> float:
            by_trend = (1 - share) ** power.value - kept
            by_power = (1 - gain.value) ** other_power - kept
            return math.hypot((today - score.value) * kept, short * by_trend, short * by_power)

        value = self.best - short * kept
        high = min(value + reach(score.high, gain.high, power.high), self.best)
        return Estimate(value, value - reach(score.low, gain.low, power.low), high)

    def rows_for(self, score: float) -> float:
        """Return the rows at which the forecast reaches `score`, or infinity if it never does."""
        if not is_number(score) or math.isnan(score):
            raise InputError(f"score is {score!r}. Pass the {self.metric} that you want.")
        if score <= self.score.value:
            sizes, rising = self._rising()
            reached = int(np.argmax(rising >= score))
            around = slice(max(reached - 1, 0), reached + 1)
            rows = float(np.exp(np.interp(score, rising[around], sizes[around])))
        elif score >= self.best or self.power.value <= 0:
            return math.inf
        else:
            kept = ((self.best - score) / (self.best - self.score.value)) ** (1 / self.power.value)
            rows = self.trend.rows_for(kept * self.trend.error.value)
        return math.ceil(rows - 1e-6) if rows <= FURTHEST * self.trend.rows else math.inf

    def outlook(self) -> str:
        """Say what the score is, and what four times the data would make of it."""
        later = self.forecast(4 * self.trend.rows)
        return (
            f"The {self.metric} is {self.score}; with four times the data, about "
            f"{figure(later.value)} ({figure(later.low)} to {figure(later.high)})."
        )

    def _rising(self) -> tuple[Array, Array]:
        """Return the log sizes up to the whole table, and their scores with any dips levelled."""
        scores = np.append(self.validation, self.score.value)
        return np.log([*self.values, self.trend.rows]), np.minimum.accumulate(scores[::-1])[::-1]


def score_curve(measurement: Measurement, trend: Trend) -> ScoreCurve | None:
    """Return the curve of the context's metric; None if there is none, or it cannot be scored."""
    if (metric := measurement.context.metric) is None:
        return None
    # A size whose error leaves out some exploded fits has no score to match it.
    draws = {
        count: validation_draws(measurement, count)
        for count, error in measurement.errors.items()
        if math.isclose(error[0], measurement.draws(measurement.by_row[count].loss)[0])
    }
    if np.isnan(draws[1][0]):
        return None
    counts = sorted((count for count in draws if not np.isnan(draws[count][0])), reverse=True)
    scores = np.array([draws[count][0] for count in counts])
    train = np.array([_train_score(measurement, metric, count) for count in counts])
    best = metric.bound(np.append(scores, train))
    points = [_bounded(draws[count], best) for count in counts]
    errors = np.array([measurement.errors[count][0] for count in counts])
    power = _power(errors, best - scores)
    kept = (trend.error.value / errors[-1]) ** power.value if errors[-1] > 0 else 1.0
    sizes = np.array([round(measurement.size(count)) for count in counts])
    score = _bounded(widened(draws[1]) + (1 - kept) * (best - scores[-1]), best)
    if score.low == best and metric.classes is not None:
        # No mistakes in n rows leaves room for 3 / n.
        score = replace(score, low=best - 3 / len(np.unique(metric.data.units[measurement.rows])))
    if measurement.context.loss.output == "labels" and np.ptp(errors[-3:]) < STUCK * errors[-1]:
        trend, power = (
            _own_trend(trend, sizes[-3:], best - scores[-3:], score, best),
            Estimate(1, 1, 1),
        )
    return ScoreCurve(
        metric=metric.title,
        best=best,
        values=sizes,
        train=train,
        validation=scores,
        low=np.array([point.low for point in points]),
        high=np.array([point.high for point in points]),
        score=score,
        trend=trend,
        power=power,
    )


def validation_draws(measurement: Measurement, count: int = 1) -> Array:
    """Return draws of the metric on held-out rows, for the fits on one of `count` blocks."""
    metric = measurement.context.metric
    assert metric is not None
    # Each fold's first fit makes one set of out-of-fold predictions, its second another, and so on.
    sets = zip(*(fits.levels[count].validation for fits in measurement.folds), strict=False)
    rows = [fits.fold.test for fits in measurement.folds]
    first, *others = (stacked(list(zip(rows, forms, strict=True))) for forms in sets)
    draws = metric.draws(*first)
    return draws - draws[0] + np.mean([draws[0], *(metric.score(*other) for other in others)])


def stacked(fits: Sequence[tuple[Array, Forms]]) -> tuple[Forms, Array, Array]:
    """Join several fits' rows and predictions into the arguments of `Metric.score`."""
    forms = {form: np.concatenate([each[form] for _, each in fits]) for form in fits[0][1]}
    numbers = np.repeat(np.arange(len(fits)), [len(rows) for rows, _ in fits])
    return forms, np.concatenate([rows for rows, _ in fits]), numbers


def _bounded(draws: Array, best: float) -> Estimate:
    """Summarise draws of a score, which cannot pass `best`."""
    return Estimate.from_draws(np.minimum(draws, best))


def _train_score(measurement: Measurement, metric: Metric, count: int) -> float:
    scored = [pair for fits in measurement.folds for pair in fits.levels[count].training[:1]]
    return metric.score(*stacked(scored)) if scored else math.nan


def _own_trend(like: Trend, sizes: Array, shortfalls: Array, score: Estimate, best: float) -> Trend:
    """Continue the shortfall's measured fall, fading as the loss's would, with a wide interval."""
    today = Estimate(best - score.value, best - score.high, best - score.low)
    if len(sizes) < 2 or shortfalls.min() <= 0:
        return Trend(like.rows, today, Estimate(0.0, 0.0, 0.0), like.decay)
    fading = (like.rows / np.sqrt(sizes[0] * sizes[-1])) ** -like.decay
    per_fall = float(fading / np.log(sizes[-1] / sizes[0]))
    slope = max(float(np.log(shortfalls[0] / shortfalls[-1])), 0) * per_fall
    sampling = (today.high - today.value) / today.value * per_fall
    return Trend(like.rows, today, Estimate(slope, 0.0, 2 * slope + sampling), like.decay)


def _power(errors: Array, shortfalls: Array) -> Estimate:
    """Regress log shortfall on log error, through the largest fits, which come last."""
    usable = (errors > 0) & (shortfalls > 0)
    if not usable[-1] or usable.sum() < 3:
        return Estimate(1.0, 0.0, 1 + Z * POWER_SPREAD)
    x, y = (np.log(each[usable][:-1] / each[-1])[::-1] for each in (errors, shortfalls))
    # Each halving of the rows says half as much about the power at the whole table.
    weights = 0.5 ** np.arange(len(x))
    x, y = x * weights, y * weights
    residuals = y - x * (x @ y) / max(x @ x, 1e-30)
    variance = residuals @ residuals / (len(x) - 1) + 1e-18
    precision = x @ x / variance + POWER_SPREAD**-2
    power = max(float((x @ y / variance + POWER_SPREAD**-2) / precision), 0.0)
    width = Z * float(precision) ** -0.5
    return Estimate(power, max(power - width, 0.0), power + width)
