"""A model's refits as darts thrown at the best prediction known."""

from dataclasses import dataclass

from biasvar.estimate import Array


@dataclass(frozen=True, eq=False)
class Dartboard:
    """One dart for each refit on a disjoint block. The bullseye is the origin.

    Distances are in the square root of the loss. The squared distance of the darts' centre from
    the bullseye is the bias, and their mean squared distance from that centre is the variance.

    Attributes
    ----------
    points
        Shape (refits, 2).
    centre
        The mean of the points.
    radius
        The square root of the whole error, which gives the board its scale.
    block_rows
        The training rows of each refit. The scatter is scaled from that size to all the rows.
    """

    points: Array
    centre: tuple[float, float]
    radius: float
    block_rows: int
