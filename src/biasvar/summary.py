"""The one summary that the terminal, the page and the JSON all show."""

from dataclasses import dataclass, field

import pandas as pd

from biasvar.checks.dartboard import Dartboard
from biasvar.checks.hotspots import Hotspots
from biasvar.curves.complexity_result import ComplexityCurve
from biasvar.curves.learning import LearningCurve
from biasvar.error_ladder import Ladder
from biasvar.estimate import Estimate, Result, estimates_frame
from biasvar.finding import Finding
from biasvar.remedies.result import Remedy
from biasvar.rule import Verdict


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Breakdown(Result):
    """A verdict and the parts behind it. Noise, bias and variance sum to the error.

    Attributes
    ----------
    confidence
        The chance that sampling error leaves the verdict standing.
    chances
        The same for every verdict. Near a boundary two may hold, so they can sum to more than 1.
    baseline
        The error of the best constant prediction.
    explanation
        The `message` without its opening, which names the verdict and the confidence.
    """

    verdict: Verdict
    confidence: float
    message: str
    error: Estimate
    noise: Estimate
    bias: Estimate
    variance: Estimate
    baseline: float
    chances: dict[Verdict, float]
    explanation: str = ""

    def headline(self) -> str:
        return self.message

    def to_frame(self) -> pd.DataFrame:
        names = ("error", "noise", "bias", "variance")
        return estimates_frame({name: getattr(self, name) for name in names})


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What was measured, and how.

    Attributes
    ----------
    splits
        How rows were split, in words.
    references
        The weight of each reference model in the stack behind the noise floor.
    loss_source
        Why this loss was taken, if it follows from the model.
    source, column_kinds
        The file that was read and each column's type; empty when the data came from memory.
    """

    model: str
    task: str
    target: str
    classes: tuple[str, ...]
    rows: int
    columns: int
    splits: str
    folds: int
    validation_rows: int
    fits: int
    random_state: int
    references: dict[str, float]
    versions: dict[str, str]
    source: str = ""
    column_kinds: dict[str, str] = field(default_factory=dict)
    loss_source: str = ""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary(Breakdown):
    """All that a diagnosis found.

    Attributes
    ----------
    familiar
        RMSE and R², or accuracy and AUC, from the same fits.
    score, train_score
        With ``metric=``, its value on held-out rows and on training rows.
    reference_gain
        The share of the model's held-out error that the reference models removed on the same
        rows. It is measured, and is below zero where the model beat them.
    advice
        For "bias" and for "variance", the change that lowers it in this model's family.
    noise_given
        Whether the noise is a number that the user gave.
    inferred
        Whether bias and variance were inferred from one fit, which gives no `learning_curve`.
    outputs
        With several targets, the verdict and parts of each.
    skipped
        For each check that did not run, the reason.
    failures
        How many fits failed with each cause.
    notes
        Rows left out, fits failed, extrapolation and clipping, in sentences.
    partial
        Whether a budget or Ctrl-C cut the work short.
    remedies, gain, metric
        From `improve`: the changes that were tried, ranked; what the best gains on rows that did
        not choose it; and the name of what was optimised.
    complexity_curve
        From `improve`: the error along the model's main setting.
    ladder
        With ``test=``, the steps from the noise floor up to the test error.
    dartboard, hotspots
        The refits as darts, and the rows and regions with the most bias and variance.
    """

    loss: str
    train_error: float
    familiar: dict[str, float]
    learning_curve: LearningCurve | None
    provenance: Provenance
    findings: tuple[Finding, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, Breakdown] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    partial: bool = False
    remedies: tuple[Remedy, ...] = ()
    gain: Estimate | None = None
    metric: str = ""
    complexity_curve: ComplexityCurve | None = None
    ladder: Ladder | None = None
    dartboard: Dartboard | None = None
    hotspots: Hotspots = field(default_factory=Hotspots)
    score: Estimate | None = None
    train_score: float | None = None
    reference_gain: Estimate | None = None
    advice: dict[str, str] = field(default_factory=dict)
    noise_given: bool = False
    inferred: bool = False
