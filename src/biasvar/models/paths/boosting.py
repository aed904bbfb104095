"""Boosting: the longest run passes through every shorter one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from biasvar.data.frames import take
from biasvar.estimate import Array
from biasvar.models.paths.base import Path, Problem, Reader, whole

LINKS: tuple[Callable[[Array], Array], ...] = (
    np.asarray,
    np.exp,
    lambda raw: np.column_stack([expit(-raw), expit(raw)]),
    lambda raw: softmax(raw, axis=-1),
)
"""The usual ways from a sum of trees to a prediction."""
CATBOOST_SHORT_RUN = 200
"""CatBoost has cheaper defaults for runs of fewer rounds than this."""


def sklearn_stages(model: Any, name: str, rounds: Sequence[int], problem: Problem) -> Reader:
    """A run that stops early would stop there under any larger limit too."""
    problem.fit(model.set_params(**{name: rounds[-1]}))

    def read(X: Any) -> Iterator[Array]:
        staged = getattr(model, "staged_predict_proba", model.staged_predict)(X)
        latest = None
        for done, wanted in pairwise([0, *rounds]):
            for _ in range(wanted - done):
                latest = next(staged, latest)
            yield np.array(latest)  # AdaBoost updates one array in place

    return read


def lightgbm_stages(
    model: Any, name: str, rounds: Sequence[int], problem: Problem
) -> Reader | None:
    """A round that finds no split adds no tree, so the trees are counted after each round."""
    trees = [0]

    def count(env: Any) -> None:
        trees.append(env.model.current_iteration())

    problem.fit(model.set_params(**{name: rounds[-1]}), callbacks=[count])
    kept = _kept_rounds(rounds, model.best_iteration_, model.evals_result_)
    if kept is None or len(trees) <= kept[-1] or len(trees) > rounds[-1] + 1:
        return None

    def span(X: Any, start: int, end: int) -> Array:
        limits = {"start_iteration": start, "num_iteration": end - start}
        return np.asarray(model.booster_.predict(X, raw_score=True, num_threads=1, **limits))

    return _summed(model, span, [trees[number] for number in kept], problem)


def xgboost_stages(model: Any, name: str, rounds: Sequence[int], problem: Problem) -> Reader | None:
    problem.fit(model.set_params(**{name: rounds[-1]}))
    best = getattr(model, "best_iteration", -1) + 1
    if (kept := _kept_rounds(rounds, best, model.evals_result() if best else {})) is None:
        return None
    predict = getattr(model, "predict_proba", model.predict)

    def read(X: Any) -> Iterator[Array]:
        margin = scores = None
        for span in pairwise([0, *kept]):
            if span[0] < span[1]:
                scores = predict(X, iteration_range=span, base_margin=margin)
                margin = model.predict(
                    X, iteration_range=span, base_margin=margin, output_margin=True
                )
            yield np.asarray(scores)

    return read


def catboost_stages(
    model: Any, name: str, rounds: Sequence[int], problem: Problem
) -> Reader | None:
    """Short runs share one more fit, if their cheaper defaults would make a difference."""
    unfitted = deepcopy(model)
    if (read := _catboost_run(model, name, rounds, problem)) is None:
        return None
    short = [number for number in rounds if number < CATBOOST_SHORT_RUN]
    used, given = model.get_all_params(), model.get_params()
    cheapened = ("leaf_estimation_iterations", "max_ctr_complexity")
    if len(short) in (0, len(rounds)) or all(used.get(k, 1) == 1 or k in given for k in cheapened):
        return read
    if (read_short := _catboost_run(unfitted, name, short, problem)) is None:
        return None
    return lambda X: chain(read_short(X), islice(read(X), len(short), None))


def _catboost_run(model: Any, name: str, rounds: Sequence[int], problem: Problem) -> Reader | None:
    model.set_params(**{name: rounds[-1]})
    problem.fit(model)
    used = model.get_all_params()
    best = model.tree_count_ if used["use_best_model"] else 0
    history = {
        rows: {used["eval_metric"]: scores.get(used["eval_metric"], ())}
        for rows, scores in model.get_evals_result().items()
        if rows != "learn"
    }
    kept = _kept_rounds(rounds, best, history)
    if kept is None or used.get("model_shrink_rate"):
        return None

    def span(X: Any, start: int, end: int) -> Array:
        limits = {"ntree_start": start, "ntree_end": end}
        return np.asarray(model.predict(X, "RawFormulaVal", thread_count=1, **limits))

    return _summed(model, span, [min(number, model.tree_count_) for number in kept], problem)


def _kept_rounds(
    rounds: Sequence[int], best: int, history: Mapping[str, Mapping[str, Sequence[float]]]
) -> list[int] | None:
    """Return how many rounds a run keeps under each limit.

    With early stopping, it keeps those up to its best evaluation; the longest run kept `best`.
    The answer is None unless one recorded metric explains that choice.
    """
    if not best:
        return list(rounds)
    tracks = [np.array(track) for scores in history.values() for track in scores.values()]
    if len(tracks) == 1 and len(tracks[0]):
        for costs in (tracks[0], -tracks[0]):
            if costs.argmin() + 1 == best:
                return [int(costs[:limit].argmin()) + 1 for limit in rounds]
    return None


def _summed(
    model: Any, span: Callable[[Any, int, int], Array], trees: Sequence[int], problem: Problem
) -> Reader | None:
    """Add up spans of trees, through the link that reproduces the model's own predictions."""
    sample = take(problem.X, np.arange(min(len(problem.y), 20)))
    raw, own = span(sample, 0, trees[-1]), getattr(model, "predict_proba", model.predict)(sample)
    with np.errstate(over="ignore"):
        matching = [f for f in LINKS if f(raw).shape == own.shape and np.allclose(f(raw), own)]
    if not matching:
        return None

    def read(X: Any) -> Iterator[Array]:
        total: Any = 0.0
        for start, end in pairwise([0, *trees]):
            if start < end:
                total = total + span(X, start, end)
            yield matching[0](total)

    return read


def _only_adds_trees(settings: Mapping[str, Any]) -> bool:
    """DART rescales earlier trees, and a callback may read the limit on rounds."""
    kinds = (settings.get(name) for name in ("booster", "boosting_type", "boosting", "boost"))
    plain = all(kind in (None, "gbtree", "gbdt", "goss") for kind in kinds)
    extras = any(settings.get(name) for name in ("callbacks", "rate_drop", "one_drop"))
    return plain and not extras and settings.get("objective") != "multi:softmax"


def _rate_is_fixed(settings: Mapping[str, Any]) -> bool:
    """Otherwise CatBoost derives the learning rate from the number of rounds."""
    objective = settings.get("loss_function") or "RMSE"
    derived = objective in ("RMSE", "Logloss", "MultiClass")
    return not derived or settings.get("learning_rate") is not None


GRADIENT_BOOSTING = {"n_estimators": Path(sklearn_stages, whole(1))}
HISTOGRAM_BOOSTING = {"max_iter": Path(sklearn_stages, whole(1))}
LIGHTGBM = {"n_estimators": Path(lightgbm_stages, whole(1), _only_adds_trees)}
XGBOOST = {"n_estimators": Path(xgboost_stages, whole(1), _only_adds_trees)}
CATBOOST = {"iterations": Path(catboost_stages, whole(1), _rate_is_fixed)}
