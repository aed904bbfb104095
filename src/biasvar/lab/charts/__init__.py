"""The charts of the experiments. Each holds the data of every setting, and shows the sliders'."""

import altair as alt
import pandas as pd

from biasvar.lab.experiments.base import Experiment
from biasvar.render.charts.marks import plot

HEIGHT = 250


def following(experiment: Experiment, frame: pd.DataFrame, digits: int = 4) -> alt.Chart:
    """Start a chart of the rows at the sliders' setting.

    Rows that are the same at every position of a slider are kept once, so that the page is small.
    """
    for step, slider in experiment.sliders.items():
        if step in frame:
            each = [at.drop(columns=step).reset_index(drop=True) for _, at in frame.groupby(step)]
            if len(each) == len(slider.labels) and all(map(each[0].equals, each[1:])):
                frame = each[0]
    tests = [f"datum.{step} == {step}" for step in experiment.sliders if step in frame]
    chart = plot(frame, digits)
    return chart.transform_filter(" && ".join(tests)) if tests else chart


def of_model(frame: pd.DataFrame, model: str) -> pd.DataFrame:
    return frame[frame["model"] == model].drop(columns="model")
