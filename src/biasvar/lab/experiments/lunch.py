"""No free lunch: over every concept, no learner beats a coin on unseen points."""

from itertools import product
from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.lab.experiments.bench import Bench, Running
from biasvar.lab.experiments.experiment import Experiment, by_step
from biasvar.models.logistic import logistic

MOST_BITS = 4
"""Five bits have four thousand million concepts."""


def no_free_lunch(
    models: dict[str, Any] | None = None,
    *,
    bits: int = 3,
    seen: int = 5,
    **options: Unpack[Running],
) -> Experiment:
    """Score each learner on every way to label the corners of a cube.

    A learner sees the labels of `seen` corners and predicts the rest; shown only one class, it is
    taken to predict that class. The dial admits ever rougher concepts, by the number of edges
    whose ends differ. Its last setting admits them all.

    References
    ----------
    D. Wolpert, Neural Computation 8 (7), 1996.

    Examples
    --------
    >>> no_free_lunch(bits=2, seen=3).to_frame()["accuracy"][-4:].tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    if not (1 <= bits <= MOST_BITS and 2 <= seen < 2**bits):
        raise InputError(
            f"bits is {bits} and seen is {seen}. Pass at most {MOST_BITS} bits, and let the "
            "learner see at least 2 corners but not all."
        )
    bench = Bench(**options)
    models = models or {
        "Nearest neighbour": KNeighborsClassifier(1),
        "Tree": DecisionTreeClassifier(),
        "Logistic regression": logistic(C=100),
        "Majority class": DummyClassifier(),
    }
    corners = np.random.default_rng(bench.random_state).permutation(_binary(bits))
    concepts, lessons = _binary(len(corners)), _binary(seen)
    first, second = np.nonzero(np.triu(np.abs(corners[:, None] - corners).sum(axis=2) == 1))
    roughness = (concepts[:, first] != concepts[:, second]).sum(axis=1)
    scores = {}
    for name, model in models.items():
        # A learner knows only the labels it sees, so concepts that agree on those share a fit.
        mixed = [(corners[:seen], labels) for labels in lessons[1:-1]]
        guesses = bench.predict(model, mixed, corners[seen:], "labels", 2).argmax(axis=2)
        guesses = np.pad(guesses, ((1, 1), (0, 0)), constant_values=((0, 1), (0, 0)))
        scores[name] = guesses.repeat(len(concepts) // len(lessons), axis=0) == concepts[:, seen:]
    admitted = [roughness <= most for most in np.unique(roughness)]
    accuracies = [
        pd.Series({name: right[chosen].mean() for name, right in scores.items()}, name="accuracy")
        for chosen in admitted
    ]
    return Experiment(
        name="no_free_lunch",
        dial="concepts admitted",
        labels=tuple(f"{chosen.sum():,}" for chosen in admitted),
        start=1,
        loss="zero_one",
        figures=by_step(each.rename_axis("model").reset_index() for each in accuracies),
        readings=tuple(
            f"Over the smoothest {chosen.sum():,} of {len(concepts):,} concepts, accuracy on "
            f"unseen corners runs from {each.min():.1%} to {each.max():.1%}."
            for chosen, each in zip(admitted, accuracies, strict=True)
        ),
        conclusion=f"Over all {len(concepts):,} concepts, the best learner scores "
        f"{accuracies[-1].max():.1%} on unseen corners and the worst {accuracies[-1].min():.1%}.",
    )


def _binary(digits: int) -> Array:
    return np.array(list(product((0, 1), repeat=digits)))
