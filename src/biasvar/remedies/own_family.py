"""Changes that start from the user's own model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sklearn import ensemble, feature_selection, linear_model, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from biasvar.models.dials import Dial, dials_of, with_default_members
from biasvar.models.encoder import TableEncoder
from biasvar.models.family import (
    family_of,
    objective_settings,
    package_of,
    parts,
    settings,
    spelling,
)
from biasvar.models.knobs import DEGREE, ITERATIONS, L1_SHARE, RATE, SIZE
from biasvar.models.logistic import RETIRED, strengths
from biasvar.models.paths.sweep import has_path
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.code import (
    FIRST_STEPS,
    LAST_MODEL,
    LAST_STEP,
    WHOLE,
    Call,
    Edit,
    Set,
    new_steps,
)
from biasvar.remedies.profile import Profile
from biasvar.remedies.result import Against

SCALERS = (preprocessing.StandardScaler, preprocessing.RobustScaler, preprocessing.MinMaxScaler)
MOST_TERMS = 600
"""The widest expansion of the features that is tried."""
ROWS_TO_SPLIT = 10
"""The rows of its rarest class that a model needs to make validation splits of its own."""
COLUMN_SHARES = ("colsample_bytree", "max_features", "rsm")
REFITS = 4
"""Settings tried for a knob that has no path."""
BOOSTED_REFITS = 2
"""The same for a boosted model, whose fits give every number of rounds too. It is one each way
where the diagnosis favours neither."""
ROUNDS = (5, 10, 15, 20, 30, 40, 55, 75, 100, 130, 160, 200, 250, 300, 400, 600, 900, 1200)


class FinalEstimator:
    """The estimator at the end of a candidate's pipelines and target transforms.

    Attributes
    ----------
    prefix
        What the names of its parameters begin with in the whole `model`.
    """

    def __init__(self, base: Candidate) -> None:
        self.base, self.model = base, base.model()
        self.estimator, self.prefix = self.model, ""
        while isinstance(outer := self.estimator, Pipeline | TransformedTargetRegressor):
            name, self.estimator = (
                outer.steps[-1] if isinstance(outer, Pipeline) else ("regressor", outer.regressor)
            )
            self.prefix += f"{name}__"
        self.settings, self.kind = settings(self.estimator), family_of(self.estimator).kind
        self.in_sklearn = package_of(type(self.estimator)) == "sklearn"

    def has(self, *kinds: type) -> bool:
        return any(isinstance(part, kinds) for part in parts(self.model).values())

    def with_settings(self, against: Against | None, **params: Any) -> Candidate:
        changed = self.base
        for name, value in params.items():
            changed = changed.set(self.prefix + spelling(self.estimator, name), value, against)
        return changed

    def swap(self, estimator: Call) -> Edit:
        return Set({self.prefix.removesuffix("__"): estimator}) if self.prefix else estimator

    def wrap(self, kind: type, **params: Any) -> Edit:
        if isinstance(self.model, Pipeline):
            return Set({self.model.steps[-1][0]: Call(kind, LAST_MODEL, **params)})
        return Call(kind, WHOLE, **params)

    def insert(self, **steps: Call) -> Edit:
        """Put steps before the last. A pipeline keeps its type, and so any samplers."""
        if not isinstance(self.model, Pipeline):
            return Call(Pipeline, [*steps.items(), ("model", WHOLE)])
        return Set({"steps": [FIRST_STEPS, *new_steps(self.model, steps.items()), LAST_STEP]})


def own_groups(base: Candidate, profile: Profile) -> list[Group]:
    """Return the changes to a model that suit the diagnosis, its knobs first."""
    if not hasattr(base.model(), "set_params"):
        return []
    final = FinalEstimator(base)
    makers = [_knobs, _objective, _options, _penalties]
    if not (profile.takes_arguments or base.origin.pairwise or base.origin.target == "as given"):
        makers += [_features, _wrappers]
    return [group for make in makers for group in make(final, profile) if group.candidates]


def retuned(
    key: str, base: Candidate, profile: Profile, values: Sequence[Any] = (), scaled: bool = False
) -> Group:
    """Sweep the main knob of a changed model if one fit gives it, or if `values` are given.

    `scaled` says that the change gives the features unit variance.
    """
    model = base.model()
    dial = next((dial for dial in dials_of(model) if dial.knob is not DEGREE), None)
    if dial is None or dial.knob is None:
        return Group(key, [base])
    shape = replace(profile.shape, feature_variance=1.0) if scaled else profile.shape
    grid = list(values or dial.knob.grid(shape))
    shared = has_path(model, dial.path, grid)
    if shared and profile.paths:
        return Group(key, [base.set(dial.path, value) for value in grid], dial.path, grid)
    if shared or values:
        return Group(key, [base.set(dial.path, value) for value in _spaced(grid, REFITS - 1)])
    return Group(key, [base])


def _knobs(final: FinalEstimator, profile: Profile) -> Iterator[Group]:
    dials = dials_of(with_default_members(final.base.model()))
    if final.kind == "boosting" and profile.paths and dials:
        # XGBoost reports its default of 100 rounds as None.
        rounds = replace(dials[0], current=dials[0].current or 100)
        if has_path(final.model, rounds.path, [rounds.current]):
            yield from _boosting_knobs(final, rounds, dials[1:], profile)
            return
    for dial in dials:
        # The solver decides which penalties are possible, and more iterations are an option below.
        by_solver = dial.knob is L1_SHARE and profile.classes
        if dial.knob is not ITERATIONS and not by_solver and str(dial.current) != RETIRED:
            yield _turned(_with_named_member(final.base, dial), dial, profile)


def _with_named_member(base: Candidate, dial: Dial) -> Candidate:
    """Spell out bagging's default tree, if the knob is one of the tree's."""
    owner = dial.path.rpartition("__")[0]
    if base.model().get_params().get(owner, base) is not None:
        return base
    member = with_default_members(base.model()).get_params()[owner]
    return replace(base, edits=(*base.edits, Set({owner: Call(type(member))})))


def _boosting_knobs(
    final: FinalEstimator, rounds: Dial, dials: list[Dial], profile: Profile
) -> Iterator[Group]:
    """The best number of rounds depends on every other knob, and one fit gives them all."""
    yield _turned(final.base, rounds, profile)
    by_leaves = any("leaves" in dial.name or "leaf_nodes" in dial.name for dial in dials)
    share = next((name for name in COLUMN_SHARES if name in final.settings), "")
    samples = final.settings.get(share, 0) in (None, 1) and profile.shape.columns > 2
    sampled = final.with_settings("variance", **{share: 0.6}) if samples else None
    for dial in dials:
        if dial.knob is RATE and dial.current and sampled and profile.against != "bias":
            sampled = sampled.set(dial.path, dial.current / 2)
        elif not (by_leaves and dial.name == "max_depth" and dial.current in (None, -1)):
            sides = _sides(dial, profile)
            count = len(set(sides.values())) if profile.against == "both" else BOOSTED_REFITS
            for setting, side in _some(dial, sides, profile, count).items():
                stem = final.base.set(dial.path, setting, side)
                yield _over_rounds(f"{dial.name}={setting}", stem, rounds)
    if sampled:
        yield replace(_over_rounds("column sampling", sampled, rounds, 1.5), needs_rows=True)


def _turned(base: Candidate, dial: Dial, profile: Profile) -> Group:
    """Try a knob's whole range if one fit gives it, or else a few steps the likely way."""
    sides = _sides(dial, profile)
    shared = profile.paths and has_path(base.model(), dial.path, list(sides))
    if not shared:
        sides = _some(dial, sides, profile, REFITS)
    key = (dial.knob and dial.knob.alias) or dial.name
    candidates = [base.set(dial.path, setting, side) for setting, side in sides.items()]
    return Group(key, candidates, dial.path, list(sides)) if shared else Group(key, candidates)


