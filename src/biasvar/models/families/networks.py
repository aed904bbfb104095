"""The wrappers of PyTorch and Keras networks. No framework is imported."""

import inspect
from dataclasses import replace
from typing import Any

from biasvar.models import knobs as k
from biasvar.models.family import Family, Settings, by_class, package_of
from biasvar.models.knobs import decades

# A torch module names its own arguments. These are the usual names.
MODULE_ARGUMENTS = (
    (k.DROPOUT, ("dropout", "dropout_rate", "dropout_p", "drop_rate", "p_dropout")),
    (k.WIDTH, ("width", "hidden", "hidden_units", "hidden_size", "hidden_dim", "num_units")),
    (k.WIDTH, ("n_hidden", "n_units", "units", "channels")),
    (k.LAYERS, ("depth", "num_layers", "n_layers", "num_hidden_layers")),
)


def _defaults(net: Any) -> Settings:
    """A skorch net lists only the arguments that were passed to its module and optimizer."""
    return {
        f"{owner}__{name}": argument.default
        for owner in ("module", "optimizer")
        if inspect.isclass(kind := getattr(net, owner))
        for name, argument in inspect.signature(kind).parameters.items()
        if argument.default is not argument.empty
    }


def _built(network: Any, package: str) -> Any:
    return network if any(package_of(base) == package for base in type(network).__mro__) else None


SKORCH = Family(
    "network",
    knobs=(
        k.EPOCHS,
        *(replace(knob, param=f"module__{n}") for knob, names in MODULE_ARGUMENTS for n in names),
        replace(k.DECAY, param="optimizer__weight_decay", values=decades(1e-6, 0.1, 1)),
        replace(k.NETWORK_RATE, param="lr"),
    ),
    defaults=_defaults,
    built_network=lambda net: _built(net.module, "torch"),
    target="as given",
)
# Keras's own wrappers rebuild the network unless they start warm. SciKeras never rebuilds it.
KERAS = Family(
    "network", built_network=lambda net: _built(net.model, "keras") if net.warm_start else None
)
SCIKERAS = Family("network", built_network=lambda net: _built(net.model, "keras"))

FAMILIES = (
    by_class("skorch", {"NeuralNet": SKORCH})
    | by_class("keras", {"SKLearnClassifier SKLearnRegressor SKLearnTransformer": KERAS})
    | by_class("scikeras", {"BaseWrapper": SCIKERAS})
)
