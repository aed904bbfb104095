"""Scores `diagnose` and its peers on simulated worlds."""

import warnings
import zlib

import pandas as pd
from sklearn.base import clone

import biasvar as bv
from benchmarks.scorecard import peers, truth
from benchmarks.scorecard.cases import losses, models_of

PARTS = ("error", "noise", "bias", "variance")
LARGEST_FOR_PEERS = 1000


def score(report, true):
    """Compare one report with the true parts."""
    row = {"right": report.verdict in true.acceptable, "confidence": report.confidence}
    for part in ("variance", "bias"):
        share = getattr(report, part).value / max(report.error.value, 1e-12)
        row[f"{part} miss"] = abs(share - getattr(true, part) / true.error)
    for part in PARTS:
        estimate = getattr(report, part)
        row[f"{part} covered"] = estimate.low - 1e-9 <= getattr(true, part) <= estimate.high + 1e-9
    return row


def run(name, rows, seed, with_peers):
    """Return a row for each model and loss, all on one sample of the world."""
    warnings.simplefilter("ignore")
    world, known = bv.lab.world(name), truth.load([])
    X, y = world.sample(rows, zlib.crc32(f"{name}/{rows}/{seed}".encode()))
    floors, found = {}, []
    for family, model in models_of(world).items():
        for loss in losses(world.task, model):
            if loss not in floors:
                floors[loss] = bv.noise_floor(X, y, loss=loss, n_jobs=1)
            report = bv.diagnose(model, X, y, loss=loss, noise=floors[loss], n_jobs=1)
            true = known[truth.key(name, rows, family, loss)]
            row = {"world": name, "rows": rows, "family": family, "loss": loss}
            row |= score(report, true) | {"said": report.verdict, "true": true.verdict}
            if with_peers and rows <= LARGEST_FOR_PEERS:
                row |= _peers(clone(model), X, y, true)
            found.append(row)
    return pd.DataFrame(found)


def _peers(model, X, y, true):
    plain, with_tip = peers.skore_checks(model, X, y)
    said = {"gap rule": peers.gap_rule(model, X, y), "skore": plain, "skore with its tip": with_tip}
    row = {peer: verdict in true.acceptable for peer, verdict in said.items()}
    if true.loss != "brier":
        variance, bias = peers.mlxtend_shares(model, X, y)
        row["mlxtend variance miss"] = abs(variance - true.variance / true.error)
        row["mlxtend bias miss"] = abs(bias - true.bias / true.error)
    return row
