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
from biasvar.models.logistic import RETIRED, strengths
from biasvar.models.registry import dials_of, with_default_members
from biasvar.models.spec import final_step
from biasvar.remedies.anatomy import Anatomy
from biasvar.remedies.candidate import Against, Candidate, Idea, Situation
from biasvar.remedies.edits import Call, Edit, Set
from biasvar.remedies.tuning import retuned, turn

MOST_TERMS = 600
"""The widest expansion of the features that is raced."""


def own_ideas(base: Candidate, situation: Situation) -> list[Idea]:
    """Return the changes to a model that suit the diagnosis, its knobs first."""
    if not hasattr(base.model(), "set_params"):
        return []
    anatomy = Anatomy(_with_named_members(base))
    makers = (_knobs, _options, _penalties, _features, _wrappers)
    return [idea for make in makers for idea in make(anatomy, situation) if idea.candidates]


def _with_named_members(base: Candidate) -> Candidate:
    before, after = base.model().get_params(), with_default_members(base.model()).get_params()
    filled = {
        k: Call(type(after[k])) for k, v in before.items() if v is None and after[k] is not None
    }
    return replace(base, edits=(*base.edits, Set(filled))) if filled else base


def _knobs(anatomy: Anatomy, situation: Situation) -> Iterator[Idea]:
    for dial in dials_of(anatomy.model):
        # The solver decides which penalties are possible, and more iterations are an option below.
        by_solver = dial.knob is L1_SHARE and isinstance(
            final_step(anatomy.model), linear_model.LogisticRegression
        )
        if dial.knob is not ITERATIONS and not by_solver and str(dial.current) != RETIRED:
            yield turn(anatomy.base, dial, situation)


def _options(anatomy: Anatomy, situation: Situation) -> Iterator[Idea]:
    params = anatomy.params
    options: list[tuple[Against, str, Any]] = []
    if not situation.converged and isinstance(params.get("max_iter"), int):
        options.append(("both", "max_iter", 5 * max(params["max_iter"], 200)))
    if params.get("early_stopping") in (False, "auto"):
        options.append(("variance", "early_stopping", True))
    elif params.get("n_iter_no_change", 0) is None:
        options.append(("variance", "n_iter_no_change", 10))
    if anatomy.is_in("sklearn.neural_network"):
        options.append(("both", "activation", "tanh" if params["activation"] == "relu" else "relu"))
        options.append(("bias", "solver", "lbfgs" if params["solver"] == "adam" else "adam"))
    if anatomy.is_in("sklearn.neighbors") and params.get("weights") == "uniform":
        options.append(("bias", "weights", "distance"))
    if anatomy.is_in("sklearn.svm") and params.get("kernel", "rbf") != "rbf":
        options.append(("both", "kernel", "rbf"))
    if situation.scored and situation.classes and params.get("class_weight", "") is None:
        options.append(("both", "class_weight", "balanced"))
    for against, name, value in options:
        if situation.allows(against):
            edit = anatomy.setting(**{name: value})
            against = "bias" if name == "max_iter" else against
            yield Idea(name, [anatomy.base.then(name, f"{name}={value!r}", against, edit)])


def _penalties(anatomy: Anatomy, situation: Situation) -> Iterator[Idea]:
    if not situation.allows("variance"):
        return
    kind, base = type(anatomy.last), anatomy.base
    swaps: dict[str, Edit] = {}
    if kind in (linear_model.LinearRegression, linear_model.Lasso):
        swaps["an L2 penalty"] = anatomy.swap(_like(anatomy, linear_model.Ridge))
    if kind in (linear_model.LinearRegression, linear_model.Ridge):
        swaps["an L1 penalty"] = anatomy.swap(_like(anatomy, linear_model.Lasso))
    if kind is linear_model.LogisticRegression and not anatomy.params["l1_ratio"]:
        swaps["an L1 penalty"] = anatomy.setting(l1_ratio=1, solver="saga", tol=1e-3)
    for phrase, edit in swaps.items():
        tried = strengths((0.01, 0.03, 0.1, 0.3, 1.0), anatomy.params) if situation.classes else ()
        penalised = base.then("penalty", phrase, "variance", edit)
        yield retuned(phrase, penalised, situation, settings=tried)


