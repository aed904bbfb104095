"""Takes out of a classifier's predictions the shift that weighting or resampling classes put in.

Weights w turn the best probabilities p into q ∝ w p (Elkan, 2001), which q / w undoes. A model
that fits its rows closely, such as a forest, takes up only part of that shift. So q is divided by
w to the power at which the mean prediction matches the classes' shares.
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
    Settings,
    family_of,
    inner_model,
    last_estimator,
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
MOST_POWER = 1.5
"""Above 1, since a sampler that also cleans the classes' border shifts more than its counts say."""
MEMORISED = 0.9
"""The typical probability of the rarest class, on its own training rows, that marks memorising."""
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
        if family.class_weights and not family.reweighting:
            words.append(type(part).__name__)
        words += [f"{spelling(part, n)}={own[n]!r}" for n in family.reweighting if _asks(n, own)]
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
    if hasattr(type(model), "named_estimators") and inside:  # a vote averages its members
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

    def corrected(found: list[Forms]) -> list[Forms]:
        if scores == "margins":
            correct = seen.recalibration(found[-1][scores])
        else:
            correct = seen.correction(found[-1][scores], found[0][scores], weights)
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

    def correction(self, seen: Array, unseen: Array, logs: Array) -> Callable[[Array], Array]:
        """Return the function that divides probabilities by as much weight as they took up.

        Training rows show the shift even where new rows have drifted. But a model that has
        memorised them shows less of it there, and one that is certain of them shows none.
        """
        truth = self.aligned(np.eye(len(self.labels))[self.y])
        rare = self.y == self.counts.argmin()
        confidence = np.median((seen * truth).sum(axis=1)[rare])
        powers = []
        if confidence < 1:
            shares = np.average(truth, axis=0, weights=self.weights)
            powers.append(_matching_power(seen, self.weights, shares, logs))
        if confidence > MEMORISED:
            shares = self.aligned(self.counts[None] / self.counts.sum())[0]
            powers.append(_matching_power(unseen, None, shares, logs))
        return partial(_divided, logs=max(powers) * logs)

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
    probabilities: Array, weights: Array | None, shares: Array, logs: Array
) -> float:
    """Return the power of the class weights that brings the mean probabilities to `shares`."""

    def excess(power: float) -> float:
        mean = np.average(_divided(probabilities, power * logs), axis=0, weights=weights)
        return float((mean - shares) @ logs)

    if excess(0) <= 1e-12:
        return 0.0
    return MOST_POWER if excess(MOST_POWER) >= 0 else float(brentq(excess, 0, MOST_POWER))


def _weights_for_fitting(training: TrainingSet) -> Array | None:
    """Weights among the fit arguments do not enter the loss, so they too shift the classes."""
    given: Any = by_short_name(training.params).get("sample_weight")
    return np.asarray(given, dtype=float) if np.ndim(given) == 1 else None


def _is_reweighted(model: Any, training: TrainingSet) -> bool:
    by_rows = training.unsampled is not None or _weights_for_fitting(training) is not None
    return len(training.y) > 0 and (by_rows or bool(described(model)))


def _asks(name: str, own: Settings) -> bool:
    """Say whether a setting differs from its neutral value."""
    value, neutral = own.get(name), 0 if name == "is_unbalance" else 1
    return value is not None and not (np.isscalar(value) and value in (neutral, "None", "false"))


def _inside(model: Any) -> list[Any]:
    """Return the parts whose weighting of the classes reaches a model's predictions."""
    if family_of(model).recalibrates:
        return []
    if hasattr(model, "final_estimator"):
        return [] if model.final_estimator is None else [model.final_estimator]
    if hasattr(type(model), "named_estimators"):
        return [member for _, member in model.estimators if member != "drop"]
    inner = inner_model(model)
    return [step for _, step in samplers(model)] + ([inner[1]] if inner else [])


def _deciding(model: Any) -> Iterator[Any]:
    yield model
    for part in _inside(model):
        yield from _deciding(part)


def _read(
    model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[list[Forms]]:
    return [[predict_forms(model, X, training, forms) for X in queries]]
