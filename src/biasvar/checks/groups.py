"""`hidden-groups`: a column marks groups of like rows, which a random split divides."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from biasvar.checks.base import Evidence, Skipped, check, needs_columns, needs_dense, needs_refits
from biasvar.checks.columns import Column, LevelEffect, level_effect, whole_column
from biasvar.checks.refits import REFIT_ROWS, Contrast, under_stricter_split
from biasvar.checks.time import STAMPS, UNITS
from biasvar.estimate import Array
from biasvar.finding import Finding
from biasvar.resampling.splits import sample
from biasvar.words import capital, option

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
SHARED = 0.8
"""The share of the rows that must share their value with another, in a measurement."""
OWN_TARGET, SKILL_LOST = 0.5, 0.5
"""A measurement that a few rows share, such as a dose or a monthly index, has an effect too. It
counts as an identifier only if its values hold this share of the target's variance, and the model
loses this share of its gain over a constant on values that it has not seen."""


@dataclass(frozen=True, eq=False)
class _Suspect:
    """A column whose values have targets of their own, and a sample of its whole groups."""

    column: Column
    share: float
    groups: Array
    rows: Array


def _needs_random_split(evidence: Evidence) -> None:
    data = evidence.data
    if data.groups is not None or data.time is not None:
        given = option("time" if data.groups is None else "groups")
        raise Skipped(f"{given} was given, which says what the new rows will be.")


@check(
    "hidden-groups",
    _needs_random_split,
    needs_columns,
    needs_dense,
    needs_refits,
    explained_by=("target-leak",),
    leading=True,
)
def hidden_groups(evidence: Evidence) -> Finding | None:
    if (found := evidence.once(_flattering_groups)) is None:
        return None
    suspect, errors = found
    column, count = suspect.column, int(suspect.groups.max()) + 1
    if column.is_identifier:
        seen = f"{column.title} looks like an identifier of {count:,} groups"
        step = f"pass {column.as_option('groups')}"
    else:
        seen = (
            f"{column.title} acts as an identifier: each of its {count:,} values marks rows with "
            "a target of their own, as a person or a site would"
        )
        step = f"pass {option('groups')} with the real one, or else {column.as_option('groups')}"
    return Finding(
        hidden_groups.code,
        f"{capital(seen)}. A random split puts each group on both sides. If new rows will come "
        f"from new groups, {errors.in_words(evidence)}.",
        f"Will the model predict for groups that it has not seen? If so, {step}. If they will be "
        f"the same groups, the figures here stand: pass {option('ignore', [hidden_groups.code])}.",
        {"column": column.name, "groups": count} | errors.figures("grouped_error", "random_error"),
        leads=True,
    )


def is_flattering_identifier(evidence: Evidence, column: Column) -> bool:
    """Say whether a column is an identifier for which `hidden-groups` fires."""
    if column.is_identifier:
        with suppress(Skipped):
            hidden_groups.require(evidence)
            found = evidence.once(_flattering_groups)
            return found is not None and found[0].column.place == column.place
    return False


def _flattering_groups(evidence: Evidence) -> tuple[_Suspect, Contrast] | None:
    suspects = [suspect for column in evidence.columns if (suspect := _screen(evidence, column))]
    if not suspects:
        return None
    top = max(suspects, key=lambda suspect: (suspect.column.is_identifier, suspect.share))
    errors = under_stricter_split(evidence, top.rows, groups=top.groups, units=top.groups)
    gain = evidence.constant_losses.mean() - errors.lenient[0]
    if _is_measurement(top.column) and errors.strict[0] - errors.lenient[0] < SKILL_LOST * gain:
        return None
    return (top, errors) if errors.worse() else None


def _screen(evidence: Evidence, column: Column) -> _Suspect | None:
    data = evidence.data
    if column.kind == "date" or (column.words & ORDINARY and not column.named_as_identifier):
        return None
    sizes = np.unique(column.values, return_counts=True)[1]
    sampled, labelled = len(column.values), column.is_identifier
    others_in_group = (sizes * (sizes - 1)).sum() / sampled * len(data) / sampled
    fewest = FEWEST_GROUPS if column.named_as_identifier else FEWEST_UNNAMED_GROUPS
    if len(sizes) < fewest or others_in_group < 0.8 or sizes.max() > LARGEST_GROUP * sampled:
        return None
    if column.kind == "category" and not (labelled or _has_attributes(evidence, column)):
        return None

    codes = pd.factorize(whole_column(data.X, column), sort=True, use_na_sentinel=False)[0]
    if _is_measurement(column) and np.mean(np.bincount(codes)[codes] > 1) < SHARED:
        return None
    rows = _whole_groups(evidence, codes)
    distinct = rows[np.unique(data.units[rows], return_index=True)[1]]
    effect = level_effect(codes[distinct], evidence.targets(distinct))
    if effect.p_value > BY_CHANCE:
        return None
    error, baseline = evidence.losses.mean(), evidence.constant_losses.mean()
    if effect.share * baseline < WORTH_A_REFIT * min(error, baseline):
        return None
    if _is_measurement(column) and effect.share < OWN_TARGET:
        return None
    unnamed = column.kind == "number" and not labelled
    if unnamed and (_roughness(effect) < ROUGH or _is_coded_category(evidence, column, codes)):
        return None
    return _Suspect(column, effect.share, codes, rows)


def _is_measurement(column: Column) -> bool:
    """Say whether numbers are neither named as an identifier nor counted off, as 1, 2, 3."""
    if column.kind != "number" or column.is_identifier:
        return False
    return column.has_fractions or column.distinct < 0.8 * float(np.ptp(column.known))


def _roughness(effect: LevelEffect) -> float:
    """Near 0 where neighbouring levels have like means; near 1 where order means nothing."""
    weights = 1 / (1 / effect.sizes[1:] + 1 / effect.sizes[:-1])
    steps = (np.diff(effect.means, axis=0) ** 2).sum(axis=1) - effect.within / weights
    return float(np.average(steps, weights=weights) / 2 / effect.between)


def _has_attributes(evidence: Evidence, column: Column) -> bool:
    """Say whether two other columns never vary within a level, as a person's age and sex do not."""
    order = np.argsort(column.values, kind="stable")
    same = np.diff(column.values[order]) == 0
    fixed = (
        np.bincount(other.bins).max() < 0.9 * len(order)
        and not np.diff(other.bins[order])[same].any()
        for other in evidence.columns
        if other is not column
    )
    return sum(fixed) >= 2


