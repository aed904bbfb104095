"""The changes that were tried, and what each did."""

from __future__ import annotations

from typing import TYPE_CHECKING

from biasvar.estimate import figure
from biasvar.render import charts
from biasvar.render.document import Card, Document, Drawing, Row, Section, Table, Tile
from biasvar.render.wording import change, negated, percent, percent_span, rounded_shares, share

if TYPE_CHECKING:
    from biasvar.remedies.result import Remedy
    from biasvar.summary import Summary

MOST_SHOWN = 8


def chosen(report: Summary) -> Remedy | None:
    return next((remedy for remedy in report.remedies if remedy.chosen), None)


def best_fix(report: Summary) -> list[str]:
    """Return the sentence on the best change, if any were tried."""
    if best := chosen(report):
        return [f"Best fix tried: {best.title} {_effect(best, report.metric)}."]
    if doubt := _doubt(report):
        return [f"No change is adopted {doubt}."]
    return ["No change that was tried helped measurably."] if _tried(report) else []


def best_fix_tile(report: Summary) -> list[Tile]:
    if not (best := chosen(report)):
        why = _doubt(report) or "nothing helped measurably"
        return [Tile("Best fix", "None", why)] if _tried(report) else []
    detail, role = (f"{best.title}; in doubt", "muted") if best.doubt else (best.title, "best")
    if best.metric_gain:
        return [Tile(f"Best fix, in {report.metric}", _rise(best), detail, role)]
    return [Tile("Best fix", change(-best.share.value), detail, role)]


def remedies_section(report: Summary) -> Section | None:
    if not (tried := _tried(report)):
        return None
    featured = _featured(report)
    vital = [*featured.values(), *report.remedies[: MOST_SHOWN - 1]]
    leading = [remedy for remedy in report.remedies if remedy in vital or remedy.forecast]
    rest = [remedy for remedy in report.remedies if remedy not in leading]
    return Section(
        "What helps",
        "The most promising changes were measured against your model on the same folds: "
        + _tally(report),
        guide="Each figure is a change as a share of your model's error, so lower is better"
        + f", except in {report.metric}" * any(remedy.metric_gain for remedy in tried)
        + ". Predict time is for 1,000 rows.",
        drawings=[_drawing(leading)],
        tables=[_table(leading, report)],
        cards=[_card(remedy, title, report.metric) for title, remedy in featured.items()],
        more_cards=[_card(r, r.title, report.metric) for r in tried if r not in featured.values()],
        details=[_table(rest, report)],
    )


def remedy_document(remedy: Remedy) -> Document:
    section = Section(
        "The change",
        drawings=[_drawing([remedy])],
        cards=[_card(remedy, remedy.title, "the metric")],
    )
    return Document(
        f"A remedy for {remedy.against}",
        remedy.title,
        [remedy.headline()],
        [section],
        repeated=True,
    )


def _featured(report: Summary) -> dict[str, Remedy]:
    """Return the chosen change, and the best of each kind that is easy to ship, each once."""
    allowed = [remedy for remedy in _tried(report) if remedy.meets_limits]
    others = sorted((r for r in allowed if not r.keeps_family), key=lambda r: r.needs_biasvar)
    kinds = {
        "Best fix": chosen(report),
        "Best in your model's family": next((r for r in allowed if r.keeps_family), None),
        "Best of another family": next(iter(others), None),
    }
    featured: dict[str, Remedy] = {}
    for title, remedy in kinds.items():
        if remedy and remedy not in featured.values():
            featured[title] = remedy
    return featured


def _tally(report: Summary) -> str:
    if doubt := _doubt(report):
        return f"their gains are in doubt {doubt}."
    helping, tried = sum(remedy.helps for remedy in _tried(report)), len(_tried(report))
    flattery = "The best of many looks better than it is"
    if chosen(report):
        return (
            f"{helping or 'none'} of {tried} helped measurably. {flattery}, so the best fix's gain "
            "comes from rows that did not choose it. Of changes that tie, the simplest is chosen."
        )
    if helping:
        return (
            f"{helping} of {tried} looked better. {flattery}, and none is adopted without a clear "
            "gain, within any limits, on rows that did not choose it."
        )
    return f"none of {tried} helped measurably."


def _tried(report: Summary) -> list[Remedy]:
    return [remedy for remedy in report.remedies if not remedy.forecast]


def _doubt(report: Summary) -> str:
    """Name any finding that puts in doubt the splits on which the gains were measured."""
    return next((f"until {one.doubt} is settled" for one in report.remedies if one.doubt), "")


def _effect(remedy: Remedy, metric: str) -> str:
    gain = remedy.share
    verb, size = ("lowers", gain) if gain.value >= 0 else ("raises", negated(gain))
    effect = f"{verb} the error by {percent(size.value)} ({percent_span(size)}){remedy.caveat}"
    return f"changes {metric} by {_rise(remedy)}, and {effect}" if remedy.metric_gain else effect


def _rise(remedy: Remedy) -> str:
    gain = remedy.metric_gain
    return "+" * (gain.value > 0) + figure(gain.value) if gain else ""


def _role(remedy: Remedy) -> str:
    if remedy.forecast or remedy.doubt or not remedy.meets_limits:
        return "muted"
    return "best" if remedy.helps else "warning" if remedy.share.high < 0 else "muted"


def _drawing(remedies: list[Remedy]) -> Drawing:
    by_title = {remedy.title: remedy for remedy in remedies}
    moves = {title: negated(remedy.share) for title, remedy in by_title.items()}
    roles = list(map(_role, by_title.values()))
    return lambda: charts.bars.intervals_chart(moves, roles, "Change in error", as_shares=True)


def _table(remedies: list[Remedy], report: Summary) -> Table:
    scored = any(remedy.metric_gain for remedy in report.remedies)
    error, rows = report.error.value, []
    # Rounding must not make a change remove more of a part than the page says there is.
    most = rounded_shares([report.bias.value, report.variance.value], error)
    for remedy in remedies:
        parts = [
            "" if moved is None else change(max(share(moved, error), -whole))
            for moved, whole in zip((remedy.bias_change, remedy.variance_change), most, strict=True)
        ]
        score = [_rise(remedy)] * scored
        name = remedy.title + "".join(f" ({limit})" for limit in remedy.broken_limits)
        times = map(_duration, (remedy.fit_seconds, remedy.predict_seconds))
        rows.append(Row([name, *score, change(-remedy.share.value), *parts, *times]))
    columns = ["Change", *[report.metric] * scored, "Error", "Bias", "Variance", "Fit", "Predict"]
    return Table(columns, rows, caption="The rest of the ranking")


def _card(remedy: Remedy, title: str, metric: str) -> Card:
    text = f"{'It' if title == remedy.title else remedy.title} {_effect(remedy, metric)}."
    text += " That is no measurable gain." * (not remedy.helps)
    role = "best" if remedy.chosen and not remedy.doubt else "muted"
    return Card(title, text, code=remedy.code, role=role)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{figure(seconds)} s" if seconds >= 1 else f"{max(1000 * seconds, 1):.0f} ms"