def _over_rounds(key: str, stem: Candidate, rounds: Dial, stretch: float = 1) -> Group:
    """Try a boosted model at up to `stretch` times its own number of rounds."""
    own = rounds.current
    counts = sorted({own, *(count for count in ROUNDS if own / 10 <= count <= stretch * own)})
    candidates = [stem if count == own else stem.set(rounds.path, count) for count in counts]
    return Group(key, candidates, rounds.path, counts, stem)


def _sides(dial: Dial, profile: Profile) -> dict[Any, Against]:
    """Return the knob's other settings, each with the part of the error that it would lower."""
    assert dial.knob is not None
    grid = [dial.setting(number) for number in dial.knob.grid(profile.shape)]
    sides = {s: _side(dial, s, None in grid) for s in grid if repr(s) != repr(dial.current)}
    if dial.knob is SIZE:
        return {setting: "variance" for setting, side in sides.items() if side == "bias"}
    return {s: side for s, side in sides.items() if not (profile.drifting and side == "variance")}


def _side(dial: Dial, setting: Any, none_is_a_setting: bool) -> Against:
    new, old = dial.complexity(setting), dial.complexity(dial.current)
    unlimited = none_is_a_setting or dial.name == "max_leaf_nodes"
    if new is None or old is None or (dial.current is None and not unlimited):
        return "both"
    return "variance" if new < old else "bias"


