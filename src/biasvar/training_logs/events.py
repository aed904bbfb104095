"""TensorBoard's event files."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from biasvar.exceptions import InputError
from biasvar.training_logs.metric_names import parse
from biasvar.training_logs.tracks import Track, Tracks, capped
from biasvar.words import quoted

PATTERN = "*tfevents*"


def read_events(path: Path, name: str) -> Tracks:
    """Return the scalars in an event file, or in the event files of one run's folder."""
    try:
        # EventAccumulator would keep only a sample of the points.
        from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
        from tensorboard.util.tensor_util import make_ndarray
    except ImportError as error:
        raise InputError(
            f"Reading {name} needs TensorBoard. Install it with: pip install tensorboard"
        ) from error

    points = defaultdict(list)
    for file, prefix in _files(path, name).items():
        for event in EventFileLoader(str(file.resolve())).Load():
            for value in event.summary.value:
                if value.metadata.plugin_data.plugin_name in ("scalars", ""):
                    scalar = make_ndarray(value.tensor) if value.tensor.dtype else np.empty(0)
                    if scalar.size == 1 and scalar.dtype.kind in "iuf":
                        points[prefix + value.tag].append((event.step, scalar.item()))
    if not points:
        raise InputError(f"{name} holds no scalars. Check that the run has logged something.")
    tracks = {}
    for tag, pairs in points.items():
        steps, values = np.array(pairs, float).T
        tracks[tag] = Track(steps, capped(np.where(np.isnan(values), np.inf, values)))
    # Keras writes one event for each epoch, under tags that say so.
    return Tracks(tracks, "epoch" if any("/epoch_" in tag for tag in tracks) else "step")


def _files(path: Path, name: str) -> dict[Path, str]:
    """Return the files, oldest first, each with its folder's name if that names a side."""
    if path.is_file():
        return {path: ""}
    files = sorted((f for f in path.rglob(PATTERN) if f.is_file()), key=lambda file: file.name)
    sided = {file: file.parent != path and parse(file.parent.name).side for file in files}
    runs = sorted({file.parents[1] if sided[file] else file.parent for file in files})
    if not runs:
        raise InputError(f"No training log was found in the folder {name}. Pass the log's path.")
    if len(runs) > 1:
        listed = quoted((str(run.relative_to(path)) for run in runs), 6)
        raise InputError(f"{name} holds several runs: {listed}. Pass one, or each to overlay them.")
    return {file: f"{sided[file]}/" if sided[file] else "" for file in files}
