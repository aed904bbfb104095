"""The rows and regions with the most bias, and with the most variance."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HotRow:
    """A validation row.

    Attributes
    ----------
    position
        Its position, from 0, in the table that the user passed.
    amount
        The bias or variance at this row, in the loss's units.
    target, prediction, best
        The row's target, the model's out-of-fold prediction and the best prediction known, as
        text. `best` is empty where none is known.
    """

    position: int
    amount: float
    target: str
    prediction: str
    best: str


@dataclass(frozen=True)
class Region:
    """Rows that meet a few conditions, measured on rows that did not choose the conditions.

    Attributes
    ----------
    conditions
        Such as ``("age > 60", "city is Leeds")``. All of them hold.
    row_share, part_share
        The region's share of the rows, and of all the bias or variance.
    amount
        The mean bias or variance in the region, in the loss's units.
    """

    conditions: tuple[str, ...]
    row_share: float
    part_share: float
    amount: float

    def __str__(self) -> str:
        return " and ".join(self.conditions)


@dataclass(frozen=True)
class Hotspots:
    """Where the avoidable error lies, the worst first. Any of the four may be empty."""

    bias_rows: tuple[HotRow, ...] = ()
    variance_rows: tuple[HotRow, ...] = ()
    bias_regions: tuple[Region, ...] = ()
    variance_regions: tuple[Region, ...] = ()