def _some(
    dial: Dial, sides: dict[Any, Against], profile: Profile, count: int
) -> dict[Any, Against]:
    """Share `count` settings among the sides that the diagnosis allows, leaning to small steps."""
    runs = []
    for side in filter(profile.allows, dict.fromkeys(sides.values())):
        run = [setting for setting in sides if sides[setting] == side]
        if side != "both":
            run.sort(key=lambda setting: dial.complexity(setting) or 0, reverse=side == "variance")
        runs.append(run)
    each = count // max(len(runs), 1)
    return {setting: sides[setting] for run in runs for setting in _spaced(run, max(each, 1))}


def _spaced(items: Sequence[Any], count: int) -> list[Any]:
    """Cut `items` into `count` equal runs, and return an item just before the middle of each."""
    if len(items) <= count:
        return list(items)
    return [items[int((run + 0.45) * len(items) / count)] for run in range(count)]


def _objective(final: FinalEstimator, profile: Profile) -> Iterator[Group]:
    """Train the model on the loss that judges it."""
    if profile.classes or final.base.origin.objective == profile.objective:
        return
    direct = not final.has(TransformedTargetRegressor)
    if direct and (wanted := objective_settings(final.estimator, profile.objective)):
        yield retuned("objective", final.with_settings("bias", **wanted), profile)


def _options(final: FinalEstimator, profile: Profile) -> Iterator[Group]:
    own = final.settings
    if not profile.converged and isinstance(own.get("max_iter"), int):
        more = final.with_settings("bias", max_iter=5 * max(own["max_iter"], 200))
        yield Group("max_iter", [more])
    options: list[tuple[Against, str, Any]] = []
    # Boosting's rounds are tuned as a knob.
    stoppable = final.in_sklearn and final.kind != "boosting" and profile.rarest >= ROWS_TO_SPLIT
    if stoppable and own.get("early_stopping") is False:
        options.append(("variance", "early_stopping", True))
    if final.kind == "network" and final.in_sklearn:
        options.append(("both", "activation", "tanh" if own["activation"] == "relu" else "relu"))
        options.append(("bias", "solver", "lbfgs" if own["solver"] == "adam" else "adam"))
    if final.kind == "neighbors" and own.get("weights") == "uniform":
        options.append(("bias", "weights", "distance"))
    if final.kind == "kernel" and own.get("kernel") in ("linear", "poly", "sigmoid"):
        options.append(("both", "kernel", "rbf"))
    unweighted = own.get("class_weight", "") is None and not profile.reweighted
    if profile.goal.scored and profile.classes and unweighted:
        options.append(("both", "class_weight", "balanced"))
    for against, name, value in options:
        if profile.allows(against):
            yield Group(name, [final.with_settings(against, **{name: value})])


def _penalties(final: FinalEstimator, profile: Profile) -> Iterator[Group]:
    if not profile.allows("variance"):
        return
    kind = type(final.estimator)
    if kind in (linear_model.LinearRegression, linear_model.Lasso):
        yield retuned("ridge", _penalised(final, linear_model.Ridge), profile)
    if kind in (linear_model.LinearRegression, linear_model.Ridge):
        yield retuned("lasso", _penalised(final, linear_model.Lasso), profile)
    own = final.settings
    by_l1_ratio = own.get("penalty", RETIRED) == RETIRED and not own.get("dual")
    if kind is linear_model.LogisticRegression and by_l1_ratio and not own["l1_ratio"]:
        lasso = final.with_settings("variance", l1_ratio=1, solver="saga", tol=1e-3)
        yield retuned("lasso", lasso, profile, strengths((0.01, 0.03, 0.1, 0.3, 1.0), own))


def _penalised(
    final: FinalEstimator, kind: type, against: Against | None = "variance"
) -> Candidate:
    defaults = {"fit_intercept": True, "positive": False}
    kept = {name: not usual for name, usual in defaults.items() if final.settings[name] != usual}
    phrase = f"an {'L2' if kind is linear_model.Ridge else 'L1'} penalty ({kind.__name__})"
    return final.base.then("penalty", phrase, against, final.swap(Call(kind, **kept)))


