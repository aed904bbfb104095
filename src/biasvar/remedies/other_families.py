"""Models of other families."""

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
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.code import FIRST_STEPS, Call, Edit, Set, new_steps
from biasvar.remedies.own_family import ROUNDS, retuned
from biasvar.remedies.profile import Profile
from biasvar.remedies.result import Against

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


def other_groups(profile: Profile, slow: bool = False) -> list[Group]:
    """Return models of other families, the cheapest first.

    `slow` asks for slower boosted models instead, for when a budget leaves time to spare.
    """
    unusable = profile.constrained and not profile.shape.plain
    if profile.keep_family or profile.irreplaceable or unusable:
        return []
    if slow:
        return list(_boosting(profile, slow=True))
    makers = [_linear, _references, _forests, _boosting, _neighbours, _kernels]
    if profile.constrained:
        makers = [_forests, _boosting]
    elif profile.reweighted:  # Only these take up the whole of a shift in the classes.
        makers = [_linear, _boosting, _kernels]
    return [group for make in makers for group in make(profile)]


def _replacement(
    profile: Profile,
    title: str,
    *steps: Call,
    against: Against | None = None,
    categories: Call | None = ONE_HOT,
    partial: bool = False,
) -> Candidate:
    """Return the candidate that turns the features into numbers, and then ends in `steps`.

    `categories` encodes those, and None asks for a `TableEncoder`. Only with `ONE_HOT` or None
    are numbers scaled. A `partial` model drops the columns that scikit-learn cannot read.
    """
    own, (*first, last) = profile.original.origin.example, steps
    family = last.kind is type(final_step(own)) and not first
    if weights := profile.class_weight:
        if isinstance(weights, dict) and last.kind is ensemble.HistGradientBoostingClassifier:
            weights = dict(enumerate(weights.values()))  # It numbers the classes first.
        last = last.with_params(class_weight=weights)
        title += " and your class weights" if " with " in title else " with your class weights"
    if profile.monotone:
        last = last.with_params(monotonic_cst=profile.monotone)
        title = f"monotone {title.removeprefix('a ')}"
    if profile.outputs > 1 and last.kind not in MULTI_OUTPUT:
        last = Call(MultiOutputRegressor, last)
    named = _encoding(profile, categories, partial)
    named += [*((step.kind.__name__.lower(), step) for step in first), ("model", last)]
    edit: Edit = Call(Pipeline, named) if len(named) > 1 else last
    if profile.front == "own":
        edit = Set({"steps": [FIRST_STEPS, *new_steps(own, named)]})
    return profile.original.then("family", title, against or profile.against, edit, family=family)


def _encoding(profile: Profile, categories: Call | None, partial: bool) -> list[tuple[str, Call]]:
    table, scale = profile.table, categories in (ONE_HOT, None)
    if profile.front == "own" or profile.constrained:
        return [("scale", SCALE)] if scale and not profile.shape.sparse else []
    dropped = [*profile.dropped, *(table.unreadable if partial else ())]
    if profile.front == "table" and (categories is None or (table.unreadable and not partial)):
        options: dict[str, Any] = {} if scale else {"one_hot": False, "scale": False}
        options |= {"drop": dropped} if dropped else {}
        return [("encode", Call(TableEncoder, **options))]
    # Trees take the gaps that later rows may have as they come. Other models cannot.
    numbers = [("impute", IMPUTE)] if table.missing else []
    if scale and profile.front == "table":
        numbers = [("impute", IMPUTE), ("scale", SCALE)]
    blocks = [("categories", categories, list(table.categories)), ("dropped", "drop", dropped)]
    if not (blocks := [block for block in blocks if block[2]]):
        return numbers
    steps = [step for _, step in numbers]
    rest = Call(make_pipeline, *steps) if len(steps) > 1 else next(iter(steps), "passthrough")
    return [("encode", Call(ColumnTransformer, blocks, remainder=rest))]


def _linear_model(profile: Profile) -> tuple[str, Call, Sequence[float]] | None:
    """Return the title of the linear model for the objective, the model, and penalties to try."""
    quantile, power = profile.quantile, profile.objective.power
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


