"""The documents of results that are a handful of figures."""

from collections.abc import Mapping

from biasvar.checks.dartboard import Dartboard
from biasvar.decomposition.decompose import Decomposition
from biasvar.estimate import Estimate
from biasvar.losses import title_of
from biasvar.noise.floor import NoiseFloor
from biasvar.render import charts
from biasvar.render.document import Document, Drawing, Section
from biasvar.render.pages import parts
from biasvar.resampling import train_dev_test as sets
from biasvar.summary import Breakdown


def breakdown_document(split: Breakdown) -> Document:
    return parts_document(split.message, split.error, parts.parts_of(split), "loss")


def decomposition_document(found: Decomposition) -> Document:
    each = {"Bias and noise": found.bias_and_noise}
    if found.data_variance and found.seed_variance:
        each["Variance from rows"] = found.data_variance
        each["Variance from seeds"] = found.seed_variance
    else:
        each["Variance"] = found.variance
    return parts_document(found.headline(), found.error, each, title_of(found.loss))


def floor_document(floor: NoiseFloor) -> Document:
    each = {"Noise floor": Estimate(floor.value, floor.low, floor.high)}
    each |= {"Best error reached": floor.best_error} if floor.best_error else {}
    roles, title = ["noise", "ink"][: len(each)], title_of(floor.loss)
    drawing = lambda: charts.parts.intervals_chart(each, roles, title)  # noqa: E731
    return _of_one_chart("Noise floor", floor.headline(), drawing)


def estimate_document(estimate: Estimate) -> Document:
    return _of_one_chart(
        "Estimate",
        str(estimate),
        lambda: charts.parts.intervals_chart({"Estimate": estimate}, ["ink"], "value"),
    )


def sets_document(split: sets.Split) -> Document:
    rows = {str(name): int(count) for name, count in split.to_frame()["rows"].items()}
    return _of_one_chart(
        "Split", split.headline(), lambda: charts.parts.amounts_chart(rows, "rows")
    )


def dartboard_document(board: Dartboard) -> Document:
    section = parts.dartboard_section(board)
    return Document("A model's refits", "Dartboard", [section.text], [section])


def parts_document(
    answer: str, error: Estimate, each: Mapping[str, Estimate], title: str
) -> Document:
    section = Section(
        "Where the error comes from",
        guide=parts.GUIDE,
        drawings=[lambda: charts.parts.split_chart(error, each, title)],
        tables=[parts.parts_table(error, each)],
    )
    return Document(title, "The parts of the error", [answer], [section])


def _of_one_chart(title: str, answer: str, drawing: Drawing) -> Document:
    return Document("", title, [answer], [Section("The figures", drawings=[drawing])])