def _features(final: FinalEstimator, profile: Profile) -> Iterator[Group]:
    base, shape = final.base, profile.shape
    # New steps would move the columns to which constraints, categories or a wrapped pipeline refer.
    by_column = any(
        final.settings.get(name) is not None and str(final.settings[name]) != "from_dtype"
        for name in ("cat_features", "categorical_features", "categorical_feature", "feature_types")
    )
    wrapped = len(parts(final.estimator)) > 1 and final.kind == ""
    nested = isinstance(final.model, Pipeline) and isinstance(final.model[-1], Pipeline)
    if not shape.plain or profile.constrained or by_column or wrapped or nested:
        return
    if profile.dropped and not isinstance(final.model, Pipeline):
        return
    dense = not shape.sparse
    scaled = final.has(*SCALERS) or any(
        isinstance(part, TableEncoder) and part.scale for part in parts(final.model).values()
    )
    scale = {} if scaled else {"scale": Call(preprocessing.StandardScaler)}
    counts_only = final.in_sklearn and get_tags(final.estimator).input_tags.positive_only
    if dense and scale and final.kind not in ("tree", "forest", "boosting") and not counts_only:
        changed = base.then("scaling", "scaled features", "bias", final.insert(**scale))
        yield retuned("scaling", changed, profile, scaled=True)
    if profile.allows("variance") and shape.columns >= 4 and profile.outputs == 1:
        yield _fewer_features(final, profile)
    expanded = final.has(preprocessing.PolynomialFeatures, preprocessing.SplineTransformer)
    if dense and final.kind == "linear" and profile.allows("bias") and not expanded:
        yield from _expansions(final, profile, scale)


def _fewer_features(final: FinalEstimator, profile: Profile) -> Group:
    test = profile.by_task(feature_selection.f_regression, feature_selection.f_classif)
    shares = (2,) if final.kind == "boosting" else (2, 4, 12)
    candidates = [
        final.base.then(
            "selection",
            f"the best {k} features",
            "variance",
            final.insert(select=Call(feature_selection.SelectKBest, test, k=k)),
        )
        for k in sorted({max(profile.shape.columns // share, 2) for share in shares})
    ]
    return Group("selection", candidates)


def _expansions(final: FinalEstimator, profile: Profile, scale: dict[str, Call]) -> Iterator[Group]:
    def polynomial(degree: int, **params: Any) -> Call:
        return Call(preprocessing.PolynomialFeatures, degree, include_bias=False, **params)

    if type(final.estimator) is linear_model.LinearRegression:
        final = FinalEstimator(_penalised(final, linear_model.Ridge, None))
    width = profile.shape.columns
    for name, terms, step in (
        ("spline", 8 * width, Call(preprocessing.SplineTransformer, n_knots=6)),
        ("interaction", math.comb(width + 1, 2), polynomial(2, interaction_only=True)),
        ("quadratic", math.comb(width + 2, 2) - 1, polynomial(2)),
        ("cubic", math.comb(width + 3, 3) - 1, polynomial(3)),
    ):
        if width < terms <= MOST_TERMS:
            phrase = f"{name} terms of the scaled features" if scale else f"{name} features"
            wider = final.base.then("terms", phrase, "bias", final.insert(**scale, expand=step))
            wider = replace(wider, phrases={"terms": phrase} | wider.phrases)
            yield retuned(name, wider, profile, scaled=True)


def _wrappers(final: FinalEstimator, profile: Profile) -> Iterator[Group]:
    base = final.base
    if not (final.settings and base.origin.task):
        return
    # Calibration would undo a deliberate shift of the classes.
    uncalibrated = profile.probabilistic and final.kind != "linear" and not profile.reweighted
    if (
        uncalibrated
        and base.clones
        and profile.rarest >= ROWS_TO_SPLIT
        and not final.has(CalibratedClassifierCV)
    ):
        edit = final.wrap(CalibratedClassifierCV, cv=3)
        calibrated = base.then("calibration", "calibrated probabilities", "bias", edit)
        yield Group("calibration", [calibrated])
    network = final.kind == "network" and final.in_sklearn
    assumes_units = network or isinstance(final.estimator, svm.SVR | svm.NuSVR | svm.LinearSVR)
    in_units = 0.1 < profile.shape.target_variance < 10
    if assumes_units and profile.any_mean and not (profile.classes or in_units):
        edit = final.wrap(
            TransformedTargetRegressor, transformer=Call(preprocessing.StandardScaler)
        )
        yield Group("target", [base.then("target", "a scaled target", "bias", edit)])
    baggable = (network or final.kind == "tree") and not profile.keep_family
    if profile.allows("variance") and baggable and not (profile.constrained or profile.reweighted):
        kind = profile.by_task(ensemble.BaggingRegressor, ensemble.BaggingClassifier)
        size = 4 if network else 20
        edit = final.wrap(kind, n_estimators=size, random_state=0)
        phrase = f"bagging {size} copies"
        yield Group("bagging", [base.then("bagging", phrase, "variance", edit, family=False)])
