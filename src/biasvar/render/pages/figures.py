"""The documents of results that are a handful of figures."""

from collections.abc import Mapping

from biasvar.diagnosis.dartboard import Dartboard
from biasvar.diagnosis.summary import Breakdown
from biasvar.lab.truth import TrueParts
from biasvar.losses import get_loss
from biasvar.render import charts
from biasvar.render.document import Document, Drawing, Section
from biasvar.render.pages import parts
from biasvar.results import Estimate
from biasvar.studies import split as sets
from biasvar.studies.decomposition import Decomposition
from biasvar.studies.noise import NoiseFloor


def breakdown_document(split: Breakdown) -> Document:
    return _of_parts(split.message, split.error, parts.parts_of(split), "loss")


def truth_document(truth: TrueParts) -> Document:
    exact = {name: Estimate(*[value] * 3) for name, value in truth.to_frame()["value"].items()}
    each = {name.capitalize(): exact[name] for name in parts.PARTS}
    return _of_parts(truth.headline(), exact["error"], each, get_loss(truth.loss).title)


def decomposition_document(found: Decomposition) -> Document:
    each = {"Bias and noise": found.bias_and_noise}
    if found.data_variance and found.seed_variance:
        each["Variance from rows"] = found.data_variance
        each["Variance from seeds"] = found.seed_variance
    else:
        each["Variance"] = found.variance
    return _of_parts(found.headline(), found.error, each, get_loss(found.loss).title)


def floor_document(floor: NoiseFloor) -> Document:
    each = {"Noise floor": Estimate(floor.value, floor.low, floor.high)}
    each |= {"Best error reached": floor.best_error} if floor.best_error else {}
    roles, title = ["noise", "ink"][: len(each)], get_loss(floor.loss).title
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


def _of_parts(answer: str, error: Estimate, each: Mapping[str, Estimate], title: str) -> Document:
    section = Section(
        "Where the error comes from",
        guide=parts.GUIDE,
        drawings=[lambda: charts.parts.split_chart(error, each, title)],
        tables=[parts.parts_table(error, each)],
    )
    return Document(title, "The parts of the error", [answer], [section])


def _of_one_chart(title: str, answer: str, drawing: Drawing) -> Document:
    return Document("", title, [answer], [Section("The figures", drawings=[drawing])])
