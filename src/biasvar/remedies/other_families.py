"""Models of other families, and blends."""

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
from biasvar.remedies.candidates import Against, Candidate, DataProfile, Group, retuned
from biasvar.remedies.code import FIRST_STEPS, Call, Member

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


def other_groups(original: Candidate, profile: DataProfile) -> list[Group]:
    """Return models of other families, the cheapest first."""
    swap = _Swapper(original, profile)
    makers = (_linear, _references, _forests, _boosting, _local)
    return [group for make in makers for group in make(swap, profile)]


def slow_groups(original: Candidate, profile: DataProfile) -> list[Group]:
    """Return slower models, for when a budget leaves time to spare."""
    return list(_boosting(_Swapper(original, profile), profile, patient=True))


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

    def __init__(self, original: Candidate, profile: DataProfile) -> None:
        self.original, self.profile = original, profile
        self.own = type(final_step(original.model()))

    def __call__(
        self, title: str, against: Against, *steps: Call, trees: bool = False, single: bool = False
    ) -> Candidate:
        *first, last = steps
        family = last.kind is self.own
        if single and self.profile.outputs > 1:
            last = Call(MultiOutputRegressor, last)
        front: list[Any] = []
        if self.profile.features == "own":
            front = [FIRST_STEPS]
        elif self.profile.features == "table":
            settings: dict[str, Any] = {"one_hot": False, "scale": False} if trees else {}
            if self.profile.dropped:
                settings["drop"] = list(self.profile.dropped)
            front = [("encode", Call(TableEncoder, **settings))]
        elif self.profile.dropped:
            dropped = [("dropped", "drop", list(self.profile.dropped))]
            front = [("columns", Call(ColumnTransformer, dropped, remainder="passthrough"))]
        name = "new_model" if self.profile.features == "own" else "model"
        named = [*front, *((step.kind.__name__.lower(), step) for step in first), (name, last)]
        edit = Call(Pipeline, named) if len(named) > 1 else last
        return self.original.then("family", title, against, edit, family=family and not first)


def _unit(profile: DataProfile) -> Shape:
    return replace(profile.shape, feature_variance=1.0)


def _linear(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    model = profile.by_task(
        Call(linear_model.Ridge), Call(linear_model.LogisticRegression, max_iter=300)
    )
    title = profile.by_task("ridge regression", "logistic regression")
    yield retuned("linear", swap(title, "variance", model), profile, _unit(profile))


def _references(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    kind = profile.by_task(ReferenceRegressor, ReferenceClassifier)
    for name in portfolio(profile.classes, profile.loss):
        if name in REFERENCE_TITLES:
            title = REFERENCE_TITLES[name]
            yield Group(name, [swap(title, profile.against, Call(kind, name), single=True)])
    if profile.outliers:
        ranks = Call(
            QuantileTransformer, n_quantiles=min(50, profile.shape.rows // 8), random_state=0
        )
        steps = ranks, Call(StandardScaler), Call(kind, "kernel")
        title = "a Gaussian process on ranks"
        yield Group("ranks", [swap(title, profile.against, *steps, single=True)])


def _forests(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    size = 40 if profile.shape.rows > MANY_ROWS else 80
    wide = profile.features != "table" or profile.shape.columns > 100
    shared = {"max_features": "sqrt" if wide else 0.6, "random_state": 0}
    kind = profile.by_task(ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier)
    extra = Call(
        kind, n_estimators=size, min_samples_leaf=1 if profile.classes > 3 else 2, **shared
    )
    yield Group(
        "extra trees", [swap("extra trees", profile.against, extra, trees=True)], hungry=True
    )
    if issubclass(swap.own, tree.BaseDecisionTree):
        kind = profile.by_task(ensemble.RandomForestRegressor, ensemble.RandomForestClassifier)
        forest = Call(kind, n_estimators=size, min_samples_leaf=3, **shared)
        yield Group("forest", [swap("a random forest", "variance", forest, trees=True)])


def _boosting(swap: _Swapper, profile: DataProfile, patient: bool = False) -> Iterator[Group]:
    sparse = profile.features != "table" and profile.shape.sparse
    if sparse or profile.classes > MOST_BOOSTED_CLASSES:
        return
    rows = profile.shape.rows
    kind = profile.by_task(
        ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
    )
    objective = {"absolute": "absolute_error", "poisson": "poisson"}.get(profile.loss)
    most = (
        (400 if rows > MANY_ROWS else 200)
        * (3 if patient else 1)
        / max(profile.classes - 2, 1) ** 0.5
    )
    rounds = [count for count in ROUNDS if count <= most]
    shared = {"max_features": 0.5, "l2_regularization": 1.0, "early_stopping": False}
    sizes = ((4, 0.15), (31 if rows > MANY_ROWS else 12, 0.08))
    for leaves, rate in ((7, 0.07), (63 if rows > MANY_ROWS else 20, 0.03)) if patient else sizes:
        loss = objective or ("poisson" if profile.skewed and leaves == 4 else None)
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
        base = swap(title, profile.against, model, trees=True, single=True)
        settings = rounds if profile.outputs == 1 else rounds[-4:-3]
        yield replace(retuned(title, base, profile, settings=settings), hungry=leaves > 4)


def _local(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    if profile.features != "table":
        return
    kind = profile.by_task(neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier)
    near = swap("nearest neighbours", profile.against, Call(kind, weights="distance"))
    counts = [k for k in (3, 6, 12, 25, 50) if k < profile.shape.rows / 4]
    yield retuned("neighbours", near, profile, settings=counts or [1])
    if profile.classes:
        features = Call(Nystroem, n_components=min(200, profile.shape.rows // 2), random_state=0)
        model = Call(linear_model.LogisticRegression, max_iter=300)
        base = swap("kernel logistic regression", profile.against, features, model)
        yield retuned(
            "kernel logistic", base, profile, settings=strengths((1.0, 3.0, 10.0, 30.0, 100.0))
        )
