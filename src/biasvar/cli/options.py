"""The groups of options that commands share. Their docstrings are the help."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

COLUMNS, MODEL, FITTING, OUTPUT, READING = (
    Group.create_ordered(name) for name in ("Columns", "Model", "Fitting", "Output", "File format")
)

File = Annotated[
    str,
    Parameter(
        allow_leading_hyphen=True,
        help="A table: CSV or other text, JSON lines, ARFF, Parquet or a workbook, compressed or "
        "not; - for standard input.",
    ),
]
Several = Annotated[tuple[str, ...], Parameter(show_default=False)]
Words = Annotated[Several, Parameter(consume_multiple=True)]
Flag = Annotated[bool, Parameter(show_default=False)]
Out = Annotated[
    Several,
    Parameter(
        group=OUTPUT,
        help="Also write the result to this .html, .json or .md file. Repeat for more.",
    ),
]
FailOnVerdict = Annotated[
    tuple[Literal["underfit", "overfit", "both", "good", "no-signal", "unclear"], ...],
    Parameter(
        group=OUTPUT,
        show_default=False,
        help="Exit with status 1 on this verdict. Repeat for more.",
    ),
]
Settings = Annotated[
    Several, Parameter(group=MODEL, help="A parameter, as name=value. Repeat for more.")
]
Quick = Annotated[Flag, Parameter(group=FITTING, help="Skip the remedies.")]
KeepFamily = Annotated[Flag, Parameter(group=FITTING, help="Try only changes to this model.")]
Noise = Annotated[
    float | None,
    Parameter(group=FITTING, help="A known floor in the loss's units, such as human-level error."),
]


@Parameter(name="*", group=COLUMNS)
@dataclass(kw_only=True)
class Columns:
    target: str
    """The column to predict, by name or by number from 0."""
    groups: str | None = None
    """A column, such as a patient, whose rows must stay on one side of every split."""
    time: str | None = None
    """A column that orders the rows, so that no fit sees the future."""
    weights: str | None = None
    """A column of row weights."""
    drop: Words = ()
    """Columns to leave out."""
    keep: Words = ()
    """Columns to keep even though they only number the rows."""
    categories: Words = ()
    """Columns to read as labels even though they look like numbers."""


@Parameter(name="*", group=MODEL)
@dataclass(kw_only=True)
class Model:
    model: str = "boosting"
    """linear, ridge, lasso, polynomial, knn, tree, bagging, forest, boosting, svm, mlp; or
    module:attribute for your own, imported from this folder."""
    set: Settings = ()


@Parameter(name="*", group=FITTING)
@dataclass(kw_only=True)
class Fitting:
    task: Literal["regression", "classification"] | None = None
    """The default is inferred from the target."""
    loss: str | None = None
    """squared, absolute, poisson, gamma, "tweedie(1.5)", "pinball(0.9)", brier, log or zero_one.
    The default is a regressor's own objective, and brier for a classifier."""
    metric: str | None = None
    """A scikit-learn scorer, such as roc_auc. It is shown beside the loss, and chooses the best
    remedy, setting or model."""
    folds: int | None = None
    """The number of validation folds. The default depends on the rows."""
    gap: int = 0
    """With --time, the periods to leave out before each validation block."""
    budget: float | None = None
    """The most seconds to spend."""
    seed: int = 0
    """The seed of the splits and the models."""
    jobs: int | None = None
    """The most cores to use. The default is all, where that pays."""
    scheduler: str | None = None
    """The address of a Dask scheduler to fit on."""
    out: Out = ()
    fail_on: Annotated[Several, Parameter(group=OUTPUT)] = ()
    """Exit with status 1 on this verdict (underfit, overfit, both, good, no-signal, unclear) or
    finding code. Repeat for more. A target leak or an unfinished run then fails too."""
    ignore: Annotated[Several, Parameter(group=OUTPUT)] = ()
    """The code of a finding that you have judged, such as hidden-groups. Repeat for more."""


@Parameter(name="*", group=READING)
@dataclass(kw_only=True)
class TextFormat:
    decimal: str | None = None
    """The decimal mark, a point or a comma, for numbers such as 1,234."""
    encoding: str | None = None
    """The encoding, if the one that was found is wrong."""
    separator: str | None = None
    """The character between fields."""
    skip_rows: int | None = None
    """The number of lines above the table."""
    sheet: str | None = None
    """A workbook's sheet, by name or by number from 0."""


@Parameter(name="*", group=READING)
@dataclass(kw_only=True)
class Reading(TextFormat):
    day_first: Annotated[bool | None, Parameter(negative="--no-day-first")] = None
    """Whether 03/04/2021 is the 3rd of April."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the first row holds names."""
    missing: Annotated[Several, Parameter(allow_leading_hyphen=True)] = ()
    """A value that stands for a missing one, such as -999. Repeat for more."""
