"""Takes out of a classifier's predictions the shift that weighting or resampling classes put in.

Weights w turn the best probabilities p into q ∝ w p (Elkan, 2001), which q / w undoes. A model
that fits its rows closely, such as a forest, takes up only part of that shift. So q is divided by
w to the power at which the mean prediction matches the classes' shares. On labelled rows, that is
the power of greatest likelihood.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression

from biasvar.data.frames import take
from biasvar.estimate import Array
from biasvar.losses import most_likely
from biasvar.models.family import (
    family_of,
    last_estimator,
    members,
    predictors,
    samplers,
    searched,
    settings,
    spelling,
)
from biasvar.models.offsets import with_offsets
from biasvar.models.routing import by_short_name, short
from biasvar.models.training import Forms, Path, TrainingSet, fit, from_probabilities, predict_forms

ROWS_A_CLASS = 1000
"""The most training rows of each class on which the shift is measured."""
RAW = "raw "
"""Begins the key under which `Forms` keeps a prediction as the model gave it."""


def raw(forms: Forms) -> Forms:
    """Return predictions as the model gave them."""
    kept = {key.removeprefix(RAW): found for key, found in forms.items() if key.startswith(RAW)}
    return {key: found for key, found in forms.items() if not key.startswith(RAW)} | kept


def described(model: Any) -> tuple[str, ...]:
    """Return the settings and samplers that weight a model's classes, in words."""
    words = []
    for part in _deciding(model):
        family, own = family_of(part), settings(part)
        if _resamples(part):
            words.append(type(part).__name__)
        words += [
            f"{spelling(part, name)}={own[name]!r}"
            for name, neutral in family.reweighting.items()
            if _differs(own.get(name), neutral)
        ]
        names = {name for inner in _deciding(part) for name in family_of(inner).reweighting}
        tried = {short(key) for grid in searched(part) for key in grid} if names else set()
        words += [f"a search over {name}" for name in sorted(names & tried)]
    return tuple(dict.fromkeys(words))


def class_weights(model: Any, labels: Array, counts: Array) -> Array:
    """Return the weight that a model, fitted or not, gives to each class. The least is 1."""
    weights = np.ones(len(labels))
    if hasattr(model, "best_estimator_"):
        return class_weights(model.best_estimator_, labels, counts)
    read = family_of(model).class_weights
    if read and (own := read(settings(model), labels, counts)) is not None:
        weights = np.maximum(own, 1e-12 * np.max(own))
    inside = _inside(model)
    if members(model):  # a vote shifts no more than its most weighted member
        logs = [np.log(class_weights(member, labels, counts)) for member in inside]
        weights = np.exp(np.max(logs, axis=0))
    else:
        for part in inside:
            weights = weights * class_weights(part, labels, counts * weights / weights.min())
    return np.asarray(weights / weights.min())