def _linear(profile: Profile) -> Iterator[Group]:
    if found := _linear_model(profile):
        title, model, penalties = found
        base = _replacement(profile, title, model, against="variance")
        yield retuned("linear", base, profile, penalties, scaled=True)


def _kernels(profile: Profile) -> Iterator[Group]:
    found = _linear_model(profile)
    if not found or profile.shape.sparse or profile.front == "sparse" or profile.quantile:
        return
    title, model, penalties = found
    features = Call(Nystroem, n_components=min(200, profile.shape.rows // 2), random_state=0)
    usual = profile.by_task(
        (0.003, 0.03, 0.1, 0.3, 1.0, 3.0), strengths((1.0, 3.0, 10.0, 30.0, 100.0))
    )
    base = _replacement(profile, f"kernel {title}", features, model)
    yield retuned("nystroem", base, profile, penalties[:2] or usual)


def _references(profile: Profile) -> Iterator[Group]:
    if profile.objective.power:  # They may predict zero or less, where a deviance is infinite.
        return
    kind = profile.by_task(estimators.ReferenceRegressor, estimators.ReferenceClassifier)
    shift = {"quantile": profile.quantile} if profile.quantile else {}
    members = portfolio(profile.classes)

    def group(key: str, name: str, title: str, *first: Call) -> Group:
        title += f" shifted to quantile {shift['quantile']:g}" if shift else ""
        title += f" that reads {members[name].rows:,} rows" * (profile.rows > members[name].rows)
        model = Call(kind, name, **shift)
        return Group(key, [_replacement(profile, title, *first, model, categories=None)])

    for name in filter(REFERENCE_TITLES.get, members):
        yield group(name, name, REFERENCE_TITLES[name])
    if profile.table.outliers:
        quantiles = min(50, profile.shape.rows // 8)
        ranks = Call(preprocessing.QuantileTransformer, n_quantiles=quantiles, random_state=0)
        yield group("ranks", "kernel", "a Gaussian process on ranks", ranks, SCALE)


def _forests(profile: Profile) -> Iterator[Group]:
    if profile.quantile:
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
    yield Group("extra trees", [_replacement(profile, "extra trees", extra, categories=ORDINAL)])
    if family_of(final_step(profile.original.origin.example)).kind == "tree":
        kind = profile.by_task(ensemble.RandomForestRegressor, ensemble.RandomForestClassifier)
        forest = Call(kind, min_samples_leaf=3, **shared)
        title = "a random forest"
        candidate = _replacement(profile, title, forest, against="variance", categories=ORDINAL)
        yield Group("forest", [candidate])


def _boosting(profile: Profile, slow: bool = False) -> Iterator[Group]:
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
    yield _boosted(profile, *small, objective, by_target, slow)
    yield _boosted(profile, *big, profile.objective, ORDINAL, slow)
    table = profile.table
    if table.unreadable and (table.numbers or table.categories) and not slow:
        yield _boosted(profile, *big, profile.objective, ORDINAL, slow, partial=True)


def _boosted(
    profile: Profile,
    leaves: int,
    rate: float,
    objective: Objective,
    categories: Call,
    slow: bool,
    partial: bool = False,
) -> Group:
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
    base = _replacement(profile, title, model, categories=categories, partial=partial)
    tried = rounds if profile.outputs == 1 else rounds[-4:-3]
    group = retuned(f"boosting {leaves} {partial}", base, profile, tried)
    return replace(group, needs_rows=leaves > 7 and not partial)


def _neighbours(profile: Profile) -> Iterator[Group]:
    if profile.front != "table" or not profile.any_mean or profile.original.weighted:
        return
    kind = profile.by_task(neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier)
    near = _replacement(profile, "nearest neighbours", Call(kind, weights="distance"))
    counts = [k for k in (3, 6, 12, 25, 50) if k < profile.shape.rows / 4]
    yield retuned("neighbours", near, profile, counts or [1])
