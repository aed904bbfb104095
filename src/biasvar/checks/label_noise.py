"""The finding on wrong targets."""

from biasvar.checks.case import Case
from biasvar.checks.mislabels import flipped_labels, wild_values
from biasvar.checks.refits import Skipped
from biasvar.checks.wording import MOST_ROWS, listed
from biasvar.finding import Finding

FEWEST_ROWS = 50


def label_noise(case: Case) -> Finding | None:
    data, reference = case.data, case.probes.samples.reference
    if reference is None:
        raise Skipped("It needs the reference models' predictions for these rows, and none ran.")
    rows, best = reference
    if len(rows) < FEWEST_ROWS:
        raise Skipped(f"It needs at least {FEWEST_ROWS} validation rows.")
    y = data.y[rows]
    if data.classes is None:
        outputs = zip(y.reshape(len(y), -1).T, best.reshape(len(y), -1).T, strict=True)
        wrong = next(filter(None, (wild_values(*pair) for pair in outputs)), None)
    else:
        wrong = flipped_labels(y, best)
    if wrong is None:
        return None
    worst = wrong.rows[:MOST_ROWS]
    positions = data.positions[rows[worst]].tolist()
    if data.classes is None:
        given, likely = y[worst].tolist(), best[worst].tolist()
        seen = f"{wrong.rate:.1%} of the targets lie far outside the scatter of like rows."
        step = "Correct slips of unit or typing. If the values are real, try loss='absolute'."
    else:
        given, likely = (
            list(map(str, data.classes[labels]))
            for labels in (y[worst], best[worst].argmax(axis=1))
        )
        seen = (
            f"About {wrong.rate:.0%} of the labels look wrong: that many are contradicted even in "
            "the clearest rows, where classes do not overlap."
        )
        step = "Correct those that are wrong: that lowers the noise, which no model can."
    return Finding(
        "label-noise",
        f"{seen} The likeliest are rows {listed(list(map(str, positions[:3])))}, counting from 0.",
        f"Check the rows in the evidence against their source. {step}",
        {"rate": wrong.rate, "rows": positions, "given": given, "likely": likely},
    )
