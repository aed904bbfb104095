"""Where a model's bias and variance lie: by row, by region and on the dartboard."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.checks.dartboard import Dartboard
from biasvar.checks.darts import aim, scatter
from biasvar.checks.hotspots import HotRow, Hotspots, Region
from biasvar.checks.probes import attempt
from biasvar.checks.regions import find_boxes
from biasvar.checks.samples import Samples
from biasvar.estimate import Array, figure
from biasvar.losses import most_likely

HOT_ROWS = 10
NEGLIGIBLE = 0.02
"""A part below this share of the error has no place worth showing."""
MOST_DARTS = 40


@dataclass(frozen=True, eq=False)
class Location:
    """The parts at each distinct validation row.

    Their pattern is that of the fits on disjoint halves. Their mean is the reported part.
    """

    samples: Samples

    @cached_property
    def entries(self) -> Array:
        """Where each distinct row first comes among the measurement's rows, in order of row."""
        return np.unique(self.samples.assessment.found.rows, return_index=True)[1]

    @cached_property
    def rows(self) -> Array:
        return np.asarray(self.samples.assessment.found.rows[self.entries])

    @cached_property
    def variance(self) -> Array:
        found = self.samples.assessment.found
        spread = found.spread_by_row
        if 4 in found.by_size and len(found.measured.sizes) > 2:
            # Two fits alone often agree by luck.
            finer = found.disagreement(4) if self._labels else found.by_size[4][1]
            spread = spread / (spread.mean() or 1) + 2 * finer / (finer.mean() or 1)
        repeats = np.searchsorted(self.rows, found.rows)
        by_row = np.bincount(repeats, spread) / np.bincount(repeats)
        return self._scaled(by_row, self.samples.assessment.parts.variance[0])

    @cached_property
    def bias(self) -> Array:
        """Two independent fits miss the best prediction the same way only through bias."""
        found, by_row = self.samples.assessment.found, np.zeros(len(self.rows))
        if self.samples.reference is not None:
            rows, best = self.samples.reference
            _, own, theirs = np.intersect1d(self.rows, rows, return_indices=True)
            halves = np.concatenate([t.levels[2].predictions for t in found.folds], axis=1)
            halves, best = halves[:, self.entries[own]], best[theirs]
            if self._labels:
                by_row[own] = (best.max(axis=1) - (halves * best).sum(axis=2)).min(axis=0)
            else:
                by_row[own] = (halves - best).prod(axis=0).reshape(len(own), -1).sum(axis=1)
        return self._scaled(by_row, self.samples.assessment.parts.bias[0])

    @cached_property
    def misses(self) -> Array:
        """At the sampled rows, the predictions less the best known, or else less the target."""
        samples = self.samples
        predictions = samples.as_matrix(samples.assessment.found.predictions[samples.entries])
        if (best := samples.best) is None:
            return np.asarray(predictions - samples.targets(samples.validated))
        return np.asarray(
            predictions - samples.as_matrix(most_likely(best) if self._labels else best)
        )

    @cached_property
    def bias_regions(self) -> tuple[Region, ...]:
        return self._regions(self.bias)

    @cached_property
    def variance_regions(self) -> tuple[Region, ...]:
        return self._regions(self.variance)

    def hotspots(self) -> Hotspots:
        return Hotspots(
            self._hot_rows(self.bias),
            self._hot_rows(self.variance),
            attempt(lambda: self.bias_regions).value or (),
            attempt(lambda: self.variance_regions).value or (),
        )

    def dartboard(self) -> Dartboard | None:
        """Return the darts, or None where bias cannot be told from noise."""
        assessment = self.samples.assessment
        if assessment.floor is None:
            return None
        found, parts = assessment.found, assessment.parts
        count = 4 if len(found.measured.sizes) > 2 else 2
        folds = [trial.levels[count].predictions for trial in found.folds[: MOST_DARTS // count]]
        centre = aim(self.misses, parts.bias[0])
        points = scatter(folds, max(parts.variance[0], 0)) + centre
        return Dartboard(points, centre, float(np.sqrt(parts.error[0])), round(found.size(count)))

    def show(self, prediction: Array) -> str:
        """Write the values, or the likeliest class with its chance, of one row's prediction."""
        classes = self.samples.data.classes
        if classes is None:
            return ", ".join(map(figure, np.ravel(prediction)))
        label = str(classes[prediction.argmax()])
        return label if self._labels else f"{label} ({prediction.max():.0%})"

    @property
    def _labels(self) -> bool:
        return self.samples.assessment.found.context.loss.output == "labels"

    def _scaled(self, by_row: Array, part: float) -> Array:
        by_row = np.maximum(by_row, 0)
        mean = self.samples.data.mean(by_row, self.rows)
        if not mean > 0 or part < NEGLIGIBLE * self.samples.assessment.parts.error[0]:
            return np.zeros(len(by_row))
        return np.asarray(by_row * part / mean)

    def _hot_rows(self, amounts: Array) -> tuple[HotRow, ...]:
        top = np.argsort(-amounts, kind="stable")[:HOT_ROWS]
        return tuple(self._hot_row(index, amounts[index]) for index in top if amounts[index] > 0)

    def _hot_row(self, index: int, amount: float) -> HotRow:
        data, row, best = self.samples.data, self.rows[index], ""
        if (reference := self.samples.reference) and row in reference[0]:
            best = self.show(reference[1][np.searchsorted(reference[0], row)])
        target = self.show(data.y[row]) if data.classes is None else str(data.classes[data.y[row]])
        prediction = self.show(self.samples.assessment.found.predictions[self.entries[index]])
        return HotRow(int(data.positions[row]), float(amount), target, prediction, best)

    def _regions(self, amounts: Array) -> tuple[Region, ...]:
        if not amounts.any():
            return ()
        samples = self.samples
        columns, units = samples.validated_columns, samples.data.units
        boxes = find_boxes(
            np.column_stack([column.bins for column in columns]),
            np.array([column.spans() for column in columns]),
            amounts[np.searchsorted(self.rows, samples.validated)],
            samples.weights,
            samples.rng(4).permutation(units.max() + 1)[units[samples.validated]] % 2 == 0,
        )
        mean = samples.data.mean(amounts, self.rows)
        return tuple(
            Region(
                tuple(columns[s.column].condition(s.first, s.last) for s in box.spans),
                box.row_share,
                box.amount_share,
                mean * box.amount_share / box.row_share,
            )
            for box in boxes
        )
