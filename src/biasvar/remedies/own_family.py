"""Changes that start from the user's own model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn import ensemble, feature_selection, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from biasvar.models.builtin import ITERATIONS, L1_SHARE
from biasvar.models.encoder import TableEncoder
from biasvar.models.logistic import RETIRED, strengths
from biasvar.models.registry import dials_of, with_default_members
from biasvar.models.spec import final_step
from biasvar.remedies.candidates import Against, Candidate, DataProfile, Group, retuned, turn
from biasvar.remedies.code import FIRST_STEPS, LAST_MODEL, LAST_STEP, WHOLE, Call, Edit, Set

SCALERS = (preprocessing.StandardScaler, preprocessing.RobustScaler, preprocessing.MinMaxScaler)


class FinalEstimator:
    """A candidate's model. `last` is its final estimator, whose parameters begin with `prefix`."""

    def __init__(self, base: Candidate) -> None:
        self.base, self.model = base, base.model()
        self.last, self.prefix = self.model, ""
        while isinstance(self.last, Pipeline | TransformedTargetRegressor):
            wrapper = self.last
            inner = (
                wrapper.steps[-1]
                if isinstance(wrapper, Pipeline)
                else ("regressor", wrapper.regressor)
            )
            self.prefix, self.last = f"{self.prefix}{inner[0]}__", inner[1]
        self.params = self.last.get_params(deep=False) if hasattr(self.last, "get_params") else {}
        self.parts = list(self.model.get_params().values())

    def is_in(self, *modules: str) -> bool:
        return type(self.last).__module__.startswith(modules)

    @property
    def linear(self) -> bool:
        return self.is_in("sklearn.linear_model") or type(self.last).__name__.startswith("LinearSV")

    @property
    def trees(self) -> bool:
        return self.is_in("sklearn.tree", "sklearn.ensemble", "lightgbm", "xgboost")

    @property
    def scaled(self) -> bool:
        return any(
            isinstance(part, SCALERS) or (isinstance(part, TableEncoder) and part.scale)
            for part in self.parts
        )

    def setting(self, **params: Any) -> Set:
        return Set({self.prefix + name: value for name, value in params.items()})

    def swap(self, estimator: Call) -> Edit:
        return Set({self.prefix.removesuffix("__"): estimator}) if self.prefix else estimator

    def wrap(self, kind: type, **params: Any) -> Edit:
        if isinstance(self.model, Pipeline):
            return Set({self.model.steps[-1][0]: Call(kind, LAST_MODEL, **params)})
        return Call(kind, WHOLE, **params)

    def insert(self, **steps: Call) -> Edit:
        if not isinstance(self.model, Pipeline):
            return Call(Pipeline, [*steps.items(), ("model", WHOLE)])
        taken = self.model.named_steps
        named = [(f"{name}{len(taken)}" if name in taken else name, s) for name, s in steps.items()]
        return Call(Pipeline, [FIRST_STEPS, *named, LAST_STEP])


MOST_TERMS = 600
"""The widest expansion of the features that is raced."""


def own_groups(base: Candidate, profile: DataProfile) -> list[Group]:
    """Return the changes to a model that suit the diagnosis, its knobs first."""
    if not hasattr(base.model(), "set_params"):
        return []
    final = FinalEstimator(_with_named_members(base))
    makers = (_knobs, _options, _penalties, _features, _wrappers)
    return [group for make in makers for group in make(final, profile) if group.candidates]


def _with_named_members(base: Candidate) -> Candidate:
    before, after = base.model().get_params(), with_default_members(base.model()).get_params()
    filled = {
        k: Call(type(after[k])) for k, v in before.items() if v is None and after[k] is not None
    }
    return replace(base, edits=(*base.edits, Set(filled))) if filled else base


def _knobs(final: FinalEstimator, profile: DataProfile) -> Iterator[Group]:
    for dial in dials_of(final.model):
        # The solver decides which penalties are possible, and more iterations are an option below.
        by_solver = dial.knob is L1_SHARE and isinstance(
            final_step(final.model), linear_model.LogisticRegression
        )
        if dial.knob is not ITERATIONS and not by_solver and str(dial.current) != RETIRED:
            yield turn(final.base, dial, profile)


def _options(final: FinalEstimator, profile: DataProfile) -> Iterator[Group]:
    params = final.params
    options: list[tuple[Against, str, Any]] = []
    if not profile.converged and isinstance(params.get("max_iter"), int):
        options.append(("both", "max_iter", 5 * max(params["max_iter"], 200)))
    if params.get("early_stopping") in (False, "auto"):
        options.append(("variance", "early_stopping", True))
    elif params.get("n_iter_no_change", 0) is None:
        options.append(("variance", "n_iter_no_change", 10))
    if final.is_in("sklearn.neural_network"):
        options.append(("both", "activation", "tanh" if params["activation"] == "relu" else "relu"))
        options.append(("bias", "solver", "lbfgs" if params["solver"] == "adam" else "adam"))
    if final.is_in("sklearn.neighbors") and params.get("weights") == "uniform":
        options.append(("bias", "weights", "distance"))
    if final.is_in("sklearn.svm") and params.get("kernel", "rbf") != "rbf":
        options.append(("both", "kernel", "rbf"))
    if profile.scored and profile.classes and params.get("class_weight", "") is None:
        options.append(("both", "class_weight", "balanced"))
    for against, name, value in options:
        if profile.allows(against):
            edit = final.setting(**{name: value})
            against = "bias" if name == "max_iter" else against
            yield Group(name, [final.base.then(name, f"{name}={value!r}", against, edit)])


