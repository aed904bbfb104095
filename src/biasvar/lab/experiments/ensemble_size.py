"""One tree against bagging, a forest and boosting."""

from collections.abc import Sequence
from typing import Any, Unpack

import pandas as pd
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from biasvar.estimate import figure
from biasvar.lab import simulations as atlas
from biasvar.lab.experiments.bench import Bench, Running, settings_of, some
from biasvar.lab.experiments.experiment import Experiment, labels_of
from biasvar.lab.experiments.refits import parts_row
from biasvar.lab.worlds import World
from biasvar.models.spec import ModelSpec


def ensembles(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    sizes: Sequence[int] = (1, 2, 4, 8, 16, 32, 64),
    rows: int = 150,
    fits: int = 20,
    **options: Unpack[Running],
) -> Experiment:
    """Measure the true parts at each ``n_estimators``. A model without one is measured once.

    Examples
    --------
    >>> parts = ensembles(sizes=[8], fits=3).to_frame().set_index("model")
    >>> bool(parts["variance"]["Bagging"] < parts["variance"]["One tree"] / 2)
    True
    """
    bench, world = Bench(**options), world or atlas.world("friedman")
    models = models or {
        "One tree": DecisionTreeRegressor(),
        "Bagging": BaggingRegressor(),
        "Random forest": RandomForestRegressor(max_features=0.4),
        "Boosting": GradientBoostingRegressor(learning_rate=0.2, max_depth=2),
    }
    samples, figures = bench.samples(world, rows, fits), []
    for name, model in models.items():
        if _grows(model):
            grown = settings_of(model, "n_estimators", sizes)
            parts = [bench.measure(each, world, samples)[0] for each in grown]
        else:
            parts = [bench.measure(model, world, samples)[0]] * len(some(sizes))
        figures += [{"step": n, "model": name} | parts_row(one) for n, one in enumerate(parts)]
    table = pd.DataFrame(figures).sort_values("step", kind="stable", ignore_index=True)
    steps = [at_step.set_index("model") for _, at_step in table.groupby("step")]
    errors = ", ".join(f"{name} {figure(error)}" for name, error in steps[-1]["error"].items())
    return Experiment(
        name="ensembles",
        dial="trees",
        labels=labels_of(sizes),
        start=len(sizes) // 2,
        loss=parts[0].loss,
        figures=table,
        readings=tuple(
            f"Lowest error: {at['error'].idxmin()}. Most bias: {at['bias'].idxmax()}. "
            f"Most variance: {at['variance'].idxmax()}."
            for at in steps
        ),
        conclusion=f"At {sizes[-1]} trees the errors are: {errors}.",
    )


def _grows(model: Any) -> bool:
    params: dict = getattr(ModelSpec.of(model).fresh(), "get_params", dict)()
    return any(name.rpartition("__")[2] == "n_estimators" for name in params)
