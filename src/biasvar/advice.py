"""What lowers bias and what lowers variance, in the terms of the model's own parameters."""

import math
from typing import Any

from biasvar.models.dials import Dial, dials_of

MAIN_KNOBS = 2
"""Later knobs, such as a forest's size, do not trade bias for variance."""
ANY_FAMILY = {
    "bias": "add features, or try a more flexible family",
    "variance": "average several fits, or try a steadier family",
}


def family_advice(model: Any) -> dict[str, str]:
    """Return a phrase for "bias" and one for "variance".

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> advice = family_advice(KNeighborsRegressor(1))
    >>> advice["variance"]
    'raise n_neighbors (now 1), average several fits, or try a steadier family'
    >>> advice["bias"]
    'add features, or try a more flexible family'
    """
    dials, advice = dials_of(model)[:MAIN_KNOBS], {}
    for part, general in ANY_FAMILY.items():
        moves = filter(None, (_move(dial, simplify=part == "variance") for dial in dials))
        advice[part] = ", ".join([*list(moves)[:1], general])
    return advice


def _move(dial: Dial, simplify: bool) -> str | None:
    """Say which way to turn a knob, unless it is already at that end."""
    knob, number = dial.knob, dial.number(dial.current)
    if knob is None or number is None:
        return None
    lower = simplify == (knob.simpler == "lower")
    highest = math.inf if callable(knob.high) else knob.high
    if number <= knob.low if lower else number >= highest:
        return None
    name = f"the {knob.title} in {dial.name}" if knob.write else dial.name
    return f"{'lower' if lower else 'raise'} {name} (now {dial.current!r})"
