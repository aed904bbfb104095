"""From any source to its logs: which columns are the loss, the evaluation sets and the metrics."""

import re
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.io.options import Options, find_column
from biasvar.io.source import source_name
from biasvar.training_logs import metric_names as known
from biasvar.training_logs.folders import runs_at
from biasvar.training_logs.metric_names import TRAIN, VALIDATION, Name, parse
from biasvar.training_logs.objects import runs_in_object
from biasvar.training_logs.runs import Run, separate
from biasvar.training_logs.series import Log, Metric, Timeline, as_losses
from biasvar.words import by_interface, option, quoted

MAX_METRICS = 12
"""A log with more has one for each class, and the overall ones say enough."""
MAX_RUNS = 500

_OVERALL = {"overall", "macro", "micro", "weighted"}
_LOSS_PARTS = re.compile(
    r"b?box|cls|class|classification|dfl|k?obj|seg|sem|pose|angle|mask|g?iou|l1|loc|conf|reg"
    r"|rpn|recon|reconstruction|kld?|b?ce|dice|aux|loss"
)


@dataclass(frozen=True)
class Columns:
    """The user's own choices, as `training_curve` describes them."""

    loss: str | None = None
    train: str | None = None
    validation: str | None = None
    epoch: str | None = None
    higher_is_better: bool | None = None


@dataclass(frozen=True)
class _Pair:
    """The columns that add up to each side of one curve. `label` tells it from its run's others."""

    train: list[str]
    validation: list[str]
    label: str = ""


def read_logs(source: Any, name: str | None, wanted: Columns, options: Options) -> list[Log]:
    """Return a log for each run, fold and evaluation set in a source."""
    if isinstance(source, Run):
        name, runs = name or "the log", [source]
    elif isinstance(source, str | PathLike):
        name, runs = name or source_name(source), runs_at(Path(source), options)
    else:
        name = name or "the log"
        runs = runs_in_object(source, name)
    if not runs:
        raise InputError(f"{name} holds no numbers. Check that the run has logged something.")
    runs = separate([_with_epoch(run, wanted.epoch, name) for run in runs])
    if len(runs) > MAX_RUNS:
        raise InputError(f"{name} holds {len(runs):,} runs; the limit is {MAX_RUNS}. Pass fewer.")

    logs, faults = [], {}
    for run in runs:
        try:
            logs += _Chooser(run, name, wanted).logs()
        except InputError as error:
            faults[run.name] = error
    if not logs:
        raise next(iter(faults.values()))
    left_out = [f"No loss could be judged in {quoted(faults)}."] * bool(faults)
    return [
        replace(log, name=log.name if len(logs) > 1 else name, notes=(*log.notes, *left_out))
        for log in logs
    ]


def _with_epoch(run: Run, epoch: str | None, name: str) -> Run:
    """Make the column that the user named the only counter."""
    if epoch is None:
        return run
    chosen = str(find_column(epoch, list(run.columns), name))
    others = {c: v for c, v in run.columns.items() if c != chosen and not known.counter_unit(c)}
    return replace(
        run, columns={known.counter_unit(chosen) or "epoch": run.columns[chosen], **others}
    )


