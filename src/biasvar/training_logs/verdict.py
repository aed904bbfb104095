"""The rule that gives a training run its verdict."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import groupby

import numpy as np

from biasvar.estimate import Array, figure
from biasvar.training_logs.trend_tests import (
    SHORT_CURVE,
    Change,
    Trend,
    rescaled,
    running_mean,
    spikes,
    step_up,
    swing,
)

FEWEST_EVALUATIONS = 3
FEWEST_FOR_NOISE = 5
"""With fewer, a curve's noise cannot be told from its shape, and only its order is judged."""
# These relative changes are conventions: the least that someone would act on, and so on up.
LEAST_CHANGE = 0.02
MODEST_CHANGE = 0.05
LARGE_CHANGE = 0.1
WILD_SWING = 0.25
# A rise that was searched for needs a CLEAR p-value; the slope of the last two thirds, a LIKELY
# one and a size. They were set on the curves of benchmarks/logs.py for false alarms of about 5%.
CLEAR = 0.006
LIKELY = 0.05
LIKELY_RISE = 0.06


class RunVerdict(StrEnum):
    """How a training run went."""

    OVERFIT = "overfit"
    IMPROVING = "improving"
    CONVERGED = "converged"
    STALLED = "stalled"
    DIVERGED = "diverged"
    UNCLEAR = "unclear"


