"""How far the stack of references lies above the noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtr

from biasvar.calibration import Terms, regression
from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.losses import LOSSES, Loss, most_likely
from biasvar.noise.references import ReferenceFits, training_means
from biasvar.noise.signal import baseline_draws, effective_rows, ranking_score
from biasvar.noise.stacking import Stack, fit_stack
from biasvar.resampling.bootstrap import Resampler, Stream, with_unseen_tail
from biasvar.variance import error_and_variance, pair_disagreement

CROSS_FITS = 4
ROWS_FOR_CROSS_FITTING = 3000
"""With more rows, choosing a handful of weights lowers the stack's error by less than 0.2%."""
TREES = ("boosting", "extra trees")
STEEPEST = 0.5
"""A larger fall or variance comes from halves that broke down, and says no more."""
UNMEASURED = 0.08
"""The fall and the variance that are assumed when there was no time to fit the halves."""


@dataclass(frozen=True, eq=False)
class Reached:
    """Draws of the stack's error and of a constant's, and the terms that place the noise."""

    error: Array
    baseline: Array
    labels: bool
    excess: Terms
    no_signal: Terms

    def noise(self, resampler: Resampler) -> Array:
        """Return draws of the noise: the error less its excess, or with no signal the baseline."""
        fitted = regression("label excess" if self.labels else "excess")
        excess = np.clip(fitted.draws(self.excess, resampler.normal(Stream.EXCESS)), 0, 1)
        probability = expit(regression("no signal").predict(self.no_signal)[0])
        nothing = ndtr(resampler.normal(Stream.SIGNAL)) < probability
        error, baseline = with_unseen_tail(self.error), with_unseen_tail(self.baseline)
        return np.asarray(np.where(nothing, baseline, np.minimum(error * (1 - excess), baseline)))


@dataclass(frozen=True, eq=False)
class Stacked:
    """The references' out-of-fold predictions, combined. They read `columns` columns."""

    context: Context
    fits: ReferenceFits
    columns: int

    @cached_property
    def stack(self) -> Stack:
        return self._fit(np.ones(len(self._y), dtype=bool))

    @cached_property
    def predictions(self) -> Array:
        return self.stack.predict(self.fits.whole, self._centre)

    @cached_property
    def error(self) -> Array:
        """Draws of the error that the stack reached."""
        return self._error(self.context.loss)

    @cached_property
    def ranking(self) -> float:
        """By how many standard errors the stack ranks held-out rows better than chance."""
        return ranking_score(self.context, self.fits.rows, self._cross_fitted)

    @cached_property
    def reached(self) -> Reached:
        labels, baseline = (
            self.context.loss.output == "labels",
            baseline_draws(self.context, self.fits.folds),
        )
        return Reached(self.error, baseline, labels, self._excess_terms(), self._no_signal_terms())

    def _excess_terms(self) -> Terms:
        """Terms for the share of the stack's error that is not noise.

        That share is large where the error still falls with the rows and the halves still differ.
        It is larger for the same fall where the columns are many, where trees carry the stack, or
        where no one reference does, since such curves flatten slowly.
        """
        fall, variance = self._from_halves(self._smooth)
        weights = dict(zip(self.fits.names, self.stack.weights, strict=True))
        total = sum(weights.values()) or 1
        trees = sum(weights.get(name, 0) for name in TREES) / total
        explained = float(np.clip(self._lead[0] / (self._baseline[0] or 1), 0, 1))
        unsettled = np.sqrt(variance) * explained
        centre = {
            "fall": fall,
            "fall by width": fall * np.log(min(self.columns, 200)) / 5,
            "variance by trees": variance * trees,
            "unsettled signal by mixture": unsettled * (1 - max(weights.values()) / total),
        }
        if self.context.loss.output == "labels":
            label_fall, disagreement = self._from_halves(self.context.loss)
            centre |= {"fall in labels": label_fall, "disagreement squared": disagreement**2}
        spread = {
            "variance": variance,
            "unsettled signal": unsettled,
            "sampling": float(min(np.std(self.error) / (self.error[0] or 1), 0.5)),
        }
        return Terms(centre, spread)

    def _no_signal_terms(self) -> Terms:
        """Terms for the log odds that the features say nothing of the target."""
        lead = self._lead[0] / (np.std(self._lead) + 1e-300)
        power = np.log(max(effective_rows(self.context, self.fits.rows), 1) / 1000)
        evidence = float(np.clip(max(lead, self.ranking), 0, 10) ** 2)
        return Terms({"constant": 1.0, "evidence": evidence, "log rows": float(power)}, {})

    @cached_property
    def _y(self) -> Array:
        return self.context.data.y[self.fits.rows]

    @cached_property
    def _weights(self) -> Array:
        weights = self.context.data.weights_of(self.fits.rows)
        return np.ones(len(self._y)) if weights is None else weights

    @cached_property
    def _centre(self) -> Array:
        return training_means(self.context, self.fits.folds)

    @property
    def _smooth(self) -> Loss:
        """Labels hide small changes in a model, which the Brier score shows."""
        return LOSSES["brier"] if self.context.loss.output == "labels" else self.context.loss

    @cached_property
    def _baseline(self) -> Array:
        return baseline_draws(self.context, self.fits.folds, self._smooth)

    @cached_property
    def _lead(self) -> Array:
        return np.asarray(self._baseline - self._error(self._smooth))

    def _fit(self, rows: Array) -> Stack:
        whole, loss = self.fits.whole[:, rows], self.context.loss
        return fit_stack(whole, self._y[rows], self._weights[rows], loss, self._centre[rows])

    @cached_property
    def _cross_fitted(self) -> Array:
        """Each row predicted with weights that were chosen on other rows."""
        count, crossed = len(self._y), self.predictions.copy()
        if 2 * CROSS_FITS <= count <= ROWS_FOR_CROSS_FITTING:
            for part in range(CROSS_FITS):
                held = np.arange(count) * CROSS_FITS // count == part
                crossed[held] = self._fit(~held).predict(
                    self.fits.whole[:, held], self._centre[held]
                )
        return crossed

    def _losses(self, loss: Loss, predictions: Array) -> Array:
        return loss.score(self._y[: len(predictions)], loss.as_scored(predictions))

    def _error(self, loss: Loss) -> Array:
        # The error is too low with weights chosen on the same rows, and about as much too high
        # with weights chosen on fewer, other rows.
        losses = self._losses(loss, self.predictions) + self._losses(loss, self._cross_fitted)
        return self.context.resampler.mean(self.fits.rows, losses / 2)

    def _from_halves(self, loss: Loss) -> tuple[float, float]:
        """Return the fall in log error since the halves, and their variance's share of theirs."""
        if self.fits.halves is None:
            return UNMEASURED, UNMEASURED
        rows = self.fits.halves.shape[2]
        pair = np.array(
            [self.stack.predict(half, self._centre[:rows]) for half in self.fits.halves]
        )
        weights = self._weights[:rows]
        if loss.output == "labels":
            spread = pair_disagreement(most_likely(pair)) / 2
        else:
            spread = error_and_variance(loss, self._y[:rows], pair, weights)[1]
        losses = [self._losses(loss, predicted) for predicted in (*pair, self.predictions[:rows])]
        *halves, whole, variance = np.average([*losses, spread], axis=1, weights=weights) + 1e-300
        fall, share = np.log(np.mean(halves) / whole), variance / np.mean(halves)
        return float(np.clip(fall, 0, STEEPEST)), float(np.clip(share, 0, STEEPEST))