class _Chooser:
    """Pairs the columns of one run by their names, and by their values where names fall short."""

    def __init__(self, run: Run, source: str, wanted: Columns) -> None:
        self.run, self.source, self.wanted = run, source, wanted
        usable = [column for column in run.columns if not known.counter_unit(column)]
        few = max(len(run.evaluations) // 4, 2)

        def rank(column: str) -> tuple[bool, bool, bool, bool, int]:
            # A lone value is a summary of the run, as Hugging Face's closing train_loss is.
            name, count = parse(column), len(run.columns[column])
            return count < few, name.is_test, name.by_batch, name.side is None, -count

        self.names = {column: parse(column) for column in sorted(usable, key=rank)}
        self.sides: dict[str, dict[str, list[str]]] = {TRAIN: {}, VALIDATION: {}}
        for column, name in self.names.items():
            if (name.side or name.key) and not known.is_bookkeeping(name.key):
                self.sides[self._side(column, name)].setdefault(name.key, []).append(column)

    def logs(self) -> list[Log]:
        pairs = self._given() or self._pairs(self._keys())
        if not pairs:
            raise InputError(
                f"No loss was found in {self.source}, among {quoted(self.run.columns, 8)}. "
                f"Name its columns with {option('train')} and {option('validation')}."
            )
        return [self._log(pair, [other for other in pairs if other is not pair]) for pair in pairs]

    def _side(self, column: str, name: Name) -> str:
        """A metric with no side is of validation rows if the log sets it apart from the loss."""
        if name.side or known.higher_is_better(name.key) is None or known.is_loss(name.key):
            return name.side or TRAIN
        if any(other.side == VALIDATION and other.key == name.key for other in self.names.values()):
            return TRAIN
        losses = {c: other.side for c, other in self.names.items() if known.is_loss(other.key)}
        trained = [self.run.columns[c].index for c in losses if losses[c] != VALIDATION]
        rows = self.run.columns[column].index
        apart = trained and all(
            2 * len(rows.intersection(own)) < len(own) or not rows.isin(own).any()
            for own in trained
        )
        both_named = {TRAIN, VALIDATION} <= set(losses.values())
        return VALIDATION if apart or both_named or column.startswith("metrics/") else TRAIN

    def _given(self) -> list[_Pair]:
        given = {
            side: str(find_column(column, list(self.run.columns), self.source))
            for side, column in ((VALIDATION, self.wanted.validation), (TRAIN, self.wanted.train))
            if column is not None
        }
        if not given:
            return []
        key = parse(next(iter(given.values()))).key
        found = {
            side: [column for column in keys.get(key, []) if column not in given.values()][:1]
            for side, keys in self.sides.items()
        } | {side: [column] for side, column in given.items()}
        return [_Pair(found[TRAIN], found[VALIDATION])]

    def _keys(self) -> list[str]:
        """Return the quantity to judge, or several: parts of the loss, or one for each set."""
        if self.wanted.loss is not None:
            return self._named_keys(self.wanted.loss)
        trained, validated = self.sides[TRAIN], self.sides[VALIDATION]
        series = [key for key in validated if len(self.run.columns[validated[key][0]]) > 1]
        paired = [key for key in series if key in trained]
        for keys in (series, list(validated), list(trained)):
            keys = sorted(keys, key=lambda key: key not in paired)
            losses = [key for key in keys if known.is_loss(key)]
            if total := sorted({"loss", "cost"}.intersection(losses)):
                return total[-1:]
            if losses:
                return [key for key in losses if key in paired] or losses
            lower = [key for key in keys if known.higher_is_better(key) is False]
            scores = [key for key in keys if known.higher_is_better(key)]
            # Losses before error rates, and of the scores one that sums up before its parts.
            lower.sort(
                key=lambda key: (key not in paired, "loss" not in key, known.counts_answers(key))
            )
            scores.sort(key=lambda key: (key not in paired, known.is_one_sided(key)))
            if found := [key for key in keys if not key] + lower + scores + paired:
                return found[:1]
            if keys and keys[0] in validated:
                return keys[:1]
        return []

    def _named_keys(self, loss: str) -> list[str]:
        """Return the key that the user named, or the shortest that have all of its words."""
        keys = list(dict.fromkeys([*self.sides[VALIDATION], *self.sides[TRAIN]]))
        wanted = set(parse(loss).key.split())
        for among in (self.sides[VALIDATION], keys):
            if matches := [key for key in among if wanted and wanted <= set(key.split())]:
                fewest = min(len(key.split()) for key in matches)
                return [key for key in matches if len(key.split()) == fewest]
        raise InputError(f"{self.source} does not log {loss!r}. {suggest(loss, keys)}")

    def _pairs(self, keys: list[str]) -> list[_Pair]:
        trained, validated = self.sides[TRAIN], self.sides[VALIDATION]
        if len(keys) <= 1:
            return self._evaluation_sets(keys[0]) if keys else []
        are_parts = all(_LOSS_PARTS.fullmatch(word) for key in keys for word in key.split())
        if are_parts and all(key in trained for key in keys):
            train = [trained[key][0] for key in keys]
            return [_Pair(train, [validated[key][0] for key in keys if key in validated])]
        common = [word for word in keys[0].split() if all(word in key.split() for key in keys)]
        return [
            _Pair(
                trained.get(key, trained.get(" ".join(common), []))[:1],
                validated.get(key, [])[:1],
                " ".join(word for word in key.split() if word not in common) or key,
            )
            for key in keys
        ]

    def _evaluation_sets(self, key: str) -> list[_Pair]:
        """Return a pair for each set that a quantity was evaluated on, but the training set."""
        train = self.sides[TRAIN].get(key, [])[:1]
        if not train and known.is_loss(key):
            train = self.sides[TRAIN].get("loss", [])[:1]
        sets: dict[str, str] = {}
        columns = self.sides[VALIDATION].get(key, [])
        for column in columns:
            # Test rows are judged only where there are no validation rows.
            alike = self.names[column].is_test == self.names[columns[0]].is_test
            if not sets or (alike and len(self.run.columns[column]) > 1):
                sets.setdefault(self.names[column].evaluation_set, column)
        held_out = list(sets.values())
        if len(held_out) > 1 and (found := self._training_set(held_out, train)):
            held_out.remove(found)
            train = train or [found]
        if len(held_out) < 2:
            return [_Pair(train, held_out)]
        return [_Pair(train, [c], self.names[c].evaluation_set or c) for c in held_out]

    def _training_set(self, sets: list[str], train: list[str]) -> str | None:
        """Return the set that improves at nearly every step and pulls away below the others."""
        length = min(len(self.run.columns[column]) for column in sets)
        curves = np.array([self.run.columns[column].iloc[:length] for column in sets])
        if length < 3 or not np.isfinite(curves).all():
            return None
        higher = known.higher_is_better(parse(sets[0]).key)
        if higher is None:
            higher = np.median(curves[:, length // 4 + 1] - curves[:, 0]) > 0
        curves = -curves if higher else curves
        lowest = int(curves[:, -1].argmin())
        gaps = np.delete(curves, lowest, axis=0) - curves[lowest]
        if train:
            off = abs(self.run.columns[train[0]].iloc[-1] - self.run.columns[sets[lowest]].iloc[-1])
            return sets[lowest] if off < gaps[:, -1].min() / 4 else None
        steady = np.mean(np.diff(curves[lowest]) <= 0) > 0.85
        pulls_away = (gaps[:, -1] > gaps[:, (length - 1) // 2]).any()
        return (
            sets[lowest] if steady and pulls_away and (gaps[:, length // 2 :] > 0).all() else None
        )

    def _log(self, pair: _Pair, others: list[_Pair]) -> Log:
        columns, used = self.run.columns, pair.validation + pair.train
        name = parse(used[0])
        objective = pair.train or self.sides[TRAIN].get("loss", [])[:1]
        leading = _evaluations(columns[used[0]], name.key) if pair.validation else columns[used[0]]
        timeline = Timeline(self.run, leading, columns[objective[0]] if objective else leading[:0])

        def total(parts: list[Array]) -> Array:
            return np.sum(parts, axis=0) if parts else np.full(len(timeline.places), np.nan)

        train = total([timeline.training(columns[column]) for column in pair.train])
        validation = total([timeline.validation(columns[column]) for column in pair.validation])
        quantity, ceiling = name.stem or "loss", None
        if len(pair.validation or pair.train) > 1 or (others and known.is_loss(name.key)):
            quantity = "loss"
        if self._higher_is_better(used[0], train):
            quantity, ceiling = (
                name.stem or "score",
                _ceiling(name.key, np.append(train, validation)),
            )
            train, validation = as_losses(train, ceiling), as_losses(validation, ceiling)

        metrics = {}
        for label, column in self._metrics(pair, others, quantity).items():
            key, values = parse(column).key, timeline.validation(columns[column])
            higher = bool(known.higher_is_better(key))
            metrics[label] = Metric(
                values, higher, known.counts_answers(key), _ceiling(key, values)
            )
        epochs, unit = timeline.labels(leading)
        sums = [" + ".join(map(repr, side)) or "none" for side in (pair.train, pair.validation)]
        notes = [*self.run.notes, f"Training: {sums[0]}. Validation: {sums[1]}."]
        if len(leading) < len(columns[used[0]]):
            notes.append("Zeros or repeats that stand for no evaluation are left out.")
        if timeline.resumed:
            notes.append(f"The log goes back to an earlier {unit}; the later entries are used.")
        return Log(
            epochs,
            train,
            validation,
            metrics,
            self.run.within(pair.label).name,
            self._unit(unit, used[0]),
            quantity,
            tuple(notes),
            ceiling,
            timeline.training(columns[objective[0]]) if objective and not pair.train else None,
            parts=len(pair.validation or pair.train),
        )

    def _higher_is_better(self, column: str, train: Array) -> bool:
        """Take the direction from the user, the name, or the way that training went."""
        for said in (self.wanted.higher_is_better, known.higher_is_better(parse(column).key)):
            if said is not None:
                return said
        values = train[~np.isnan(train)]
        if np.isinf(values).any():
            return False
        if len(values) > 1:
            later = values[(len(values) + 1) // 2 :]
            if (later > values[0]).all() or (later < values[0]).all():
                return bool(later[0] > values[0])
        raise InputError(
            f"Neither its name nor the training values show which way {column!r} improves in "
            f"{self.source}. Pass "
            + by_interface(
                "higher_is_better=True or False.", "--higher-is-better or --lower-is-better."
            )
        )

    def _metrics(self, pair: _Pair, others: list[_Pair], quantity: str) -> dict[str, str]:
        """Return the other validation columns of this pair's evaluation set, by their labels."""
        own_set = parse(pair.validation[0]).evaluation_set if pair.validation else ""
        foreign = {word for other in others for word in other.label.split()}
        foreign -= set(pair.label.split())
        metrics: dict[str, str] = {}
        for key, found in self.sides[VALIDATION].items():
            if known.higher_is_better(key) is None or foreign & set(key.split()):
                continue
            judged = len(pair.validation) == 1 and pair.validation[0] in found
            if judged and not parse(pair.validation[0]).is_test:
                usable = [c for c in found if parse(c).is_test and len(self.run.columns[c]) > 1]
            else:
                usable = [c for c in found if parse(c).evaluation_set == own_set and not judged]
            for column in usable[:1]:
                label = "test " * judged + parse(column).stem
                if label != quantity and column not in pair.train:
                    metrics[label] = column
        if len(metrics) > MAX_METRICS:
            overall = [
                m for m in metrics if len(known.words(m)) == 1 or _OVERALL & set(known.words(m))
            ]
            return {label: metrics[label] for label in (overall or list(metrics))[:MAX_METRICS]}
        return metrics

    def _unit(self, unit: str, column: str) -> str:
        """Boosters log a named metric, never a plain loss, and count rounds or nothing."""
        name = parse(column)
        network = "epoch" in self.run.counters or any(map(known.is_loss, self.sides[TRAIN]))
        like_a_booster = (
            unit == "round" or name.evaluation_set or re.search(r"[-/]|logloss", column)
        )
        if like_a_booster and not network and not known.is_loss(name.key) and unit != "step":
            return "round"
        return "iteration" if unit == "round" else unit


def _evaluations(values: pd.Series, key: str) -> pd.Series:
    """Drop the zeros, or the repeats of the last value, that a loop writes when it skips one."""
    zeros, others = values == 0, values[values != 0]
    could_be_zero = known.counts_answers(key) and zeros.mean() < 0.5
    if len(others) and others.abs().min() > 1e-3 and not could_be_zero and "err" not in key:
        values = others
    changed = values != values.shift()
    spans = np.diff(np.flatnonzero(changed))[1:]
    return values[changed] if len(spans) > 2 and spans.min() == spans.max() > 1 else values


def _ceiling(key: str, values: Array) -> int:
    return known.ceiling(key, values[np.isfinite(values)].max(initial=0))
