"""Fits every regression and writes the package's file: ``python -m benchmarks.calibrate FOLDER``.

FOLDER holds the public tables and curves. Only tuning problems are read. Their fits are cached in
``benchmarks/.cache``; after a change to any terms, delete its ``cases`` folder.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

from benchmarks.calibrate.cases import cases_of
from benchmarks.calibrate.measurements import tuning_problems
from benchmarks.calibrate.regress import fit, fit_odds
from benchmarks.scorecard import curves
from benchmarks.scorecard.scoring import acceptable
from biasvar import calibration
from biasvar.decomposition import extrapolation
from biasvar.decomposition.inferred import inferred_terms, inferred_variance
from biasvar.decomposition.parts import Parts, reconciled
from biasvar.decomposition.verdict import LEAST_CHANCE, chances_of, confidence_terms, likeliest
from biasvar.losses import get_loss
from biasvar.resampling.bootstrap import Resampler, with_unseen_tail

NORMALS = Resampler(np.arange(2), None, 0)
CURVES_WEIGHT = 1.2
"""The published curves' weight in the forecast, against that of the tables and worlds together."""
WORLDS_IN_CONFIDENCE = 0.1
"""Confidence is about real tables, so the worlds only steady it."""
fitted = {}


def save(name, how, rows):
    """Fit (terms, target, weight) rows, and write the file, which later regressions read."""
    fitted[name] = asdict(how(*zip(*rows, strict=True)))
    calibration.FILE.write_text(json.dumps(fitted, indent=1) + "\n")
    calibration.regression.cache_clear()


def fit_extrapolation(cases, folder):
    def error_row(case):
        ratio = np.log(case.true.error / case.by_size.error[0, 0])
        return extrapolation.error_terms(case.by_size), np.clip(ratio, -2, 2), case.sample.weight

    def variance_row(case, terms):
        # A small share should be right in proportion too.
        share = case.true.variance / case.true.error
        weight = case.sample.weight / np.sqrt(np.nan_to_num(abs(case.by_size.instability)) + 0.02)
        return terms(case.by_size), share, weight

    labels = [case for case in cases if case.sample.reached.labels]
    others = [case for case in cases if not case.sample.reached.labels]
    save("error", fit, map(error_row, cases))
    save("variance", fit, (variance_row(case, extrapolation.variance_terms) for case in others))
    save(
        "label variance", fit, (variance_row(c, extrapolation.label_variance_terms) for c in labels)
    )

    gains = [
        (case.by_size, case.gain, case.sample.weight) for case in cases if np.isfinite(case.gain)
    ]
    published = list(curves.points(folder, held_out=False))
    weight = CURVES_WEIGHT * sum(row[2] for row in gains) / len(published)
    gains += [(one, 1 - later / one.error[0, 0], weight) for one, later in published]
    save("gain", fit, ((extrapolation.gain_terms(one), max(gain, -1), w) for one, gain, w in gains))


def fit_floor(cases):
    def excess_row(sample):
        excess = 1 - sample.noise / sample.reached.error[0]
        return sample.reached.excess, max(excess, -1), sample.weight

    empty = {case.sample: case.true.noise > 0.999 * case.true.baseline for case in cases}
    usable = [sample for sample in empty if sample.reached.error[0] > 0]
    save("excess", fit, (excess_row(s) for s in usable if not s.reached.labels))
    save("label excess", fit, (excess_row(s) for s in usable if s.reached.labels))
    rows = ((s.reached.no_signal, empty[s], s.weight) for s in usable if not s.reached.labels)
    save("no signal", fit_odds, rows)


def _single_fit(case):
    error, floor = with_unseen_tail(case.error), case.sample.reached.noise(NORMALS)
    terms = inferred_terms(error, floor, case.difficulty, case.train_error, case.kind)
    return error, floor * case.difficulty, terms


def fit_inference(cases):
    def row(case):
        avoidable = case.true.bias + case.true.variance
        weight = case.sample.weight * min(avoidable / case.true.error, 0.3)
        return _single_fit(case)[2], case.true.variance / (avoidable + 1e-300), weight

    save("inferred variance", fit, map(row, cases))


def parts_of(case):
    if case.by_size is None:
        error, floor, terms = _single_fit(case)
        variance = inferred_variance(error, floor, terms, NORMALS)
    else:
        error, floor = (
            extrapolation.whole_error(case.by_size, NORMALS),
            case.sample.reached.noise(NORMALS),
        )
        variance = error * extrapolation.variance_share(case.by_size, NORMALS)
    baseline = with_unseen_tail(case.sample.reached.baseline if case.by_size else case.baseline)
    best = case.sample.reached.error * (1 if case.by_size else case.difficulty)
    noise = reconciled(
        floor, error, variance, baseline, best if case.sample.reached.labels else None
    )
    return Parts.of(error, noise, variance, baseline)


def fit_confidence(name, cases):
    """Fit how often a verdict is right, and return the figures of every case."""
    rows = []
    for case in cases:
        parts, sample, true = parts_of(case), case.sample, case.true
        verdict = likeliest(parts, chances := chances_of(parts))
        rows.append(
            {
                "kind": sample.kind,
                "loss": sample.loss,
                "rows": sample.rows,
                "right": verdict in acceptable(true, sample.kind),
                "chance": chances[verdict],
                "bias miss": abs(parts.bias[0] / parts.error[0] - true.bias / true.error),
                "terms": confidence_terms(
                    chances[verdict], sample.telling_rows, get_loss(sample.loss)
                ),
                "weight": sample.weight * (WORLDS_IN_CONFIDENCE if sample.kind == "world" else 1),
            }
        )
    frame = pd.DataFrame(rows)
    given = frame.loc[frame["chance"] >= LEAST_CHANCE, ["terms", "right", "weight"]]
    save(name, fit_odds, given.itertuples(index=False))
    odds = [calibration.regression(name).predict(terms)[0] for terms in frame["terms"]]
    return frame.assign(stated=expit(odds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    each = Parallel(-1)(map(delayed(cases_of), tuning_problems(folder)))
    refitted, single = ([case for pair in each for case in pair[side]] for side in (0, 1))
    fit_extrapolation(refitted, folder)
    fit_floor(refitted)
    fit_inference(single)
    for name, cases in {"confidence": refitted, "inferred confidence": single}.items():
        frame = fit_confidence(name, cases)
        figures = frame.groupby(["kind", "loss", "rows"])[["right", "stated", "bias miss"]]
        print(f"{name}, on the tuning problems:\n{figures.mean().round(3)}\n")


if __name__ == "__main__":
    main()
