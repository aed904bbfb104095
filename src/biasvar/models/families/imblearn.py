"""imbalanced-learn's samplers and ensembles. Resampling a class is a way to weight it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from biasvar.estimate import Array
from biasvar.models.families import sklearn
from biasvar.models.family import Family, Settings, by_class


def _sampled(settings: Settings, labels: Array, counts: Array, *, over: bool) -> Array:
    """Return the factor by which ``sampling_strategy`` multiplies each class."""
    strategy = settings.get("sampling_strategy")
    rare, common = counts.argmin(), counts.argmax()
    if callable(strategy):
        strategy = strategy(np.repeat(labels, counts.round().astype(int)))
    wanted = counts.astype(float)
    if isinstance(strategy, Mapping):
        wanted[:] = [
            strategy.get(label, n) for label, n in zip(labels.tolist(), counts, strict=True)
        ]
    elif isinstance(strategy, Real) and over:
        wanted[rare] = float(strategy) * counts[common]
    elif isinstance(strategy, Real):
        wanted[common] = counts[rare] / float(strategy)
    else:
        chosen = {"minority": rare, "majority": common}.get(str(strategy), slice(None))
        wanted[chosen] = counts[common if over else rare]
    return np.asarray(wanted / counts)


def _fewer_neighbors(settings: Settings, rarest: int) -> Settings:
    """SMOTE and its kin draw between a row and its neighbours in the same class."""
    counts = {name: settings.get(name) for name in ("k_neighbors", "n_neighbors")}
    return {
        name: max(rarest - 1, 1) for name, k in counts.items() if isinstance(k, int) and k >= rarest
    }


def _smaller_smote(settings: Settings, rarest: int) -> Settings:
    from imblearn.over_sampling import SMOTE

    default = SMOTE(
        sampling_strategy=settings["sampling_strategy"], random_state=settings["random_state"]
    )
    smote = settings["smote"] or default
    return {"smote": smote.set_params(**_fewer_neighbors(smote.get_params(), rarest))}


OVER = Family(class_weights=partial(_sampled, over=True), for_rare_class=_fewer_neighbors)
UNDER = Family(class_weights=partial(_sampled, over=False))


def _undersampling(family: Family) -> Family:
    return replace(
        family, class_weights=UNDER.class_weights, reweighting={}, paths={}, thread_safe=False
    )


FAMILIES = by_class(
    "imblearn",
    {
        "BaseOverSampler": OVER,
        "SMOTEENN SMOTETomek": replace(OVER, for_rare_class=_smaller_smote),
        "BaseSampler": UNDER,
        "BalancedRandomForestClassifier": _undersampling(sklearn.FOREST),
        "BalancedBaggingClassifier": _undersampling(sklearn.BAGGING),
        "EasyEnsembleClassifier": replace(_undersampling(sklearn.BAGGING), kind="boosting"),
        "RUSBoostClassifier": _undersampling(sklearn.ADABOOST),
    },
)