def _is_coded_category(evidence: Evidence, column: Column, codes: Array) -> bool:
    """Say whether a column of whole numbers is a count or a category, not an identifier.

    Its values are scattered through the file, and either their frequencies vary smoothly, as a
    measurement's do, or the rows that share one are no more alike than any others.
    """
    if column.has_fractions or np.mean(codes[1:] == codes[:-1]) >= 0.5:
        return False
    counts = np.bincount(codes)
    if np.mean(np.diff(counts) ** 2) < SMOOTH_COUNTS * 2 * counts.var():
        return True
    levels = codes[evidence.sample]
    alike = (
        level_effect(levels, other.bins[:, None]).share >= ALIKE
        for other in evidence.columns
        if other is not column
    )
    return sum(alike) < 2


def _whole_groups(evidence: Evidence, codes: Array) -> Array:
    """Sample groups, and rows within them only where a few groups would fill the sample."""
    if len(codes) <= REFIT_ROWS:
        return np.arange(len(codes))
    rng, count = evidence.rng(2), codes.max() + 1
    chosen = rng.permutation(count) < max(SAMPLED_GROUPS, count * REFIT_ROWS / len(codes))
    return np.sort(sample(evidence.data, np.flatnonzero(chosen[codes]), REFIT_ROWS, rng))
