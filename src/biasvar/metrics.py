"""The figures that practitioners already know, from out-of-fold predictions."""

import numpy as np
from sklearn import metrics

from biasvar.estimate import Array
from biasvar.losses import Output


def familiar_figures(
    y: Array, predictions: Array, weights: Array | None, output: Output
) -> dict[str, float]:
    """Return RMSE and R²; or accuracy, and with probabilities the mean one-against-rest AUC."""
    if output == "values":
        return {
            "RMSE": float(
                np.sqrt(metrics.mean_squared_error(y, predictions, sample_weight=weights))
            ),
            "R²": float(metrics.r2_score(y, predictions, sample_weight=weights)),
        }
    figures = {"accuracy": float(np.average(predictions.argmax(axis=1) == y, weights=weights))}
    present = np.unique(y)
    if output == "probabilities" and len(present) > 1:
        areas = [
            metrics.roc_auc_score(y == label, predictions[:, label], sample_weight=weights)
            for label in (present[1:] if len(present) == 2 else present)
        ]
        figures["AUC"] = float(np.mean(areas))
    return figures
