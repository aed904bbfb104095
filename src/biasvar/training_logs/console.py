"""Reads printed output: names with numbers after them, rows under a header, and JSON lines.

No tool has a parser of its own. A line gives a record, the epoch carries over from earlier lines,
and a word such as "Validation" applies to the names that follow it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biasvar.training_logs.metric_names import (
    SIDE,
    VALIDATION,
    counter_unit,
    higher_is_better,
    is_measure,
    parse,
    words,
)
from biasvar.training_logs.runs import number

LONGEST_LINE = 20_000

# Quotes, wrappers of numbers, old progress bars, dates, times and a logger's source line.
_CLUTTER = re.compile(
    r"['\"*](?!s )|\b(?:tensor|np\.float\d+|array)\(|\[[=>.]+\]"
    r"|\b\d{2,4}[-/]\d\d[-/]\d\d+T?|\b\d+:\d\d(?::\d\d)?(?:[.,]\d{3,6})?(?![.\d])"
    r"|\bINFO\b|\b[\w.]{1,80}\.py\b\W?\d*"
)
# What a logger puts before its level, unless that names an epoch or a side.
_LOGGER = re.compile(
    r"^(?:(?![Ee]poch|\[(?i:train|val|test|eval|dev)).){0,100}?\b(?:INFO|DEBUG|WARNING)\b[\]\s:|-]{0,3}"
)
_BAR = re.compile(r"\d+%(?:\|[^|]*\|| [━─╸]+)(?: *\d+/\d+)?")
# A number that is not part of a name, with the rest of "10/196" or "3ms".
_NUMBER = re.compile(
    r"(?<![\w.@])(?<![^\W\d]-)(?<!\d-)(?P<value>[-+]?(?:\d{1,3}(?:,\d{3})+\.\d+|\d*\.\d+|\d+\.?)"
    r"(?:e[-+]?\d+)?|-?nan\b|-?inf\b)(?: ?/ *(?P<of>[\d.]*\d))?(?P<unit>[a-z]+)?",
    re.IGNORECASE,
)
_COMMENTARY = re.compile(
    r"(?i)best|improv|decreas|increas|reduc|sav(e|ing)|stop|restor|resum|final|lowest|highest"
)
_CLOSING = re.compile(r"(?i)\b(complete|completed|done|finished|ended)\b")
# The words that end a phrase.
_NAME = re.compile(r"(?:[^\W\d]|@)[\w@./'-]*(?:\([A-Z]\w*\))?(?: [\w@./'-]+)*(?=\W*$)")
_CELL_BREAKS = (re.compile(r" *[|│┃\t] *"), re.compile(r" {2,}"), re.compile(r" +"))
_EMPTY_CELLS = {"", "-", "no log", "none", "n/a", "#na#"}


def read_console(text: str) -> list[dict[str, Any]]:
    """Return a record for each line that reports a loss or a score."""
    reader = _Reader()
    for line in text.split("\n"):
        reader.read(line.strip())
    return reader.records


@dataclass
class _Reader:
    """Holds what earlier lines have said about the ones to come.

    `place` has the fold and the epoch, and `section` the side that a heading named.
    """

    records: list[dict[str, Any]] = field(default_factory=list)
    place: dict[str, float] = field(default_factory=dict)
    section: str = ""
    in_section: set[str] = field(default_factory=set)
    header: tuple[re.Pattern[str], list[str]] | None = None
    rows_under_header: int = 0
    epoch_start: int = 0
    after_bar: bool = False
    best_is_next: bool = False

    def read(self, line: str) -> None:
        line = _LOGGER.sub("", line).strip()
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                self.records.append(json.loads(line.rstrip(",")))
                return
        line = line[:LONGEST_LINE].replace("**", "")
        bar = _BAR.search(line)
        if self._read_table_line(line[: bar.start()].rstrip(": ") if bar else line, bool(bar)):
            return
        line = re.sub(r"(?i)\b(epoch|fold|step|iter)[_-]?(?=\d)", r"\1 ", line)
        record = self._read_pairs(_CLUTTER.sub("", _BAR.sub("|", line)))
        if record:
            self._add(record, bool(bar))
        if line:
            self.best_is_next = "best iteration" in line.lower()

    def _add(self, record: dict[str, Any], is_bar: bool) -> None:
        record, records = self.place | record, self.records
        redrawn = is_bar and self.after_bar and "epoch" in record
        if redrawn and records[-1].get("epoch") == record["epoch"]:
            record = records.pop() | record
        self.after_bar, index = is_bar, len(records)
        # Boosters print their best round again when they stop. It goes where it belongs.
        while self.best_is_next and index and "round" in record:
            earlier = records[index - 1].get("round", -1)
            following = records[index]["round"] if index < len(records) else np.inf
            if not isinstance(earlier, float) or not record["round"] < earlier < following:
                break
            index -= 1
        records.insert(index, record)

    def _read_table_line(self, line: str, is_bar: bool) -> bool:
        """Read a header, or a row under the last one. Return whether the line was either."""
        if self.header:
            cells, names = self.header[0].split(line.strip("|│┃ ")), self.header[1]
            values = [number(cell) for cell in cells]
            blank = sum(cell.lower() in _EMPTY_CELLS for cell in cells)
            numbers = sum(value == value for value in values)
            if len(cells) == len(names) and numbers > 1 and numbers + blank >= 0.6 * len(cells):
                record = {
                    n: value for n, value in zip(names, values, strict=True) if value == value
                }
                for name in [name for name in record if counter_unit(name) == "epoch"]:
                    self.place["epoch"] = record.pop(name)
                if not self.place and not any(map(counter_unit, record)):
                    record["epoch"] = self.rows_under_header
                self.rows_under_header += 1
                self._add(record, is_bar)
                return True
        if _NUMBER.search(line) or _COMMENTARY.match(line):
            return False
        for breaks in _CELL_BREAKS:
            names = breaks.split(line.strip("|│┃ "))
            if len(names) > 1 and any(is_measure(name) and parse(name).key for name in names):
                self.header, self.rows_under_header = (breaks, names), 0
                return len(names) > 2
        return False

    def _read_pairs(self, text: str) -> dict[str, float]:
        line = _Line()
        for phrase, found in _phrases(text):
            line.read(phrase, found)
        counts, measures = line.counts, line.measures
        opens_epoch = counts.get("epoch", -np.inf) > self.place.get("epoch", -np.inf)
        if line.is_commentary and not (opens_epoch and measures):
            return {}
        if "fold" in counts and measures and len(counts) == 1:
            return {}  # the score of a finished fold
        if "epoch" in counts:
            if opens_epoch and not measures and _CLOSING.search(text):
                for record in self.records[self.epoch_start :]:
                    record["epoch"] = counts["epoch"]
            self.epoch_start = len(self.records)
        self.place |= {unit: counts[unit] for unit in ("fold", "epoch") if unit in counts}

        measures = self._in_section(text, measures, bool(counts))
        held_out = [parse(name).side == VALIDATION for name in measures]
        validated = any(held_out)
        if validated and not all(held_out) and "epoch" not in self.place:
            line.partway = False  # in "3/10 loss 0.5 val_loss 0.6" the count is of epochs
        if line.partway and validated:
            # The summary after a validation's batches often does not name its side again.
            self.section, self.in_section = line.side, set()
        if line.partway or (line.counts_batches and not validated):
            measures = {f"batch {name}": value for name, value in measures.items()}
        return counts | measures if measures else {}

    def _in_section(self, line: str, measures: dict[str, float], counts: bool) -> dict[str, float]:
        """Apply a heading such as "Running validation..." to the lines under it."""
        if not measures:
            heading = len(words(line)) <= 6 and SIDE.search(line)
            if heading or counts:
                self.section, self.in_section = heading[0] if heading else "", set()
            return measures
        if counts or self.in_section & set(measures) or any(parse(name).side for name in measures):
            self.section = ""
        self.in_section |= set(measures)
        return {f"{self.section} {name}".strip(): value for name, value in measures.items()}


@dataclass
class _Line:
    """The counters and measures on one line.

    Attributes
    ----------
    side, quantity
        The last that were named. "Val loss 0.5, acc 0.8" and "Loss: train 0.5, val 0.6" omit one.
    counts_batches, partway
        Whether the line counts batches, and whether it shows that more are to come.
    is_commentary
        Whether it opens by speaking of a best value, a saved model or the like.
    """

    counts: dict[str, float] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)
    side: str = ""
    quantity: str = ""
    counts_batches: bool = False
    partway: bool = False
    is_commentary: bool = False

    def read(self, phrase: str, found: re.Match[str]) -> None:
        """Take a number, and the text before it, as a counter, a measure or neither."""
        after = found.string[found.end() : found.end() + 20]
        written = _NAME.search(phrase[-120:])
        name, value = _shortened(written[0]) if written else "", number(found["value"])
        unit = _counter(phrase, after, not self.counts and not self.measures)
        if _COMMENTARY.search(phrase):
            self.is_commentary |= not self.measures and (is_measure(name) or not self.counts)
            if not unit:
                return
        for word in SIDE.finditer(phrase):
            # In "val_loss" the side belongs to one name; in "Val loss", to those after it too.
            around = phrase[: word.start()][-1:] + " " + phrase[word.end() :][:2]
            self.side = self.side if re.match(r"[_/]|.? [_/-]\S", around) else word[0]

        if found["unit"]:
            return
        if unit:
            self.counts.setdefault(unit, value)
            self.counts_batches |= unit == "step"
        elif found["of"] and "." not in found[0] and higher_is_better(parse(name).key) is None:
            if not self.measures:  # a count of batches, such as [10/196]
                self.counts_batches = True
                self.partway |= value < number(found["of"])
        elif is_measure(name):
            self._measure(name, phrase, found)

    def _measure(self, name: str, phrase: str, found: re.Match[str]) -> None:
        if higher_is_better(parse(name).key) is None:
            known = [w for w in words(phrase) if higher_is_better(parse(w).key) is not None]
            if known or not parse(name).key:
                name = " ".join([*(w[0] for w in SIDE.finditer(name)), *(known or [self.quantity])])
            # "Train on 8000 samples" gives a count, and no measure.
            if not known and found["value"].isdecimal():
                return
        self.quantity = parse(name).stem
        name = name if parse(name).side else f"{self.side} {name}"
        self.measures |= _values(name.strip(), found)


def _phrases(line: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yield each number with the text since the one before."""
    end = 0
    for found in _NUMBER.finditer(line):
        # The number in "top 1 accuracy", "AP .5:" or "the 100 test images" is part of a name.
        if re.search(r"(?i)\b(top|ap|ar|the) $", line[end : found.start()]) and re.match(
            r":| [a-z]", line[found.end() :], re.IGNORECASE
        ):
            continue
        yield line[end : found.start()], found
        end = found.end()


