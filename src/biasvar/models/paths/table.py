"""The former look-up of paths, until its callers use `sweep.has_path` and `sweep.follow_path`."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from biasvar.models.paths.sweep import follow_path, has_path


def path_for(model: Any, param: str, values: Sequence[Any]) -> Any:
    def shortcut(model: Any, param: str, values: Sequence[Any], training: Any) -> Any:
        read = follow_path(model, param, values, training, [training.output])
        return lambda X: (forms[training.output] for _, forms in read(X))

    return SimpleNamespace(shortcut=shortcut) if has_path(model, param, values) else None