class Curve:
    """The usable values of one series of losses.

    Attributes
    ----------
    at, values
        The evaluations that are finite and no spike, and their losses.
    spiked
        The evaluations that are spikes.
    scaled
        The values on a scale where a difference is a relative change. Falls and rises are on it.
    """

    def __init__(self, losses: Array, ceiling: int | None = None, is_root: bool = False) -> None:
        # A rise of 1% in RMSE is one of 2% in the squared error.
        self._least_rise = LEAST_CHANGE / 2 if is_root else LEAST_CHANGE
        self.ceiling = ceiling
        finite = np.flatnonzero(np.isfinite(losses))
        scaled = rescaled(losses[finite], ceiling) if len(finite) else np.empty(0)
        is_spike = spikes(scaled)
        self.at, self.spiked = finite[~is_spike], finite[is_spike]
        self.values, self.scaled = losses[self.at], scaled[~is_spike]
        self.swing = swing(scaled)

    def __len__(self) -> int:
        return len(self.at)

    @cached_property
    def trend(self) -> Trend:
        return Trend(self.scaled)

    @cached_property
    def fall(self) -> float:
        """How far the curve's end is below its start."""
        end = self.scaled[-max(len(self) // 10, 1) :]
        return float(self.scaled[0] - np.median(end)) if len(self) else 0.0

    @cached_property
    def above_best(self) -> float:
        """How far the end is above the lowest level, each taken over a few points if there are."""
        width, end = (1, 1) if len(self) < SHORT_CURVE else (len(self) // 10, 3)
        return float(np.median(self.scaled[-end:]) - running_mean(self.scaled, width).min())

    @cached_property
    def rise(self) -> float:
        """How far the curve has risen from its best; 0 unless that is more than noise explains."""
        if len(self) < FEWEST_EVALUATIONS or self.above_best < self._least_rise:
            return 0.0
        is_short = len(self) < SHORT_CURVE
        rose = is_short and self._climbs()
        if not rose and len(self) >= FEWEST_FOR_NOISE:
            clearest, late = self.trend.rise(), self.trend.slope(2 / 3)
            rose = (
                (clearest.size > MODEST_CHANGE * is_short and clearest.p_value < CLEAR)
                or (late.size > LIKELY_RISE and late.p_value < LIKELY and not is_short)
                or min(step_up(self.scaled), self.above_best) > LARGE_CHANGE
            )
        return self.above_best if rose else 0.0

    def _climbs(self) -> bool:
        """Tell a climb at each of the last steps. The fewer they are, the larger it must be."""
        steps = np.diff(self.scaled)
        climb = len(steps) - np.max(np.flatnonzero(steps <= 0) + 1, initial=0)
        size = steps[len(steps) - climb :].sum()
        from_best = climb == len(steps) - self.scaled.argmin()
        if climb >= 3:
            return size > (MODEST_CHANGE if from_best else LARGE_CHANGE) / (climb - 2) ** 0.5
        # A climb with a few dips in it must be larger still.
        since_best = self.scaled[self.scaled.argmin() :]
        if len(since_best) > 4 and self.above_best > 1.5 * LARGE_CHANGE:
            pairs = np.subtract.outer(since_best, since_best)[np.tril_indices(len(since_best), -1)]
            return bool(np.mean(pairs > 0) >= 0.85)
        # One or two steps count only after a fall with no noise in it.
        clean = from_best and (steps[: len(steps) - climb] <= 0).all()
        if climb == 1:
            return bool(clean and len(self) < FEWEST_FOR_NOISE and size > 2 * LARGE_CHANGE)
        return bool(clean and size > 0.8 * LARGE_CHANGE)

    def recent_fall(self) -> Change | None:
        """Return the last stretch if the curve still falls there."""
        steps = np.diff(self.scaled)
        # A small fall counts if it has not slowed: then more of it is to be had.
        least = LEAST_CHANGE if self.fall < LEAST_CHANGE else min(LEAST_CHANGE, self.fall / 5)
        if len(self) < SHORT_CURVE and (steps[-4:] < 0).all():
            start = len(self) - 1 - max(len(self) // 3, 1)
            size = float(self.scaled[-1] - self.scaled[start])
            return Change(start, size, 0.0) if -size > least else None
        if len(self) < FEWEST_FOR_NOISE:
            return None
        third, half = self.trend.slope(1 / 3), self.trend.slope(1 / 2)
        if -third.size > least and third.p_value < LIKELY / 2:
            return third
        still = -third.size > max(least, -half.size / 3)
        # A large fall that ends on the best value needs less proof.
        on_best = self.scaled[-1] == self.scaled.min() and -half.size > LARGE_CHANGE
        proven = half.p_value < (2 * LIKELY if on_best else LIKELY / 2)
        return half if still and half.size < 0 and proven else None

    def holds(self) -> bool:
        """Tell whether the curve ends on a level that holds."""
        if self.swing > WILD_SWING:
            return False
        if len(self) < FEWEST_FOR_NOISE:
            return bool(
                np.ptp(self.scaled[-2:]) < MODEST_CHANGE and self.above_best < MODEST_CHANGE
            )
        late = [self.trend.slope(1 / 3), self.trend.slope(1 / 2)]
        moving = [abs(c.size) > LARGE_CHANGE and c.p_value < 4 * LIKELY for c in late]
        # The level must also be near the best that the curve has held.
        held = running_mean(self.scaled, len(self) // 4)
        end = self.scaled[-1] if len(self) < SHORT_CURVE else held[-1]
        creeping = late[1].size > LIKELY_RISE and late[1].p_value < 2 * LIKELY
        return not (all(moving) or creeping) and end - held.min() < 1.5 * LARGE_CHANGE


@dataclass(frozen=True, eq=False)
class Log:
    """Arrays of shape (evaluations,): NaN where nothing was logged, infinity where not finite.

    Attributes
    ----------
    train, validation
        What is judged. Lower is better, so a score is taken from its `ceiling`.
    metrics
        Each other validation metric's values as logged, and its ceiling.
    quantity
        What the log calls the one that is judged.
    ceiling
        None for a loss; for a score, its perfect value, or 0 if it has none.
    objective
        The training loss, where what is judged was not logged for the training rows.
    stops_early
        Whether the model is known to use early stopping already.
    parts
        How many logged losses were added up.
    beats_constant
        Whether the model is known to have learned, perhaps all of it in the first epoch.
    """

    epochs: Array
    train: Array
    validation: Array
    metrics: dict[str, tuple[Array, int | None]] = field(default_factory=dict)
    name: str = "the log"
    unit: str = "epoch"
    quantity: str = "loss"
    notes: tuple[str, ...] = ()
    ceiling: int | None = None
    objective: Array | None = None
    stops_early: bool = False
    parts: int = 1
    beats_constant: bool = False

    @property
    def loss(self) -> str:
        """What `train` and `validation` measure, such as "rmse" or "(1 - accuracy)"."""
        if self.ceiling is None:
            return self.quantity
        return f"({self.ceiling} - {self.quantity})" if self.ceiling else f"-{self.quantity}"

    def logged(self, loss: float) -> float:
        """Return a value of what is judged as the log has it."""
        return loss if self.ceiling is None else self.ceiling - loss

    def epoch(self, evaluation: int) -> float:
        """Return the epoch of an evaluation, as an integer if it is whole."""
        epoch = round(float(self.epochs[evaluation]), 4)
        return int(epoch) if epoch.is_integer() else epoch

    @cached_property
    def train_curve(self) -> Curve:
        return Curve(self.train, self.ceiling) if self.objective is None else Curve(self.objective)

    @cached_property
    def validation_curve(self) -> Curve:
        return Curve(self.validation, self.ceiling, "rms" in self.quantity.lower())

    @property
    def is_broken(self) -> bool:
        """Whether the validation loss is always zero, or ignores what training does."""
        values = self.validation_curve.values
        if len(values) < FEWEST_EVALUATIONS or np.ptp(values[len(values) // 5 :]) > 0:
            return False
        if self.ceiling is not None and np.ptp(values) > 0:
            return False  # a score on few rows can reach its best value and stay there
        train = self.train_curve
        return values[-1] == 0 or len(train) < 2 or abs(train.fall) > LEAST_CHANGE


def as_losses(values: Array, ceiling: int | None) -> Array:
    """Take scores from their ceiling. Losses, which have none, stay as they are."""
    return values if ceiling is None else np.where(np.isinf(values), values, ceiling - values)


def judge_losses(log: Log) -> tuple[RunVerdict, str]:
    """Return the verdict, and a sentence on why."""
    train, validation = log.train_curve, log.validation_curve
    said = f"Validation {log.quantity}"
    if why := _divergence(log):
        return RunVerdict.DIVERGED, why
    if log.is_broken:
        return RunVerdict.UNCLEAR, f"{said} looks broken, so it says nothing about the model."
    if len(validation) < FEWEST_EVALUATIONS:
        return RunVerdict.UNCLEAR, (
            f"The log has {len(validation) or 'no'} usable validation "
            f"value{'s' * (len(validation) != 1)}; at least {FEWEST_EVALUATIONS} are needed."
        )

    from_best = _span(log, validation, int(validation.values.argmin()))
    worse, better = ("rose", "falling") if log.ceiling is None else ("fell", "rising")
    if validation.swing > 3 * WILD_SWING:
        return RunVerdict.UNCLEAR, f"{said} swings too wildly to judge."
    if validation.rise:
        # Overfitting leaves the training loss low. If it climbs too, the optimiser is at fault.
        if train.rise > validation.rise / 2 and _kept_pace(log):
            verdict = RunVerdict.DIVERGED if validation.rise > LARGE_CHANGE else RunVerdict.UNCLEAR
            return verdict, f"{said} {worse} {from_best}, and training got worse with it."
        if len(train) > 2 and train.fall <= 0:
            return RunVerdict.UNCLEAR, f"{said} {worse} {from_best}, but training did not improve."
        return RunVerdict.OVERFIT, f"{said} {worse} {from_best}."

    if (recent := validation.recent_fall()) and validation.fall > LEAST_CHANGE:
        return (
            RunVerdict.IMPROVING,
            f"{said} is still {better}: {_smoothed(log, validation, recent)}.",
        )
    unmoved = len(train) > 1 and train.fall < LARGE_CHANGE and abs(validation.fall) < MODEST_CHANGE
    if unmoved and not log.beats_constant:
        return (
            RunVerdict.STALLED,
            f"It barely learned: validation {log.quantity} went {_span(log, validation, 0)}.",
        )
    if validation.holds():
        return RunVerdict.CONVERGED, f"{said} has levelled off, as far as its noise lets one see."
    if validation.swing > WILD_SWING:
        return RunVerdict.UNCLEAR, f"{said} swings too wildly to judge."
    start = min(int(validation.values.argmin()), len(validation) // 2)
    went = from_best if validation.above_best > MODEST_CHANGE else _span(log, validation, start)
    return RunVerdict.UNCLEAR, f"{said} has not settled: it went {went}, which may be noise."


def _divergence(log: Log) -> str | None:
    """Say why, if a loss ends non-finite, or training ends far worse than it began."""
    train, validation = log.train_curve, log.validation_curve
    objective = log.train if log.objective is None else log.objective
    since = _non_finite_since(objective)
    if since is None and len(validation):
        since = _non_finite_since(log.validation)
    if since is not None:
        return f"The loss is not finite from {log.unit} {log.epoch(since)} on."
    if len(train) < 2:
        return None
    last = np.flatnonzero(np.isfinite(objective))[-1]
    ends = objective[[train.at[0], last]]
    rise = np.diff(rescaled(ends, train.ceiling))[0]
    jumped = last in train.spiked and last in validation.spiked
    judged_alone = len(validation) < FEWEST_EVALUATIONS or validation.swing > WILD_SWING
    if rise > LARGE_CHANGE and (jumped or (judged_alone and train.rise)):
        first, end = map(figure, as_losses(ends, train.ceiling))
        return f"Training got worse, from {first} to {end} (smoothed)."
    return None


def _kept_pace(log: Log) -> bool:
    """A training loss near zero can double, and still explain none of the validation's rise."""
    train, validation = log.train_curve, log.validation_curve
    rises = [curve.values[-1] - curve.values.min() for curve in (train, validation)]
    return log.objective is not None or train.fall < 0 or 2 * rises[0] > rises[1]


def _non_finite_since(losses: Array) -> int | None:
    """Return where a last run of non-finite values starts, unless one as long has passed."""
    logged = np.flatnonzero(~np.isnan(losses))
    broken = np.isinf(losses[logged])
    if not broken[-1:].any():
        return None
    # A loss that starts out non-finite says nothing of whether a later lapse will pass.
    later = broken[int(broken.argmin()) :]
    *passed, last = [len(list(run)) for is_broken, run in groupby(later) if is_broken]
    return int(logged[-last]) if last > max(passed, default=0) else None


def _span(log: Log, curve: Curve, start: int) -> str:
    first, last = (
        f"{figure(log.logged(curve.values[i]))} at {log.unit} {log.epoch(curve.at[i])}"
        for i in (start, -1)
    )
    return f"from {first} to {last}"


def _smoothed(log: Log, curve: Curve, change: Change) -> str:
    """Give the logged values where they show the fall, and otherwise means of a few."""
    values = curve.values[change.start :]
    if values.argmax() == 0 and values.argmin() == len(values) - 1:
        return _span(log, curve, change.start)
    width = max(len(values) // 3, 1)
    first, last = (figure(log.logged(end.mean())) for end in (values[:width], values[-width:]))
    return f"from {first} to {last} (smoothed) since {log.unit} {log.epoch(curve.at[change.start])}"
