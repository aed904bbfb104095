"""What one change did to a model."""

from dataclasses import astuple, dataclass
from typing import Any, Literal, TypeAlias

import pandas as pd

from biasvar.estimate import Estimate, Result, estimates_frame

Against: TypeAlias = Literal["bias", "variance", "both"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Remedy(Result):
    """A change that was tried, against the user's model on the same folds.

    Attributes
    ----------
    title
        The change in a few words, such as "min_samples_leaf=20".
    against
        The part of the error that the change is meant to lower.
    keeps_family
        Whether the model at the end is still of the user's kind.
    gain, share
        The fall in error, in the loss's units and as a share of the report's error. Positive is
        better.
    metric_gain
        The rise in the score, when a `metric` other than the loss is optimised.
    bias_change, variance_change
        How each part moved, in the loss's units. Negative is better, and they sum to minus the
        gain. None where they were not measured, or where the gain exceeds both parts together.
    fit_seconds, predict_seconds
        The time of a fit on all the rows, and of predicting 1,000, on one core. None where
        no fit was timed.
    code
        Python that turns `model`, the user's own, into the changed one. Empty for a forecast.
    params
        A change of settings alone, as a dict for the user's ``set_params``. None for any other.
    needs_biasvar
        Whether the code imports biasvar.
    broken_limits
        A phrase for each of the user's limits that the change does not meet.
    chosen
        Whether this is the report's `best_model`.
    forecast
        Whether the gain was forecast rather than measured, as it is for more data.
    doubt
        The code of a finding, such as "hidden-groups", that puts in doubt the splits on which the
        gain was measured. Empty if there is none.

    Examples
    --------
    >>> gain = Estimate(0.38, 0.33, 0.43)
    >>> remedy = Remedy(title="k=9", against="variance", keeps_family=True, gain=gain, share=gain)
    >>> remedy.headline()
    'k=9 lowers the error by 38% (33 to 43%).'
    """

    title: str
    against: Against
    keeps_family: bool
    gain: Estimate
    share: Estimate
    metric_gain: Estimate | None = None
    bias_change: float | None = None
    variance_change: float | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    code: str = ""
    params: dict[str, Any] | None = None
    needs_biasvar: bool = False
    broken_limits: tuple[str, ...] = ()
    chosen: bool = False
    forecast: bool = False
    doubt: str = ""

    @property
    def meets_limits(self) -> bool:
        return not self.broken_limits

    @property
    def helps(self) -> bool:
        """Whether the whole interval of the gain, in what was optimised, is above zero."""
        return (self.metric_gain or self.gain).low > 0

    @property
    def caveat(self) -> str:
        """The clause that follows any statement of the gain."""
        return f", but only on splits that {self.doubt} puts in doubt" if self.doubt else ""

    def headline(self) -> str:
        value, low, high = (round(100 * share) for share in astuple(self.share))
        verb = "would lower" if self.forecast else "lowers"
        if value < 0:
            verb, value, low, high = "raises", -value, -high, -low
        return f"{self.title} {verb} the error by {value}% ({low} to {high}%){self.caveat}."

    def to_frame(self) -> pd.DataFrame:
        figures = {"gain": self.gain, "share": self.share, "metric gain": self.metric_gain}
        return estimates_frame({name: figure for name, figure in figures.items() if figure})
