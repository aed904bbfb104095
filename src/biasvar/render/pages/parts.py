"""The sections on the size and the sources of the error."""

from biasvar.diagnosis.summary import Split, Summary
from biasvar.losses import get_loss
from biasvar.render import charts
from biasvar.render.document import Row, Section, Table
from biasvar.render.wording import percent, share, span
from biasvar.results import figure

PARTS = ("noise", "bias", "variance")


def familiar(report: Summary) -> str:
    return ", ".join(f"{name} {figure(value)}" for name, value in report.familiar.items())


def split_section(report: Summary) -> Section:
    error = report.error.value
    noise, bias, variance = (percent(share(getattr(report, part).value, error)) for part in PARTS)
    tables = [_split_table(report)]
    if report.outputs:
        tables.append(side_by_side("Target", report.outputs))
    return Section(
        "Where the error comes from",
        f"The {get_loss(report.loss).title} on unseen rows is {figure(error)} "
        f"({familiar(report)}), against {figure(report.baseline)} for the best constant. "
        f"Of that, at most {noise} is noise, {bias} is bias and {variance} is variance.",
        guide="Noise is what no model tried could predict. Bias is what this model gets wrong "
        "whichever rows it learns from. Variance is what changes with those rows. Whiskers are "
        "90% intervals.",
        drawings=[lambda: charts.split_chart(report, report.loss)],
        tables=tables,
    )


def side_by_side(heading: str, splits: dict[str, Split]) -> Table:
    """Return a row of parts for each of several models or targets."""
    rows = [
        Row([name, one.verdict, *(figure(getattr(one, part).value) for part in ("error", *PARTS))])
        for name, one in splits.items()
    ]
    return Table([heading, "Verdict", "Error", "Noise", "Bias", "Variance"], rows, words=2)


def learning_section(report: Summary) -> Section:
    curve = report.learning_curve
    forecasts = [
        Row([f"{rows:,}", figure(ahead.value), span(ahead)])
        for rows in (times * curve.trend.rows for times in (2, 4, 10))
        for ahead in [curve.forecast(rows)]
    ]
    return Section(
        "What more data would do",
        f"From {curve.values[0]:,} to {curve.values[-1]:,} training rows, the error on unseen "
        f"rows goes from {figure(curve.validation[0])} to {figure(curve.validation[-1])}. "
        f"{curve.outlook()}",
        guide="More rows shrink variance, but do little for bias and nothing for noise. The "
        "distance to the noise floor is what could be gained; the gap to the training error is not.",
        drawings=[lambda: charts.learning_chart(curve, report.noise)],
        details=[Table(["Rows", "Error", "90% interval"], forecasts, caption="The forecast")],
        page_only=True,
    )


def _split_table(split: Split) -> Table:
    rows = []
    for name in (*PARTS, "error"):
        part = getattr(split, name)
        size = share(part.value, split.error.value)
        cells = [name.capitalize(), figure(part.value), span(part), percent(size)]
        rows.append(Row(cells, name, max(size, 0)) if name in PARTS else Row(cells, "ink"))
    return Table(["Part", "Loss", "90% interval", "Share"], rows)
