"""The parameters that set each family's complexity, kept as data."""

from biasvar.models.knobs.families import register_family
from biasvar.models.knobs.knob import Knob, Shape
from biasvar.models.knobs.lookup import Dial, dials_of, find_dial, with_default_members

__all__ = [
    "Dial",
    "Knob",
    "Shape",
    "dials_of",
    "find_dial",
    "register_family",
    "with_default_members",
]
