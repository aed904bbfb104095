"""What the data and the diagnosis say about which changes are worth trying."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from biasvar.curves.sweep import Sweeper, Task
from biasvar.data.frames import column_keys, drop_columns
from biasvar.decomposition.parts import Assessment
from biasvar.estimate import Array
from biasvar.models.references.matrix import needs_own_preprocessing, numeric_matrix
from biasvar.remedies.candidates import Against, DataProfile
from biasvar.remedies.scoring import Goal
from biasvar.remedies.screening import SearchFolds
from biasvar.rule import Verdict

OUTLIER = 5.5
"""Standard deviations that a normal sample of a few thousand rows almost never reaches."""
AGAINST: dict[Verdict, Against] = {Verdict.UNDERFIT: "bias", Verdict.OVERFIT: "variance"}


def profile_of(
    assessment: Assessment, verdict: Verdict, goal: Goal, plan: SearchFolds
) -> DataProfile:
    context, spec = assessment.found.context, assessment.found.spec
    data, model, screening_fold = context.data, spec.fresh(), plan.screening[0]
    last_step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    task = Task(screening_fold.train, screening_fold.test[:1], None, context.random_state)
    shape = Sweeper(context, spec, f"{last_step}regressor__any", [task]).shape
    features: Literal["table", "sparse", "own"] = "table"
    if sparse.issparse(data.X):
        features = "sparse"
    elif needs_own_preprocessing(drop_columns(data.X, context.dropped), model):
        features = "own"
    lacks_margins = bool(goal.scorers and data.n_classes and not spec.has_probabilities)
    return DataProfile(
        shape=replace(shape, rows=len(plan.final[0].train)),
        classes=data.n_classes,
        outputs=1 if data.y.ndim == 1 else data.y.shape[1],
        loss=context.loss.name,
        against=AGAINST.get(verdict, "both") if goal.metric is None else "both",
        features=features,
        skewed=data.classes is None and _is_skewed(data.y),
        converged=not any("Convergence" in text for text in assessment.found.trials.warnings),
        scored=bool(goal.scorers),
        shortcuts=not (goal.seconds or lacks_margins),
        drifting=data.time is not None and verdict == Verdict.UNDERFIT,
        outliers=features == "table"
        and _has_outliers(drop_columns(data.features(screening_fold.train), context.dropped)),
        dropped=tuple(column_keys(data.X, context.dropped)),
    )


def _is_skewed(y: Array) -> bool:
    return bool(y.min() >= 0 and y.mean() > 1.1 * np.median(y))


def _has_outliers(X: Any) -> bool:
    standardised = numeric_matrix(X)
    return isinstance(standardised, np.ndarray) and np.abs(standardised).max() > OUTLIER