def _like(anatomy: Anatomy, kind: type) -> Call:
    kept = {"fit_intercept": True, "positive": False}
    return Call(kind, **{k: not v for k, v in kept.items() if bool(anatomy.params[k]) != v})


def _features(anatomy: Anatomy, situation: Situation) -> Iterator[Idea]:
    base, shape = anatomy.base, situation.shape
    # Steps put before a wrapped pipeline would move the columns that it picks by position.
    if base.origin.network or (situation.dropped and not isinstance(anatomy.model, Pipeline)):
        return
    unit = replace(shape, feature_variance=1.0)
    dense = not shape.sparse
    scale = {} if anatomy.scaled else {"scale": Call(preprocessing.StandardScaler)}
    if dense and scale and not anatomy.trees:
        scaled = base.then("scaling", "scaled features", "bias", anatomy.insert(**scale))
        yield retuned("scaling", scaled, situation, unit)
    if situation.allows("variance") and shape.columns >= 4 and situation.outputs == 1:
        yield _fewer_features(anatomy, situation)
    expanded = (preprocessing.PolynomialFeatures, preprocessing.SplineTransformer)
    if not (dense and anatomy.linear and situation.allows("bias")):
        return
    if any(isinstance(part, expanded) for part in anatomy.parts):
        return
    if type(anatomy.last) is linear_model.LinearRegression:
        ridge = anatomy.swap(_like(anatomy, linear_model.Ridge))
        anatomy = Anatomy(base.then("penalty", "an L2 penalty", None, ridge))
    for phrase, (terms, step) in _expansions(shape.columns).items():
        if shape.columns < terms <= MOST_TERMS:
            wider = anatomy.base.then("terms", phrase, "bias", anatomy.insert(**scale, expand=step))
            wider = replace(wider, phrases={"terms": phrase} | wider.phrases)
            yield retuned(phrase, wider, situation, unit)


def _expansions(columns: int) -> dict[str, tuple[int, Call]]:
    def polynomial(degree: int, **params: Any) -> Call:
        return Call(preprocessing.PolynomialFeatures, degree, include_bias=False, **params)

    return {
        "spline features": (8 * columns, Call(preprocessing.SplineTransformer, n_knots=6)),
        "interaction features": (math.comb(columns + 1, 2), polynomial(2, interaction_only=True)),
        "quadratic features": (math.comb(columns + 2, 2) - 1, polynomial(2)),
        "cubic features": (math.comb(columns + 3, 3) - 1, polynomial(3)),
    }


def _fewer_features(anatomy: Anatomy, situation: Situation) -> Idea:
    test = situation.pick(feature_selection.f_regression, feature_selection.f_classif)
    counts = sorted({max(situation.shape.columns // share, 2) for share in (2, 4, 12)})
    candidates = [
        anatomy.base.then(
            "k",
            f"the best {k} features",
            "variance",
            anatomy.insert(select=Call(feature_selection.SelectKBest, test, k=k)),
        )
        for k in counts
    ]
    return Idea("selection", candidates)


def _wrappers(anatomy: Anatomy, situation: Situation) -> Iterator[Idea]:
    base = anatomy.base
    if base.origin.network or not anatomy.params:
        return
    if situation.loss in ("brier", "log") and not anatomy.linear:
        edit = anatomy.wrap(CalibratedClassifierCV, cv=3)
        yield Idea(
            "calibration", [base.then("calibration", "calibrated probabilities", "bias", edit)]
        )
    assumes_units = anatomy.is_in("sklearn.svm", "sklearn.neural_network")
    if assumes_units and not (situation.classes or 0.1 < situation.shape.target_variance < 10):
        transformer = Call(preprocessing.StandardScaler)
        edit = anatomy.wrap(TransformedTargetRegressor, transformer=transformer)
        yield Idea("target", [base.then("target", "a scaled target", "bias", edit)])
    if situation.allows("variance") and anatomy.is_in("sklearn.tree", "sklearn.neural_network"):
        kind = situation.pick(ensemble.BaggingRegressor, ensemble.BaggingClassifier)
        size = 20 if anatomy.trees else 4
        edit = anatomy.wrap(kind, n_estimators=size, random_state=0)
        phrase = f"bagging {size} copies"
        yield Idea("bagging", [base.then("bagging", phrase, "variance", edit, family=False)])
