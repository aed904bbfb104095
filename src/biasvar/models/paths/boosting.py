"""Boosting: the longest run passes through every shorter one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from biasvar.estimate import Array
from biasvar.models.paths.reader import Reader, from_scores
from biasvar.models.training import TrainingSet, fit, from_predictions

LINKS: dict[str | None, Callable[[Array], Array]] = {
    **dict.fromkeys(
        ("regression", "regression_l1", "l1", "l2", "huber", "fair", "quantile"), np.asarray
    ),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
    "binary": lambda raw: np.column_stack([expit(-raw), expit(raw)]),
    "multiclass": lambda raw: softmax(raw, axis=1),
}
"""From LightGBM's summed trees to its predictions, by objective."""


def stages(model: Any, name: str, rounds: Sequence[int], training: TrainingSet) -> Reader:
    """A run that stops early would stop there under any larger limit too."""
    fit(model.set_params(**{name: rounds[-1]}), training)

    def read(X: Any) -> Iterator[Array]:
        probabilities = training.output == "probabilities"
        staged = model.staged_predict_proba(X) if probabilities else model.staged_predict(X)
        latest = None
        for done, wanted in pairwise([0, *rounds]):
            for _ in range(wanted - done):
                latest = next(staged, latest)
            # AdaBoost updates one array in place.
            scores = np.array(latest)
            yield (
                from_scores(scores, model.classes_, training)
                if probabilities
                else from_predictions(scores, training)
            )

    return read


def lightgbm_stages(model: Any, name: str, rounds: Sequence[int], training: TrainingSet) -> Reader:
    fit(model.set_params(n_estimators=rounds[-1]), training)
    link, grown = LINKS[model.objective_], model.booster_.current_iteration()

    def read(X: Any) -> Iterator[Array]:
        raw: Any = 0.0
        for done, wanted in pairwise([0, *rounds]):
            if done < grown:
                span = {"start_iteration": done, "num_iteration": wanted - done}
                raw = raw + model.booster_.predict(X, raw_score=True, num_threads=1, **span)
            yield from_scores(link(raw), getattr(model, "classes_", None), training)

    return read


def xgboost_stages(model: Any, name: str, rounds: Sequence[int], training: TrainingSet) -> Reader:
    fit(model.set_params(n_estimators=rounds[-1]), training)
    seen = getattr(model, "classes_", None)
    answer = model.predict if seen is None else model.predict_proba

    def read(X: Any) -> Iterator[Array]:
        margin = None
        for span in pairwise([0, *rounds]):
            yield from_scores(answer(X, iteration_range=span, base_margin=margin), seen, training)
            margin = model.predict(X, iteration_range=span, base_margin=margin, output_margin=True)

    return read
