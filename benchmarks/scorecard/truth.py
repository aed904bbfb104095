"""The true parts of every case, kept in ``truth.json``. Delete that file to measure them again."""

import json
from pathlib import Path

import numpy as np

from benchmarks.scorecard.cases import losses, models_of, sizes
from biasvar import lab
from biasvar.lab.truth import parts_of
from biasvar.losses import get_loss

FILE = Path(__file__).with_name("truth.json")
FITS = {80: 40, 300: 40, 1000: 24, 5000: 12}
TEST_ROWS = 4000
PARTS = ("error", "noise", "bias", "variance", "baseline")


def key(world, rows, family, loss):
    return f"{world}/{rows}/{family}/{loss}"


def load(worlds, sizes=sizes, n_jobs=None):
    """Return `TrueParts` by key, measuring the cases of `worlds` that are not in the file."""
    known = json.loads(FILE.read_text()) if FILE.exists() else {}
    for name in worlds:
        world = lab.world(name)
        for rows in sizes(name):
            for family, model in models_of(world).items():
                wanted = losses(world.task, model)
                if key(name, rows, family, wanted[0]) in known:
                    continue
                for parts in _measure(world, rows, model, wanted, n_jobs):
                    figures = [float(f"{getattr(parts, part):.6g}") for part in PARTS]
                    known[key(name, rows, family, parts.loss)] = figures
                lines = [f"{json.dumps(case)}: {figures}" for case, figures in known.items()]
                FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return {
        case: lab.TrueParts(case.split("/")[3], int(case.split("/")[1]), *figures)
        for case, figures in known.items()
    }


def _measure(world, rows, model, wanted, n_jobs):
    """One set of fits serves both losses: these classifiers predict their most likely class."""
    X = world.sample(TEST_ROWS, 999)[0]
    output = get_loss(wanted[0]).output
    predictions = lab.refit(
        model, world, rows, X, output=output, fits=FITS[rows], n_jobs=n_jobs, random_state=1000
    )
    for loss in map(get_loss, wanted):
        if loss.output == "labels":
            predictions = np.eye(predictions.shape[2])[predictions.argmax(axis=2)]
        yield parts_of(predictions, world, X, loss, rows)