def fit_and_read(
    model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[Forms]:
    """Fit a model, and return its predictions for each query with any shift taken out."""
    fit(model, training)
    return read_fitted(model, training, queries, forms)


def read_fitted(
    model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[Forms]:
    """Do the same for a model that has already been fitted on `training`."""
    (found,) = unshifted(_read, model, training, queries, forms)
    assert not isinstance(found, Exception)
    return found


def unshifted(
    path: Path, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> Sequence[list[Forms] | Exception]:
    """Call `path`, and take any shift out of the form that the loss scores. `raw` puts it back.

    The first query must hold rows that the model has not seen.
    """
    path, output = partial(with_offsets, path), training.output
    if training.classes is None or output not in forms or not _is_reweighted(model, training):
        return path(model, training, queries, forms)
    scores = "probabilities" if hasattr(model, "predict_proba") else "margins"
    if scores == "margins" and not hasattr(model, "decision_function"):
        return path(model, training, queries, forms)
    seen = _SeenRows(training)
    asked = tuple(dict.fromkeys([*forms, scores]))
    if (offset := seen.original.argument(family_of(last_estimator(model)).offset)) is not None:
        offsets = [*training.offsets, *[None] * len(queries)][: len(queries)]
        training = replace(training, offsets=[*offsets, np.asarray(offset, dtype=float)[seen.rows]])
    answers = path(model, training, [*queries, seen.X], asked)
    weights = seen.class_weights(model)
    resampled = training.unsampled is not None or any(map(_resamples, _deciding(model)))

    def corrected(found: list[Forms]) -> list[Forms]:
        if scores == "margins":
            correct = seen.recalibration(found[-1][scores])
        else:
            correct = seen.correction(found[-1][scores], found[0][scores], weights, resampled)
        finish = most_likely if output == "labels" else np.asarray
        return [
            {**one, RAW + output: one[output], output: finish(correct(one[scores]))}
            for one in found[:-1]
        ]

    return [found if isinstance(found, Exception) else corrected(found) for found in answers]


class _SeenRows:
    """A sample of the training rows, from before any resampling, that keeps the rare classes."""

    def __init__(self, training: TrainingSet) -> None:
        self.training, self.original = training, training.unsampled or training
        self.labels, codes, self.counts = np.unique(
            np.ravel(self.original.y), return_inverse=True, return_counts=True
        )
        steps = -(-self.counts // ROWS_A_CLASS)
        rows = np.concatenate([np.flatnonzero(codes == c)[::step] for c, step in enumerate(steps)])
        self.rows, self.codes, self.y = rows, codes, codes[rows]
        self.X = take(self.original.X, rows)
        self.weights = (self.counts / np.bincount(self.y))[self.y]
        if self.original.weights is not None:
            self.weights = self.weights * self.original.weights[rows]

    def aligned(self, values: Array) -> Array:
        return from_probabilities(values, self.labels, self.training)

    def class_weights(self, model: Any) -> Array:
        """Return the whole weight of each class: from samplers, fit arguments and the model."""
        counts = (np.ravel(self.training.y) == self.labels[:, None]).sum(axis=1).clip(1)
        weights = counts / self.counts * class_weights(model, self.labels, counts)
        if (by_row := _weights_for_fitting(self.original)) is not None:
            weights = weights * np.bincount(self.codes, by_row).clip(1e-12) / self.counts
        return np.asarray(self.aligned(np.log(weights)[None])[0])

    def correction(
        self, seen: Array, unseen: Array, logs: Array, resampled: bool
    ) -> Callable[[Array], Array]:
        """Return the function that divides probabilities by as much weight as they took up.

        Training rows show the shift even where new rows have drifted. But a model that has
        memorised them shows less of it there, and one that is certain of them shows none. The mark
        of memorising is that most of the rarest class is still recognised without the shift.
        """
        truth = self.aligned(np.eye(len(self.labels))[self.y])
        rare = self.y == self.counts.argmin()

        def confidence(power: float) -> float:
            return float(np.median((_divided(seen, power * logs) * truth).sum(axis=1)[rare]))

        shares, power = np.average(truth, axis=0, weights=self.weights), 0.0
        if confidence(0) < 1:
            power = _matching_power(seen, self.weights, shares, logs, resampled)
        if confidence(power) > 1 / 2:
            power = max(power, _matching_power(unseen, None, shares, logs, resampled))
        return partial(_divided, logs=power * logs)

    def recalibration(self, margins: Array) -> Callable[[Array], Array]:
        """Margins have no scale on which to undo weights, so fit probabilities to them."""
        spread = margins.std() or 1.0
        model = LogisticRegression(max_iter=1000).fit(
            margins.reshape(len(margins), -1) / spread,
            self.y,
            sample_weight=self.weights * (len(self.codes) / self.weights.sum()),
        )
        return lambda found: self.aligned(
            model.predict_proba(found.reshape(len(found), -1) / spread)
        )


def _divided(probabilities: Array, logs: Array) -> Array:
    scaled = probabilities * np.exp(logs.min() - logs)
    return np.asarray(scaled / scaled.sum(axis=1, keepdims=True).clip(1e-300))


def _matching_power(
    probabilities: Array, weights: Array | None, shares: Array, logs: Array, resampled: bool
) -> float:
    """Return the power of the class weights that brings the mean probabilities to `shares`.

    Weights put in at most their whole shift, a power of 1, and any more is the model's own fault.
    A sampler changes the rows themselves, so its counts set no such limit. If no power is enough,
    the whole shift is taken.
    """

    def excess(power: float) -> float:
        mean = np.average(_divided(probabilities, power * logs), axis=0, weights=weights)
        return float((mean - shares) @ logs)

    if excess(0) <= 1e-12:
        return 0.0
    most = -np.log(np.finfo(float).eps) / np.ptp(logs) if resampled else 1.0
    return 1.0 if excess(most) >= 0 else float(brentq(excess, 0, most))


def _weights_for_fitting(training: TrainingSet) -> Array | None:
    """Weights among the fit arguments do not enter the loss, so they too shift the classes."""
    given: Any = by_short_name(training.params).get("sample_weight")
    return np.asarray(given, dtype=float) if np.ndim(given) == 1 else None


def _is_reweighted(model: Any, training: TrainingSet) -> bool:
    by_rows = training.unsampled is not None or _weights_for_fitting(training) is not None
    return len(training.y) > 0 and (by_rows or bool(described(model)))


def _differs(value: Any, neutral: Any) -> bool:
    """LightGBM also takes its switches as text."""
    return value is not None and not (np.isscalar(value) and value in (neutral, "false"))


def _resamples(part: Any) -> bool:
    family = family_of(part)
    return family.class_weights is not None and not family.reweighting


def _inside(model: Any) -> list[Any]:
    """Return the parts whose weighting of the classes reaches a model's predictions."""
    if family_of(model).recalibrates:
        return []
    return [*(step for _, step in samplers(model)), *predictors(model).values()]


def _deciding(model: Any) -> Iterator[Any]:
    yield model
    for part in _inside(model):
        yield from _deciding(part)


def _read(
    model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[list[Forms]]:
    return [[predict_forms(model, X, training, forms) for X in queries]]
