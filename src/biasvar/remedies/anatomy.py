"""The estimator at the end of a model, and the edits that work around it."""

from typing import Any

from sklearn import preprocessing
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from biasvar.models.encoder import TableEncoder
from biasvar.remedies.candidate import Candidate
from biasvar.remedies.edits import FIRST_STEPS, LAST_MODEL, LAST_STEP, WHOLE, Call, Edit, Set

SCALERS = (preprocessing.StandardScaler, preprocessing.RobustScaler, preprocessing.MinMaxScaler)


class Anatomy:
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
