"""Models of other families, and blends."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sklearn import ensemble, linear_model, neighbors, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline

from biasvar.losses import Objective
from biasvar.models import estimators
from biasvar.models.encoder import MAX_LEVELS, TableEncoder
from biasvar.models.family import family_of, objective_settings
from biasvar.models.logistic import strengths
from biasvar.models.references.portfolio import MAX_BOOSTED_CLASSES, portfolio
from biasvar.models.spec import final_step
from biasvar.remedies.candidates import Against, Candidate, Group
from biasvar.remedies.code import FIRST_STEPS, Call, Edit, Member, Set
from biasvar.remedies.profile import DataProfile
from biasvar.remedies.tuning import ROUNDS, retuned

REFERENCE_TITLES = {
    "sparse linear": "a sparse linear model",
    "splines": "splines with interactions",
    "pruned tree": "a pruned tree",
    "normal classes": "a Gaussian mixture for each class",
    "kernel": "a Gaussian process",
}
"""The references that are offered as they are. The rest have a tuned scikit-learn twin below."""
MANY_ROWS = 4_000
"""From here forests are smaller, boosted trees larger, and a linear programme too slow."""
MULTI_OUTPUT = (
    linear_model.Ridge,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestRegressor,
    neighbors.KNeighborsRegressor,
)
LOSS_TITLES = {"absolute_error": "median", "poisson": "Poisson"}

ONE_HOT = Call(
    preprocessing.OneHotEncoder,
    handle_unknown="infrequent_if_exist",
    min_frequency=2,
    max_categories=MAX_LEVELS,
    sparse_output=False,
)
ORDINAL = Call(
    preprocessing.OrdinalEncoder,
    handle_unknown="use_encoded_value",
    unknown_value=-1,
    encoded_missing_value=-1,
)
IMPUTE = Call(SimpleImputer, strategy="median", add_indicator=True)
SCALE = Call(preprocessing.StandardScaler)


def other_groups(original: Candidate, profile: DataProfile) -> list[Group]:
    """Return models of other families, the cheapest first."""
    if profile.keep_family or profile.irreplaceable:
        return []
    makers = [_linear, _references, _forests, _boosting, _neighbours, _kernels]
    if profile.constrained:
        makers = [_forests, _boosting] if profile.shape.plain else []
    elif profile.reweighted:  # Only these take up the whole of a shift in the classes.
        makers = [_linear, _boosting, _kernels]
    swap = _Swapper(original, profile)
    return [group for make in makers for group in make(swap, profile)]


def slow_groups(original: Candidate, profile: DataProfile) -> list[Group]:
    """Return slower boosted models, for when a budget leaves time to spare."""
    if not other_groups(original, profile):
        return []
    return list(_boosting(_Swapper(original, profile), profile, slow=True))


def mean_of(members: Sequence[Candidate], weights: Sequence[float]) -> Candidate:
    """Return the weighted mean of some candidates."""
    named = [
        (f"member_{number}", Member(member.edits_taking_weights()))
        for number, member in enumerate(members, 1)
    ]
    if members[0].spec.task == "regression":
        return _blend(members, Call(ensemble.VotingRegressor, named, weights=list(weights)))
    call = Call(ensemble.VotingClassifier, named, voting="soft", weights=list(weights))
    return _blend(members, call)


def stack_of(members: Sequence[Candidate], weights: Sequence[float], bounded: bool) -> Candidate:
    """Return a blend whose weights need not sum to one. That of one member rescales it."""
    kind = estimators.BlendRegressor
    if members[0].spec.has_probabilities:
        kind = estimators.BlendClassifier  # type: ignore[assignment]
    params: dict[str, Any] = {"weights": list(weights)} | ({"bounded": True} if bounded else {})
    call = Call(kind, [Member(member.edits) for member in members], **params)
    return _blend(members, call, "recalibrated ")


def _blend(members: Sequence[Candidate], call: Call, manner: str = "") -> Candidate:
    names = [
        member.phrases.get("family")
        or (f"your model ({member.title})" if member.phrases else "your model")
        for member in members
    ]
    title = f"a {manner}blend of {', '.join(names[:-1])} and {names[-1]}"
    if len(names) == 1:
        title = f"{names[0]}, recalibrated"
    first = members[0]
    return Candidate(first.origin, first.weighted, (call,), {"blend": title}, "both", False)


class _Swapper:
    """Puts another estimator behind whatever turns the features into numbers."""

    def __init__(self, original: Candidate, profile: DataProfile) -> None:
        self.original, self.profile = original, profile
        self.own = final_step(original.origin.example)

    def __call__(
        self,
        title: str,
        against: Against,
        *steps: Call,
        categories: Call | None = ONE_HOT,
        partial: bool = False,
    ) -> Candidate:
        """Return the candidate that ends in `steps`.

        `categories` encodes those, and None asks for a `TableEncoder`. Only with `ONE_HOT` or None
        are numbers scaled. A `partial` model drops the columns that scikit-learn cannot read.
        """
        profile, (*first, last) = self.profile, steps
        family = last.kind is type(self.own) and not first
        if weights := profile.class_weight:
            if isinstance(weights, dict) and last.kind is ensemble.HistGradientBoostingClassifier:
                weights = dict(enumerate(weights.values()))  # It numbers the classes first.
            last = Call(last.kind, *last.args, **last.kwargs, class_weight=weights)
            title += " and your class weights" if " with " in title else " with your class weights"
        if profile.monotone:
            last = Call(last.kind, *last.args, **last.kwargs, monotonic_cst=profile.monotone)
            title = f"monotone {title.removeprefix('a ')}"
        if profile.outputs > 1 and last.kind not in MULTI_OUTPUT:
            last = Call(MultiOutputRegressor, last)
        front = self._front(categories, partial)
        named = [*front, *((step.kind.__name__.lower(), step) for step in first), ("model", last)]
        edit: Edit = Call(Pipeline, named) if len(named) > 1 else last
        if profile.front == "own":
            taken = self.original.origin.example.named_steps
            named = [(f"{name}{len(taken)}" if name in taken else name, s) for name, s in named]
            edit = Set({"steps": [FIRST_STEPS, *named]})
        return self.original.then("family", title, against, edit, family=family)

    def _front(self, categories: Call | None, partial: bool) -> list[tuple[str, Call]]:
        profile, table = self.profile, self.profile.table
        scale = categories in (ONE_HOT, None)
        if profile.front == "own" or profile.constrained:
            return [("scale", SCALE)] if scale and not profile.shape.sparse else []
        dropped = [*profile.dropped, *(table.unreadable if partial else ())]
        if profile.front == "table" and (categories is None or (table.unreadable and not partial)):
            options: dict[str, Any] = {} if scale else {"one_hot": False, "scale": False}
            options |= {"drop": dropped} if dropped else {}
            return [("encode", Call(TableEncoder, **options))]
        # Trees take the gaps that later rows may have as they come. Other models cannot.
        numbers = [("impute", IMPUTE)] * (table.missing or (scale and profile.front == "table"))
        numbers += [("scale", SCALE)] * (scale and profile.front == "table")
        blocks = [("categories", categories, list(table.categories))] * bool(table.categories)
        blocks += [("dropped", "drop", dropped)] * bool(dropped)  # type: ignore[list-item]
        if not blocks:
            return numbers
        steps = [step for _, step in numbers]
        rest = Call(make_pipeline, *steps) if len(steps) > 1 else next(iter(steps), "passthrough")
        return [("encode", Call(ColumnTransformer, blocks, remainder=rest))]


def _linear_model(profile: DataProfile) -> tuple[str, Call, Sequence[float]] | None:
    """Return the title of the linear model for the objective, the model, and penalties to try."""
    quantile, power = profile.objective.quantile, profile.objective.power
    if profile.classes:
        return "logistic regression", Call(linear_model.LogisticRegression, max_iter=300), ()
    if profile.any_mean:
        return "ridge regression", Call(linear_model.Ridge), ()
    if quantile is None:
        model = Call(linear_model.TweedieRegressor, power=power, link="log", max_iter=300)
        return "log-linear regression", model, (1e-4, 1e-3, 0.01, 0.1)
    if profile.shape.rows > MANY_ROWS or profile.shape.sparse:
        return None
    model = Call(linear_model.QuantileRegressor, quantile=quantile)
    return "quantile regression", model, (1e-4, 0.01)


def _linear(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    if found := _linear_model(profile):
        title, model, penalties = found
        yield retuned("linear", swap(title, "variance", model), profile, penalties, scaled=True)


def _kernels(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    found = _linear_model(profile)
    if not found or profile.shape.sparse or profile.front == "sparse":
        return
    if profile.objective.quantile and not profile.any_mean:
        return
    title, model, penalties = found
    features = Call(Nystroem, n_components=min(200, profile.shape.rows // 2), random_state=0)
    usual = profile.by_task(
        (0.003, 0.03, 0.1, 0.3, 1.0, 3.0), strengths((1.0, 3.0, 10.0, 30.0, 100.0))
    )
    base = swap(f"kernel {title}", profile.against, features, model)
    yield retuned("nystroem", base, profile, penalties[:2] or usual)


def _references(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    if profile.objective.power:  # They may predict zero or less, where a deviance is infinite.
        return
    kind = profile.by_task(estimators.ReferenceRegressor, estimators.ReferenceClassifier)
    shift = {} if profile.any_mean else {"quantile": profile.objective.quantile}
    members = portfolio(profile.classes)

    def group(key: str, name: str, title: str, *first: Call) -> Group:
        title += f" shifted to quantile {shift['quantile']:g}" if shift else ""
        title += f" that reads {members[name].rows:,} rows" * (profile.rows > members[name].rows)
        model = Call(kind, name, **shift)
        return Group(key, [swap(title, profile.against, *first, model, categories=None)])

    for name in filter(REFERENCE_TITLES.get, members):
        yield group(name, name, REFERENCE_TITLES[name])
    if profile.table.outliers and profile.front == "table":
        quantiles = min(50, profile.shape.rows // 8)
        ranks = Call(preprocessing.QuantileTransformer, n_quantiles=quantiles, random_state=0)
        yield group("ranks", "kernel", "a Gaussian process on ranks", ranks, SCALE)


def _forests(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    if not profile.any_mean and profile.objective.quantile:
        return
    wide = profile.shape.sparse or profile.shape.columns > 100
    shared: dict[str, Any] = {} if profile.any_mean else {"criterion": "poisson"}
    shared |= {
        "n_estimators": 40 if profile.shape.rows > MANY_ROWS else 80,
        "max_features": "sqrt" if wide else 0.6,
        "random_state": 0,
    }
    kind = profile.by_task(ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier)
    extra = Call(kind, min_samples_leaf=1 if profile.classes > 3 else 2, **shared)
    yield Group("extra trees", [swap("extra trees", profile.against, extra, categories=ORDINAL)])
    if family_of(swap.own).kind == "tree":
        kind = profile.by_task(ensemble.RandomForestRegressor, ensemble.RandomForestClassifier)
        forest = Call(kind, min_samples_leaf=3, **shared)
        yield Group("forest", [swap("a random forest", "variance", forest, categories=ORDINAL)])


def _boosting(swap: _Swapper, profile: DataProfile, slow: bool = False) -> Iterator[Group]:
    sparse = profile.front == "sparse" or (profile.front == "own" and profile.shape.sparse)
    if sparse or profile.classes > MAX_BOOSTED_CLASSES:
        return
    large = profile.shape.rows > MANY_ROWS
    small, big = (4, 0.15), (31 if large else 12, 0.08)
    if slow:
        small, big = (7, 0.07), (63 if large else 20, 0.03)
    by_target = ORDINAL
    if profile.outputs == 1:
        folds = Call(KFold, shuffle=True, random_state=0)
        target: dict[str, Any] = {} if profile.classes else {"target_type": "continuous"}
        by_target = Call(preprocessing.TargetEncoder, **target, cv=folds)
    # A log link suits a skewed target, so one model of the two tries it.
    skewed = profile.skewed and profile.objective == Objective() and not slow
    objective = Objective(power=1) if skewed else profile.objective
    yield _boosted(swap, *small, objective, by_target, slow)
    yield _boosted(swap, *big, profile.objective, ORDINAL, slow)
    table = profile.table
    readable = table.numbers or table.categories
    if profile.front == "table" and table.unreadable and readable and not slow:
        yield _boosted(swap, *big, profile.objective, ORDINAL, slow, partial=True)


def _boosted(
    swap: _Swapper,
    leaves: int,
    rate: float,
    objective: Objective,
    categories: Call,
    slow: bool,
    partial: bool = False,
) -> Group:
    profile = swap.profile
    rows = profile.shape.rows
    kind = profile.by_task(
        ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
    )
    trained: dict[str, Any] = {}
    if objective != Objective():
        # scikit-learn has no Tweedie loss. Poisson's estimates the same mean, on the same scale.
        trained = objective_settings(kind(), objective) or {"loss": "poisson"}
    model = Call(
        kind,
        **trained,
        learning_rate=rate,
        max_leaf_nodes=leaves,
        min_samples_leaf=max(min(rows // (160 if slow else 80), 20), 2),
        max_features=0.5,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    )
    loss = trained.get("loss", "")
    title = f"{LOSS_TITLES.get(loss, loss)} boosting with {leaves} leaves".lstrip()
    title += " on the numbers and categories alone" * partial
    most = (400 if rows > MANY_ROWS else 200) * (3 if slow else 1)
    rounds = [count for count in ROUNDS if count <= most / max(profile.classes - 2, 1) ** 0.5]
    base = swap(title, profile.against, model, categories=categories, partial=partial)
    tried = rounds if profile.outputs == 1 else rounds[-4:-3]
    group = retuned(f"boosting {leaves} {partial}", base, profile, tried)
    return replace(group, needs_rows=leaves > 7 and not partial)


def _neighbours(swap: _Swapper, profile: DataProfile) -> Iterator[Group]:
    if profile.front != "table" or not profile.any_mean or swap.original.weighted:
        return
    kind = profile.by_task(neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier)
    near = swap("nearest neighbours", profile.against, Call(kind, weights="distance"))
    counts = [k for k in (3, 6, 12, 25, 50) if k < profile.shape.rows / 4]
    yield retuned("neighbours", near, profile, counts or [1])
