"""The changes that were tried, and what each did."""

from __future__ import annotations

from typing import TYPE_CHECKING

from biasvar.estimate import Estimate, figure
from biasvar.render import charts
from biasvar.render.document import Card, Document, Drawing, Row, Section, Table, Tile
from biasvar.render.wording import change, percent, percent_span, share, shown

if TYPE_CHECKING:
    from biasvar.remedies.result import Remedy
    from biasvar.summary import Summary

MOST_SHOWN = 8


def best_fix(report: Summary) -> list[str]:
    """Return the sentence on the best change, if any were tried."""
    if not (chosen := _chosen(report)):
        return ["No change that was tried helped measurably."] * bool(_tried(report))
    gain = _share_gained(report, chosen)
    verb, size = ("lowers", gain) if gain.value >= 0 else ("raises", _negated(gain))
    effect = f"{verb} the error by {percent(size.value)} ({percent_span(size)})"
    if chosen.metric_gain:
        effect = f"changes {report.metric} by {chosen.metric_gain.value:+.3g}, and {effect}"
    return [f"Best fix tried: {chosen.title} {effect}."]


def best_fix_tile(report: Summary) -> list[Tile]:
    if not (chosen := _chosen(report)):
        return [Tile("Best fix", "None", "nothing helped measurably")] * bool(_tried(report))
    if chosen.metric_gain:
        rise = f"{chosen.metric_gain.value:+.3g}"
        return [Tile(f"Best fix, in {report.metric}", rise, chosen.title, "best")]
    gain = _share_gained(report, chosen).value
    return [Tile("Best fix", change(-gain), chosen.title, "best" if gain > 0 else "ink")]


def remedies_section(report: Summary) -> Section | None:
    if not (tried := _tried(report)):
        return None
    chosen, helping = _chosen(report), [remedy for remedy in tried if remedy.helps]
    kin = next((r for r in helping if r.keeps_family and r.meets_limits), None)
    featured = {"Best fix": chosen} | (
        {"Best in the same family": kin} if kin is not chosen else {}
    )
    vital = [*featured.values(), *report.remedies[: MOST_SHOWN - 1]]
    leading = [remedy for remedy in report.remedies if remedy in vital or remedy.forecast]
    rest = [remedy for remedy in report.remedies if remedy not in leading]
    return Section(
        "What helps",
        "The most promising changes were measured against your model on the same folds: "
        + _tally(len(helping), len(tried), chosen is not None),
        guide="Each figure is a change as a share of your model's error, so lower is better. "
        "Predict time is for 1,000 rows.",
        drawings=[_drawing(leading)],
        tables=[_table(leading, report)],
        cards=[_card(remedy, title, "best") for title, remedy in featured.items() if remedy],
        more_cards=[_card(r, r.title) for r in tried if r not in featured.values()],
        details=[_table(rest, report)] * bool(rest),
    )


def remedy_document(remedy: Remedy) -> Document:
    section = Section("The change", drawings=[_drawing([remedy])], cards=[_card(remedy, "Code")])
    return Document(f"A remedy for {remedy.against}", remedy.title, [remedy.headline()], [section])


def _tally(helping: int, tried: int, adopted: bool) -> str:
    flattery = "The best of many looks better than it is"
    if adopted:
        return (
            f"{helping or 'none'} of {tried} helped measurably. {flattery}, so the gain at the top "
            "of this report comes from rows that did not choose the winner."
        )
    if helping:
        return (
            f"{helping} of {tried} looked better. {flattery}, and none is adopted without a clear "
            "gain, within any limits, on rows that did not choose it."
        )
    return f"none of {tried} helped measurably."


def _chosen(report: Summary) -> Remedy | None:
    return next((remedy for remedy in report.remedies if remedy.chosen), None)


def _tried(report: Summary) -> list[Remedy]:
    return [remedy for remedy in report.remedies if not remedy.forecast]


def _error_on_folds(report: Summary, remedy: Remedy) -> float:
    """Gains are measured on folds, where the error is above that of a fit on all the rows."""
    return remedy.gain.value / remedy.share.value if remedy.share.value else report.error.value


def _share_gained(report: Summary, chosen: Remedy) -> Estimate:
    error, gain = _error_on_folds(report, chosen), report.gain or chosen.gain
    return Estimate(*(min(share(end, error), 1) for end in vars(gain).values()))


def _negated(gain: Estimate) -> Estimate:
    return Estimate(-gain.value, -gain.high, -gain.low)


def _role(remedy: Remedy) -> str:
    if remedy.forecast or not remedy.meets_limits:
        return "muted"
    return "best" if remedy.helps else "warning" if remedy.share.high < 0 else "muted"


def _drawing(remedies: list[Remedy]) -> Drawing:
    by_title = {remedy.title: remedy for remedy in remedies}
    moves = {title: _negated(remedy.share) for title, remedy in by_title.items()}
    roles = list(map(_role, by_title.values()))
    return lambda: charts.bars.intervals_chart(moves, roles, "Change in error", as_shares=True)


def _table(remedies: list[Remedy], report: Summary) -> Table:
    scored = any(remedy.metric_gain for remedy in report.remedies)
    rows = []
    for remedy in remedies:
        parts = [
            "" if moved is None else change(share(moved, _error_on_folds(report, remedy)))
            for moved in (remedy.bias_change, remedy.variance_change)
        ]
        score = [f"{remedy.metric_gain.value:+.3g}" if remedy.metric_gain else ""] * scored
        name = remedy.title + "".join(f" ({limit})" for limit in remedy.broken_limits)
        times = map(_duration, (remedy.fit_seconds, remedy.predict_seconds))
        rows.append(Row([name, *score, change(-remedy.share.value), *parts, *times]))
    columns = ["Change", *[report.metric] * scored, "Error", "Bias", "Variance", "Fit", "Predict"]
    return Table(columns, rows, caption="The rest of the ranking")


def _card(remedy: Remedy, title: str, role: str = "muted") -> Card:
    effect = f"changes the error by {shown(_negated(remedy.share), as_change=True)}."
    text = f"{'It' if title == remedy.title else remedy.title} {effect}"
    return Card(title, text, code=remedy.code, role=role)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{figure(seconds)} s" if seconds >= 1 else f"{max(1000 * seconds, 1):.0f} ms"
