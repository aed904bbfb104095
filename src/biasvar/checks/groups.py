"""Columns that look like identifiers, and the error when their groups are kept whole."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from biasvar.checks.association import level_effect
from biasvar.checks.clocks import STAMPS, UNITS
from biasvar.checks.columns import Column, whole_column
from biasvar.checks.refits import REFIT_ROWS, Contrast, Skipped, narrowed, refit, usual_losses
from biasvar.checks.samples import Samples
from biasvar.estimate import Array
from biasvar.resampling.splits import sample

IDENTIFIERS = {
    *("id", "uid", "uuid", "guid", "#", "subject", "patient", "participant", "person", "user"),
    *("customer", "client", "account", "speaker", "writer", "author", "student", "player"),
    *("device", "session", "serial", "batch", "site"),
}
ORDINARY = {
    *UNITS,
    *STAMPS,
    *("hour", "hr", "minute", "type", "kind", "category", "class", "brand"),
    *("zip", "zipcode", "postcode", "postal", "region", "state", "country"),
}
"""New rows will bring the same values of these again."""
FEWEST_GROUPS, FEWEST_UNNAMED_GROUPS, SAMPLED_GROUPS = 5, 15, 60
LARGEST_GROUP = 0.3
BY_CHANCE = 1e-4
WORTH_A_REFIT = 0.15
"""The variance between groups, as a share of the model's error."""
ROUGH = 0.5
"""Halfway between a smooth effect, as of the hour, and levels whose order means nothing."""
SMOOTH_COUNTS = 0.4
"""Neighbouring values of a measurement are about as common; unrelated group sizes would give 1."""
ALIKE = 0.2
"""The share of another column's variance that lies between groups, if their rows are alike."""
_PREFIX = "|".join(["[a-z]{0,2}", *sorted(IDENTIFIERS)])
_CODE = re.compile(rf"(?:{_PREFIX})[-_ #]?\d+|[0-9a-f-]{{8,}}", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class HiddenGroups:
    """The error on unseen groups, against a random split's.

    `labelled` says whether the column's name or values call it an identifier. Otherwise it only
    acts as one, as age does among a few dozen patients.
    """

    column: Column
    groups: int
    labelled: bool
    errors: Contrast


@dataclass(frozen=True, eq=False)
class _Suspect:
    column: Column
    labelled: bool
    share: float
    count: int
    rows: Array
    groups: Array


def probe_groups(samples: Samples) -> HiddenGroups | None:
    found, data = samples.assessment.found, samples.data
    if data.groups is not None or data.time is not None:
        given = "time" if data.groups is None else "groups"
        raise Skipped(f"{given}= was given, which says what the new rows will be.")
    if sparse.issparse(data.X):
        raise Skipped("A sparse matrix has no column that could be recognised as an identifier.")
    suspects = [suspect for column in samples.columns if (suspect := _screen(samples, column))]
    if not suspects:
        return None
    top = max(suspects, key=lambda suspect: (suspect.labelled, suspect.share))
    grouped = narrowed(found.context, top.rows, groups=top.groups, units=top.groups)
    mean = grouped.resampler.mean
    strict = mean(*refit(grouped, found.spec))
    errors = Contrast(strict, mean(*usual_losses(found, top.rows)), len(top.rows))
    return HiddenGroups(top.column, top.count, top.labelled, errors)


def is_labelled(column: Column) -> bool:
    """Say whether the name, or values such as P017, mark the column as an identifier."""
    if column.words & IDENTIFIERS:
        return True
    head = column.cells.iloc[:30].dropna() if column.kind == "category" else ()
    return len(head) > 0 and all(_CODE.fullmatch(str(cell)) for cell in head)


def _screen(samples: Samples, column: Column) -> _Suspect | None:
    data, parts = samples.data, samples.assessment.parts
    if column.kind == "date" or (column.words & ORDINARY and not column.words & IDENTIFIERS):
        return None
    sizes = np.unique(column.values, return_counts=True)[1]
    sampled, labelled = len(column.values), is_labelled(column)
    twins = (sizes * (sizes - 1)).sum() / sampled * len(data) / sampled
    fewest = FEWEST_GROUPS if column.words & IDENTIFIERS else FEWEST_UNNAMED_GROUPS
    if len(sizes) < fewest or twins < 0.8 or sizes.max() > LARGEST_GROUP * sampled:
        return None
    if column.kind == "category" and not (labelled or _has_attributes(samples, column)):
        return None

    codes = pd.factorize(whole_column(data.X, column), sort=True, use_na_sentinel=False)[0]
    rows = _whole_groups(samples, codes)
    distinct = rows[np.unique(data.units[rows], return_index=True)[1]]
    effect = level_effect(codes[distinct], samples.targets(distinct))
    if effect.chance > BY_CHANCE:
        return None
    if effect.share < WORTH_A_REFIT * min(parts.error[0] / parts.baseline[0], 1):
        return None
    unnamed = column.kind == "number" and not labelled
    if unnamed and (effect.roughness < ROUGH or _is_coded_category(samples, column, codes)):
        return None
    groups = pd.factorize(codes[rows])[0]
    return _Suspect(column, labelled, effect.share, int(codes.max()) + 1, rows, groups)


def _has_attributes(samples: Samples, column: Column) -> bool:
    """Say whether two other columns never vary within a level, as a person's age and sex do not."""
    order = np.argsort(column.values, kind="stable")
    same = np.diff(column.values[order]) == 0
    fixed = (
        np.bincount(other.bins).max() < 0.9 * len(order)
        and not np.diff(other.bins[order])[same].any()
        for other in samples.columns
        if other is not column
    )
    return sum(fixed) >= 2


def _is_coded_category(samples: Samples, column: Column, codes: Array) -> bool:
    """Whole numbers whose rows do not lie together in the file, and that either are spread as a
    measurement is or mark rows that do not resemble each other.
    """
    if (column.values % 1 > 0).any() or np.mean(codes[1:] == codes[:-1]) >= 0.5:
        return False
    counts = np.bincount(codes)
    if np.mean(np.diff(counts) ** 2) < SMOOTH_COUNTS * 2 * counts.var():
        return True
    levels = codes[samples.rows]
    alike = (
        level_effect(levels, other.bins[:, None]).share >= ALIKE
        for other in samples.columns
        if other is not column
    )
    return sum(alike) < 2


def _whole_groups(samples: Samples, codes: Array) -> Array:
    """Sample groups, and rows within them only where a few groups would fill the sample."""
    if len(codes) <= REFIT_ROWS:
        return np.arange(len(codes))
    rng, count = samples.rng(2), codes.max() + 1
    chosen = rng.permutation(count) < max(SAMPLED_GROUPS, count * REFIT_ROWS / len(codes))
    return np.sort(sample(samples.data, np.flatnonzero(chosen[codes]), REFIT_ROWS, rng))
