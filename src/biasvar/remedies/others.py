"""Changes to another family of model, and blends of the best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.compose import ColumnTransformer
from sklearn.kernel_approximation import Nystroem
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from biasvar.models.encoder import TableEncoder
from biasvar.models.estimators import (
    BlendClassifier,
    BlendRegressor,
    ReferenceClassifier,
    ReferenceRegressor,
)
from biasvar.models.knob import Shape
from biasvar.models.logistic import strengths
from biasvar.models.references.portfolio import portfolio
from biasvar.models.spec import final_step
from biasvar.remedies.candidate import Against, Candidate, Idea, Situation
from biasvar.remedies.edits import FIRST_STEPS, Call, Member
from biasvar.remedies.tuning import retuned

REFERENCE_TITLES = {
    "sparse linear": "a sparse linear model",
    "splines": "splines with interactions",
    "pruned tree": "a pruned tree",
    "normal classes": "a Gaussian mixture for each class",
    "kernel": "a Gaussian process",
}
"""The references that are offered as they are. The rest have a tuned scikit-learn twin below."""
ROUNDS = (5, 10, 15, 20, 30, 40, 55, 75, 100, 130, 160, 200, 300, 400, 600, 900, 1200)
MANY_ROWS = 4_000
MOST_BOOSTED_CLASSES = 12


def other_ideas(original: Candidate, situation: Situation) -> list[Idea]:
    """Return models of other families, the cheapest first."""
    swap = _Swapper(original, situation)
    makers = (_linear, _references, _forests, _boosting, _local)
    return [idea for make in makers for idea in make(swap, situation)]


def patient_ideas(original: Candidate, situation: Situation) -> list[Idea]:
    """Return slower models, for when a budget leaves time to spare."""
    return list(_boosting(_Swapper(original, situation), situation, patient=True))


def blend_of(
    members: Sequence[Candidate], weights: Sequence[float], classes: int, bounded: bool = False
) -> Candidate:
    """Return the weighted blend of some candidates. A blend of one rescales its predictions."""
    kind = BlendClassifier if classes else BlendRegressor
    params: dict[str, Any] = {"weights": list(weights)} | ({"bounded": True} if bounded else {})
    call = Call(kind, [Member(member.edits) for member in members], **params)
    names = list(dict.fromkeys(map(_short_name, members)))
    title = f"a blend of {', '.join(names[:-1])} and {names[-1]}"
    if len(names) == 1:
        title = f"{names[0]}, recalibrated"
    return Candidate(members[0].origin, (call,), {"family": title}, "both", keeps_family=False)


def _short_name(member: Candidate) -> str:
    if "family" in member.phrases:
        return member.phrases["family"]
    return (
        f"your model with {next(iter(member.phrases.values()))}" if member.phrases else "your model"
    )


class _Swapper:
    """Puts another estimator behind whatever turns the features into numbers."""

    def __init__(self, original: Candidate, situation: Situation) -> None:
        self.original, self.situation = original, situation
        self.own = type(final_step(original.model()))

    def __call__(
        self, title: str, against: Against, *steps: Call, trees: bool = False, single: bool = False
    ) -> Candidate:
        *first, last = steps
        family = last.kind is self.own
        if single and self.situation.outputs > 1:
            last = Call(MultiOutputRegressor, last)
        front: list[Any] = []
        if self.situation.features == "own":
            front = [FIRST_STEPS]
        elif self.situation.features == "table":
            settings: dict[str, Any] = {"one_hot": False, "scale": False} if trees else {}
            if self.situation.dropped:
                settings["drop"] = list(self.situation.dropped)
            front = [("encode", Call(TableEncoder, **settings))]
        elif self.situation.dropped:
            dropped = [("dropped", "drop", list(self.situation.dropped))]
            front = [("columns", Call(ColumnTransformer, dropped, remainder="passthrough"))]
        name = "new_model" if self.situation.features == "own" else "model"
        named = [*front, *((step.kind.__name__.lower(), step) for step in first), (name, last)]
        edit = Call(Pipeline, named) if len(named) > 1 else last
        return self.original.then("family", title, against, edit, family=family and not first)


def _unit(situation: Situation) -> Shape:
    return replace(situation.shape, feature_variance=1.0)


def _linear(swap: _Swapper, situation: Situation) -> Iterator[Idea]:
    model = situation.pick(
        Call(linear_model.Ridge), Call(linear_model.LogisticRegression, max_iter=300)
    )
    title = situation.pick("ridge regression", "logistic regression")
    yield retuned("linear", swap(title, "variance", model), situation, _unit(situation))


def _references(swap: _Swapper, situation: Situation) -> Iterator[Idea]:
    kind = situation.pick(ReferenceRegressor, ReferenceClassifier)
    for name in portfolio(situation.classes, situation.loss):
        if name in REFERENCE_TITLES:
            title = REFERENCE_TITLES[name]
            yield Idea(name, [swap(title, situation.against, Call(kind, name), single=True)])
    if situation.outliers:
        ranks = Call(
            QuantileTransformer, n_quantiles=min(50, situation.shape.rows // 8), random_state=0
        )
        steps = ranks, Call(StandardScaler), Call(kind, "kernel")
        title = "a Gaussian process on ranks"
        yield Idea("ranks", [swap(title, situation.against, *steps, single=True)])


def _forests(swap: _Swapper, situation: Situation) -> Iterator[Idea]:
    size = 40 if situation.shape.rows > MANY_ROWS else 80
    wide = situation.features != "table" or situation.shape.columns > 100
    shared = {"max_features": "sqrt" if wide else 0.6, "random_state": 0}
    kind = situation.pick(ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier)
    extra = Call(
        kind, n_estimators=size, min_samples_leaf=1 if situation.classes > 3 else 2, **shared
    )
    yield Idea(
        "extra trees", [swap("extra trees", situation.against, extra, trees=True)], hungry=True
    )
    if issubclass(swap.own, tree.BaseDecisionTree):
        kind = situation.pick(ensemble.RandomForestRegressor, ensemble.RandomForestClassifier)
        forest = Call(kind, n_estimators=size, min_samples_leaf=3, **shared)
        yield Idea("forest", [swap("a random forest", "variance", forest, trees=True)])


def _boosting(swap: _Swapper, situation: Situation, patient: bool = False) -> Iterator[Idea]:
    sparse = situation.features != "table" and situation.shape.sparse
    if sparse or situation.classes > MOST_BOOSTED_CLASSES:
        return
    rows = situation.shape.rows
    kind = situation.pick(
        ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
    )
    objective = {"absolute": "absolute_error", "poisson": "poisson"}.get(situation.loss)
    most = (
        (400 if rows > MANY_ROWS else 200)
        * (3 if patient else 1)
        / max(situation.classes - 2, 1) ** 0.5
    )
    rounds = [count for count in ROUNDS if count <= most]
    shared = {"max_features": 0.5, "l2_regularization": 1.0, "early_stopping": False}
    sizes = ((4, 0.15), (31 if rows > MANY_ROWS else 12, 0.08))
    for leaves, rate in ((7, 0.07), (63 if rows > MANY_ROWS else 20, 0.03)) if patient else sizes:
        loss = objective or ("poisson" if situation.skewed and leaves == 4 else None)
        model = Call(
            kind,
            **({"loss": loss} if loss else {}),
            learning_rate=rate,
            max_leaf_nodes=leaves,
            min_samples_leaf=max(min(rows // (160 if patient else 80), 20), 2),
            **shared,
            random_state=0,
        )
        title = f"boosting with {leaves} leaves"
        base = swap(title, situation.against, model, trees=True, single=True)
        settings = rounds if situation.outputs == 1 else rounds[-4:-3]
        yield replace(retuned(title, base, situation, settings=settings), hungry=leaves > 4)


def _local(swap: _Swapper, situation: Situation) -> Iterator[Idea]:
    if situation.features != "table":
        return
    kind = situation.pick(neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier)
    near = swap("nearest neighbours", situation.against, Call(kind, weights="distance"))
    counts = [k for k in (3, 6, 12, 25, 50) if k < situation.shape.rows / 4]
    yield retuned("neighbours", near, situation, settings=counts or [1])
    if situation.classes:
        features = Call(Nystroem, n_components=min(200, situation.shape.rows // 2), random_state=0)
        model = Call(linear_model.LogisticRegression, max_iter=300)
        base = swap("kernel logistic regression", situation.against, features, model)
        yield retuned(
            "kernel logistic", base, situation, settings=strengths((1.0, 3.0, 10.0, 30.0, 100.0))
        )
