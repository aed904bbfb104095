"""How often simulated training runs are called overfit. Run: python -m benchmarks.logs [RUNS]

The validation loss falls to a level and stays there, or climbs from a third of the way to the end.
A curve that is level from the start is measured too. Each value carries 3% noise.
"""

import sys

import numpy as np
from scipy.signal import lfilter

from biasvar.training_logs.verdict import Log, judge_losses

NOISE = 0.03
SHAPES = {"Level": (0, 0), "Falls, then level": (2, 0), "10% rise": (2, 0.1), "30% rise": (2, 0.3)}
ROWS = [(n, 0) for n in (4, 8, 25, 40, 60, 300)] + [(n, 0.6) for n in (25, 60, 300)]


def simulated(evaluations, fall, rise, autocorrelation, rng):
    time = np.linspace(0, 1, evaluations)
    train = 0.3 + 2 * np.exp(-4 * time)
    validation = 1 + fall * np.exp(-15 * time) + rise * np.clip(1.5 * time - 0.5, 0, 1)
    shocks = rng.normal(0, NOISE, (2, evaluations + 20))
    noise = lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], shocks)[:, 20:]
    return Log(np.arange(evaluations), *([train, validation] * (1 + noise)))


def main(runs=2000):
    rng = np.random.default_rng(2)
    print(f"| Evaluations | Autocorrelation | {' | '.join(SHAPES)} |\n{'|---' * 6}|")
    for evaluations, autocorrelation in ROWS:
        cells = []
        for fall, rise in SHAPES.values():
            logs = (simulated(evaluations, fall, rise, autocorrelation, rng) for _ in range(runs))
            cells.append(f"{np.mean([judge_losses(log)[0] == 'overfit' for log in logs]):.1%}")
        print(f"| {evaluations} | {autocorrelation} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