def _counter(phrase: str, after: str, is_first: bool) -> str | None:
    """Return what a number counts, from the word before it or from its brackets."""
    last = re.findall(r"[\w/]+", re.sub(r"\(\w+\)", "", phrase[-40:]))[-1:]
    if last and re.fullmatch(r"(?i)fold|n", last[0]) and "fold" in phrase.lower():
        return "fold"
    if last and (unit := counter_unit(last[0])) and last[0].lower() not in ("epochs", "steps"):
        return unit
    # Boosters open a line with "[12]" or "12:", and PyTorch's tutorial with "[epoch, batch]".
    if is_first and re.search(r"(^|\s)\[$", phrase) and re.match(r"\]\s|,\s*\d+\]", after):
        return "round" if after.startswith("]") else "epoch"
    return "round" if is_first and not phrase and re.match(r":\s", after) else None


def _shortened(name: str) -> str:
    """Keep a name's last words, from its side on if it has one."""
    name = re.sub(r" (is|was|of|reached)$", "", name.split(" - ")[-1])
    name = " ".join(name.split()[-4:]).strip(" -.")
    starts = [word.start() for word in re.finditer(r"\S+", name) if SIDE.search(word[0])]
    return name[starts[0] :] if starts and parse(name[starts[0] :]).key else name


def _values(name: str, found: re.Match[str]) -> dict[str, float]:
    """Read one value, a count such as "Accuracy: 98/100", or "train/val loss: 0.5/0.6"."""
    value = number(found["value"].replace(",", ""))
    if not found["of"]:
        return {name: value}
    sides, second = [word[0] for word in SIDE.finditer(name)], number(found["of"])
    if len(sides) == 2:
        return {f"{sides[0]} {parse(name).stem}": value, f"{sides[1]} {parse(name).stem}": second}
    if "." in found[0]:
        return {name: value}
    return {name: value / second} if second else {}