def _penalties(final: FinalEstimator, profile: DataProfile) -> Iterator[Group]:
    if not profile.allows("variance"):
        return
    kind, base = type(final.last), final.base
    swaps: dict[str, Edit] = {}
    if kind in (linear_model.LinearRegression, linear_model.Lasso):
        swaps["an L2 penalty"] = final.swap(_like(final, linear_model.Ridge))
    if kind in (linear_model.LinearRegression, linear_model.Ridge):
        swaps["an L1 penalty"] = final.swap(_like(final, linear_model.Lasso))
    if kind is linear_model.LogisticRegression and not final.params["l1_ratio"]:
        swaps["an L1 penalty"] = final.setting(l1_ratio=1, solver="saga", tol=1e-3)
    for phrase, edit in swaps.items():
        tried = strengths((0.01, 0.03, 0.1, 0.3, 1.0), final.params) if profile.classes else ()
        penalised = base.then("penalty", phrase, "variance", edit)
        yield retuned(phrase, penalised, profile, settings=tried)


def _like(final: FinalEstimator, kind: type) -> Call:
    kept = {"fit_intercept": True, "positive": False}
    return Call(kind, **{k: not v for k, v in kept.items() if bool(final.params[k]) != v})


def _features(final: FinalEstimator, profile: DataProfile) -> Iterator[Group]:
    base, shape = final.base, profile.shape
    # Steps put before a wrapped pipeline would move the columns that it choices by position.
    if base.origin.network or (profile.dropped and not isinstance(final.model, Pipeline)):
        return
    unit = replace(shape, feature_variance=1.0)
    dense = not shape.sparse
    scale = {} if final.scaled else {"scale": Call(preprocessing.StandardScaler)}
    if dense and scale and not final.trees:
        scaled = base.then("scaling", "scaled features", "bias", final.insert(**scale))
        yield retuned("scaling", scaled, profile, unit)
    if profile.allows("variance") and shape.columns >= 4 and profile.outputs == 1:
        yield _fewer_features(final, profile)
    expanded = (preprocessing.PolynomialFeatures, preprocessing.SplineTransformer)
    if not (dense and final.linear and profile.allows("bias")):
        return
    if any(isinstance(part, expanded) for part in final.parts):
        return
    if type(final.last) is linear_model.LinearRegression:
        ridge = final.swap(_like(final, linear_model.Ridge))
        final = FinalEstimator(base.then("penalty", "an L2 penalty", None, ridge))
    for phrase, (terms, step) in _expansions(shape.columns).items():
        if shape.columns < terms <= MOST_TERMS:
            wider = final.base.then("terms", phrase, "bias", final.insert(**scale, expand=step))
            wider = replace(wider, phrases={"terms": phrase} | wider.phrases)
            yield retuned(phrase, wider, profile, unit)


def _expansions(columns: int) -> dict[str, tuple[int, Call]]:
    def polynomial(degree: int, **params: Any) -> Call:
        return Call(preprocessing.PolynomialFeatures, degree, include_bias=False, **params)

    return {
        "spline features": (8 * columns, Call(preprocessing.SplineTransformer, n_knots=6)),
        "interaction features": (math.comb(columns + 1, 2), polynomial(2, interaction_only=True)),
        "quadratic features": (math.comb(columns + 2, 2) - 1, polynomial(2)),
        "cubic features": (math.comb(columns + 3, 3) - 1, polynomial(3)),
    }


def _fewer_features(final: FinalEstimator, profile: DataProfile) -> Group:
    test = profile.by_task(feature_selection.f_regression, feature_selection.f_classif)
    counts = sorted({max(profile.shape.columns // share, 2) for share in (2, 4, 12)})
    candidates = [
        final.base.then(
            "k",
            f"the best {k} features",
            "variance",
            final.insert(select=Call(feature_selection.SelectKBest, test, k=k)),
        )
        for k in counts
    ]
    return Group("selection", candidates)


def _wrappers(final: FinalEstimator, profile: DataProfile) -> Iterator[Group]:
    base = final.base
    if base.origin.network or not final.params:
        return
    if profile.loss in ("brier", "log") and not final.linear:
        edit = final.wrap(CalibratedClassifierCV, cv=3)
        yield Group(
            "calibration", [base.then("calibration", "calibrated probabilities", "bias", edit)]
        )
    assumes_units = final.is_in("sklearn.svm", "sklearn.neural_network")
    if assumes_units and not (profile.classes or 0.1 < profile.shape.target_variance < 10):
        transformer = Call(preprocessing.StandardScaler)
        edit = final.wrap(TransformedTargetRegressor, transformer=transformer)
        yield Group("target", [base.then("target", "a scaled target", "bias", edit)])
    if profile.allows("variance") and final.is_in("sklearn.tree", "sklearn.neural_network"):
        kind = profile.by_task(ensemble.BaggingRegressor, ensemble.BaggingClassifier)
        size = 20 if final.trees else 4
        edit = final.wrap(kind, n_estimators=size, random_state=0)
        phrase = f"bagging {size} copies"
        yield Group("bagging", [base.then("bagging", phrase, "variance", edit, family=False)])
