"""Validation of predictions that a user has stored."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from biasvar.data.dataset import group_codes, usable_rows
from biasvar.data.target import infer_task
from biasvar.estimate import Array
from biasvar.exceptions import InputError

Kind = Literal["values", "probabilities", "labels"]


@dataclass(frozen=True, eq=False)
class StoredPredictions:
    """Predictions in the form that the losses score, with the fits along the first axis."""

    predictions: Array
    y: Array
    output: Kind
    outputs: tuple[str, ...]
    weights: Array | None
    units: Array
    positions: Array
    notes: tuple[str, ...]


def read_predictions(
    predictions: Any, y: Any, output: Any, groups: Any, sample_weight: Any
) -> StoredPredictions:
    """Check shapes and values. `output` is the kind that the loss needs, or None to infer it."""
    fits = np.asarray(predictions)
    if fits.ndim not in (2, 3) or len(fits) < 2:
        raise InputError(
            f"predictions has shape {fits.shape}. Pass (fits, rows) or (fits, rows, classes), "
            "with at least 2 fits."
        )
    given = {"groups": groups, "sample_weight": sample_weight}
    target, extras, positions, notes = usable_rows(fits.shape[1], y, given, "predictions", 1)
    fits = fits[:, positions]
    if fits.ndim == 3 and fits.shape[2] == 1:
        fits = fits[..., 0]
    if pd.isna(fits).any() or (fits.dtype.kind == "f" and np.isinf(fits).any()):
        raise InputError("predictions holds NaN or infinity. Leave out the fits that failed.")

    labels = np.asarray(target.iloc[:, 0])
    output = output or _infer_output(fits, target)
    if output == "values":
        values = target.to_numpy()
        values = values[:, 0] if values.shape[1] == 1 else values
        if fits.shape[1:] != values.shape or {fits.dtype.kind, values.dtype.kind} - set("biuf"):
            raise InputError(
                f"predictions has shape {fits.shape} and y has shape {values.shape}. For this "
                "loss, pass numbers in the shape of y for each fit."
            )
        fits, values = fits.astype(float), values.astype(float)
    elif output == "labels" and fits.ndim == 2:
        positions_of, classes = pd.factorize(np.append(labels, fits), sort=True)
        values = positions_of[: len(labels)]
        fits = np.eye(len(classes))[positions_of[len(labels) :].reshape(fits.shape)]
    else:
        fits, values = _probabilities(fits, labels)
        if output == "labels":
            fits = np.eye(fits.shape[2])[fits.argmax(axis=2)]
    if output == "labels" and len(fits) < 3:
        raise InputError("A vote needs at least 3 fits, and there are 2. Pass more fits.")

    weights = extras["sample_weight"].to_numpy() if "sample_weight" in extras else None
    units = group_codes(extras["groups"]) if "groups" in extras else np.arange(len(values))
    names = tuple(map(str, target.columns))
    return StoredPredictions(fits, values, output, names, weights, units, positions, notes)


def _infer_output(fits: Array, target: pd.DataFrame) -> Kind:
    if fits.ndim == 3:
        return "probabilities" if target.shape[1] == 1 else "values"
    whole = fits.dtype.kind != "f" or bool((fits == np.floor(fits)).all())
    return "labels" if whole and infer_task(target) == "classification" else "values"


def _probabilities(fits: Array, labels: Array) -> tuple[Array, Array]:
    if fits.dtype.kind in "biuf" and fits.ndim == 2:
        fits = np.stack([1 - fits, fits], axis=2)
    if fits.dtype.kind not in "iuf" or fits.min() < 0 or not np.allclose(fits.sum(axis=2), 1, 1e-3):
        raise InputError(
            "This loss needs probabilities that sum to 1 over the classes. "
            "Pass what predict_proba returns, or use loss='zero_one' with labels."
        )
    values, classes = pd.factorize(labels, sort=True)
    if len(classes) != fits.shape[2]:
        if labels.dtype.kind not in "iu" or not 0 <= labels.min() <= labels.max() < fits.shape[2]:
            raise InputError(
                f"predictions has {fits.shape[2]} classes but y has {len(classes)}. "
                "Pass y as positions in the last axis of predictions."
            )
        values = labels
    return fits.astype(float), values
