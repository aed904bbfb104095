"""Boosting: the longest run passes through every shorter one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from biasvar.data.frames import take
from biasvar.estimate import Array
from biasvar.models.family import family_of, settings
from biasvar.models.paths.sweep import NoPathError, Path, Reader, scores_of, whole
from biasvar.models.paths.trees import some_members
from biasvar.models.training import TrainingSet, fit

LINKS: tuple[Callable[[Array], Array], ...] = (
    np.asarray,
    np.exp,
    lambda raw: np.column_stack([expit(-raw), expit(raw)]),
    lambda raw: softmax(raw, axis=-1),
)
"""The usual ways from a sum of trees to a prediction."""
CATBOOST_SHORT_RUN = 200
"""CatBoost has cheaper defaults for runs of fewer rounds than this."""
CATBOOST_DERIVES_RATE = ("RMSE", "Logloss", "MultiClass")
CATBOOST_FIXES_RATE = {
    "learning_rate",
    "l2_leaf_reg",
    "leaf_estimation_method",
    "leaf_estimation_iterations",
}
"""With any of these passed, CatBoost derives no rate: it takes the one given, or 0.03."""


def sklearn_stages(model: Any, name: str, rounds: Sequence[int], training: TrainingSet) -> Reader:
    """A run that stops early would stop there under any larger limit too."""
    fit(model.set_params(**{name: rounds[-1]}), training)

    def read(X: Any) -> Iterator[Array]:
        staged = getattr(model, "staged_predict_proba", model.staged_predict)(X)
        latest = None
        for done, wanted in pairwise([0, *rounds]):
            for _ in range(wanted - done):
                latest = next(staged, latest)
            yield np.asarray(latest)

    return read


def adaboost_stages(model: Any, name: str, rounds: Sequence[int], training: TrainingSet) -> Reader:
    """The regressor's own ``staged_predict`` asks every member again at every round."""
    fit(model.set_params(n_estimators=rounds[-1]), training)
    return lambda X: (scores_of(some_members(model, 0, end), X) for end in rounds)


def lightgbm_stages(model: Any, name: str, rounds: Sequence[int], training: TrainingSet) -> Reader:
    """Add up spans of trees, through the link that reproduces the model's own predictions."""
    trees = [0]  # after each round, since one that finds no split adds no tree

    def count(env: Any) -> None:
        trees.append(env.model.current_iteration())

    def span(X: Any, start: int, end: int) -> Array:
        limits = {"start_iteration": start, "num_iteration": end - start}
        return np.asarray(model.booster_.predict(X, raw_score=True, num_threads=1, **limits))

    fit(model.set_params(**{name: rounds[-1]}), training, callbacks=[count])
    kept = _kept_rounds(rounds, model.best_iteration_, model.evals_result_)
    if not kept[-1] < len(trees) <= rounds[-1] + 1:
        raise NoPathError
    sample = take(training.X, np.arange(min(len(training.y), 20)))
    link = _link(span(sample, 0, trees[kept[-1]]), scores_of(model, sample))

    def read(X: Any) -> Iterator[Array]:
        total: Any = 0.0
        for start, end in pairwise(trees[number] for number in [0, *kept]):
            if start < end:
                total = total + span(X, start, end)
            yield link(total)

    return read


def xgboost_stages(model: Any, name: str, rounds: Sequence[int], training: TrainingSet) -> Reader:
    fit(model.set_params(**{name: rounds[-1]}), training)
    best = getattr(model, "best_iteration", -1) + 1
    kept = _kept_rounds(rounds, best, model.evals_result() if best else {})

    def read(X: Any) -> Iterator[Array]:
        margin = None
        for span in pairwise([0, *kept]):
            if span[0] < span[1]:
                limits = {"iteration_range": span, "base_margin": margin}
                scores = scores_of(model, X, **limits)
                margin = model.predict(X, output_margin=True, **limits)
            yield scores

    return read


def catboost_stages(model: Any, name: str, rounds: Sequence[int], training: TrainingSet) -> Reader:
    """Short runs share one more fit, if their cheaper defaults would make a difference."""
    unfitted = deepcopy(model)
    fit(model.set_params(**{name: rounds[-1]}), training)
    used, given = model.get_all_params(), model.get_params()
    if used.get("model_shrink_rate"):  # later rounds then rescale the earlier trees
        raise NoPathError
    history = {
        rows: {used["eval_metric"]: scores.get(used["eval_metric"], ())}
        for rows, scores in model.get_evals_result().items()
        if rows != "learn"
    }
    kept = _kept_rounds(rounds, model.tree_count_ if used["use_best_model"] else 0, history)
    ends = np.minimum(kept, model.tree_count_).tolist()

    def read(X: Any, first: int = 0) -> Iterator[Array]:
        return (scores_of(model, X, ntree_end=end, thread_count=1) for end in ends[first:])

    short = [number for number in rounds if number < CATBOOST_SHORT_RUN]
    cheapened = ("leaf_estimation_iterations", "max_ctr_complexity")
    if len(short) in (0, len(rounds)) or all(used.get(k, 1) == 1 or k in given for k in cheapened):
        return read
    read_short = catboost_stages(unfitted, name, short, training)
    return lambda X: chain(read_short(X), read(X, len(short)))


def _kept_rounds(
    rounds: Sequence[int], best: int, history: Mapping[str, Mapping[str, Sequence[float]]]
) -> list[int]:
    """Return how many rounds a run keeps under each limit.

    With early stopping, it keeps those up to its best evaluation; the longest run kept `best`.
    There is no path unless one recorded metric explains that choice.
    """
    if not best:
        return list(rounds)
    tracks = [np.array(track) for scores in history.values() for track in scores.values()]
    if len(tracks) == 1 and len(tracks[0]):
        for costs in (tracks[0], -tracks[0]):
            if costs.argmin() + 1 == best:
                return [int(costs[:limit].argmin()) + 1 for limit in rounds]
    raise NoPathError


def _link(raw: Array, predicted: Array) -> Callable[[Array], Array]:
    with np.errstate(over="ignore"):
        for link in LINKS:
            if link(raw).shape == predicted.shape and np.allclose(link(raw), predicted):
                return link
    raise NoPathError


def _only_adds_trees(model: Any) -> bool:
    """DART rescales earlier trees, and a callback may read the limit on rounds."""
    own = settings(model)
    kind = own.get("booster") or own.get("boosting_type")
    extras = any(own.get(name) for name in ("callbacks", "rate_drop", "one_drop"))
    plain = kind in (None, "gbtree", "gbdt", "goss")
    return plain and not extras and own.get("objective") != "multi:softmax"


def _rate_is_fixed(model: Any) -> bool:
    """Otherwise CatBoost derives the learning rate from the number of rounds."""
    objective = str(settings(model).get("loss_function") or "RMSE").partition(":")[0]
    passed = (
        family_of(model).usual_name(k) for k, v in model.get_params().items() if v is not None
    )
    return objective not in CATBOOST_DERIVES_RATE or not CATBOOST_FIXES_RATE.isdisjoint(passed)


GRADIENT_BOOSTING = {"n_estimators": Path(sklearn_stages, whole(1))}
ADABOOST = {"n_estimators": Path(adaboost_stages, whole(1))}
HISTOGRAM_BOOSTING = {"max_iter": Path(sklearn_stages, whole(1))}
LIGHTGBM = {"n_estimators": Path(lightgbm_stages, whole(1), _only_adds_trees)}
XGBOOST = {"n_estimators": Path(xgboost_stages, whole(1), _only_adds_trees)}
CATBOOST = {"iterations": Path(catboost_stages, whole(1), _rate_is_fixed)}
