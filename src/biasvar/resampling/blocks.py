"""Disjoint blocks of each fold's training rows: independent training sets of a smaller size."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.resampling.splits import FOLDS, Fold, make_blocks

SMALLEST_CURVE_BLOCK = 20
"""Blocks smaller than quarters only draw the learning curve, and need this many rows."""
FEWEST_QUARTERS = 3
"""Enough for a vote. A table large enough to leave folds unused needs no more."""


@dataclass(frozen=True, eq=False)
class Block:
    """One of `count` disjoint parts of the training rows of each of `folds`.

    It is fitted once, and predicts the validation rows of all those folds.
    """

    count: int
    train: Array
    folds: tuple[int, ...]

    def test(self, folds: Sequence[Fold]) -> Array:
        return np.concatenate([folds[index].test for index in self.folds])

    def in_fold(self, folds: Sequence[Fold], index: int) -> slice:
        """Return where a fold's validation rows lie in `test`."""
        start = sum(len(folds[i].test) for i in self.folds[: self.folds.index(index)])
        return slice(start, start + len(folds[index].test))


def plan_blocks(
    data: Dataset, folds: Sequence[Fold], layout: Mapping[int, int], rng: np.random.Generator
) -> list[Block]:
    """Cut each fold's training rows into `count` blocks and keep `layout[count]` of them.

    In five-fold cross-validation, a fold's quarters are the other four folds and its halves are
    pairs of those. Folds then share their blocks, and 15 fits do the work of 35. The blocks come
    in the order of the first fold that needs them, the largest first.
    """
    fifths = _fifths(data, folds, rng)
    blocks = [Block(1, fold.train, (index,)) for index, fold in enumerate(folds) if 1 in layout]
    for count, wanted in layout.items():
        if count == 1 or (count > 4 and len(folds[0].train) < count * SMALLEST_CURVE_BLOCK):
            continue
        if fifths:
            blocks += _shared(data, fifths, len(folds), count, rng)
            continue
        for index, fold in enumerate(folds):
            parts = make_blocks(data, fold.train, count, rng)[:wanted]
            blocks += [Block(count, rows, (index,)) for rows in parts]
    return sorted(blocks, key=lambda block: (block.folds[0], block.count))


def _fifths(data: Dataset, folds: Sequence[Fold], rng: np.random.Generator) -> list[Array]:
    """Return five like parts of the table that begin with the folds, if the folds are such."""
    shares = np.array([len(fold.test) for fold in folds]) * FOLDS / len(data)
    complete = all(len(fold.train) + len(fold.test) == len(data) for fold in folds)
    if data.time is not None or not complete or len(folds) > FOLDS or abs(shares - 1).max() > 0.3:
        return []
    parts = [fold.test for fold in folds]
    uses = np.bincount(np.concatenate(parts), minlength=len(data))
    # A run of neighbouring rows, as from an unshuffled splitter, is no sample of the table.
    if uses.max() > 1 or np.ptp(parts[0]) < len(data) / 2:
        return []
    if len(folds) < FOLDS:
        parts += make_blocks(data, np.flatnonzero(uses == 0), FOLDS - len(folds), rng)
    lacking = data.n_classes and any(len(np.unique(data.y[p])) < data.n_classes for p in parts)
    return [] if lacking or len(parts) < FOLDS else parts


def _shared(
    data: Dataset, fifths: list[Array], folds: int, count: int, rng: np.random.Generator
) -> list[Block]:
    served: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index in range(folds):
        others = [(index + step) % FOLDS for step in range(1, FOLDS)]
        others = others if folds == FOLDS else sorted(others)
        # Parts that validate no fold can serve them all.
        spare = list(range(folds, FOLDS))
        if count > 4:
            chosen = [[spare[0] if spare else 1 - index % 2]]
        elif count == 4 and len(spare) >= FEWEST_QUARTERS:
            chosen = [[part] for part in spare[:FEWEST_QUARTERS]]
        else:
            chosen = np.reshape(others, (count, -1)).tolist()
        for parts in chosen:
            served[tuple(sorted(parts))].append(index)
    blocks = []
    for key, indices in served.items():
        rows = rng.permutation(np.concatenate([fifths[part] for part in key]))
        rows = make_blocks(data, rows, max(count // 4, 1), rng)[0]
        blocks.append(Block(count, rows, tuple(indices)))
    return blocks
