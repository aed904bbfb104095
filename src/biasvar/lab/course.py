"""The course that ``biasvar lab`` writes: each lesson's words, and its experiment's settings."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np
from scipy.special import expit
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from biasvar.estimate import Array
from biasvar.lab.experiments import case_studies, data_effects, model_complexity, pictures
from biasvar.lab.experiments.base import Experiment
from biasvar.lab.experiments.estimators import Polynomial
from biasvar.lab.truth import Running
from biasvar.lab.worlds import ClassificationWorld, RegressionWorld


class Lesson(NamedTuple):
    """The idea, the model and how to read its charts, something to try, and where to start."""

    anchor: str
    title: str
    idea: str
    guide: str
    exercise: str
    run: Callable[..., Experiment]
    start: tuple[int, ...]


def _evenly_spread(rng: np.random.Generator, rows: int) -> Array:
    """One input in each of `rows` equal intervals, so that no rare gap decides the variance."""
    return (2 * (rng.permutation(rows) + rng.random(rows)) / rows - 1)[:, None]


# Each further degree fits a hill a little better, so the best degree has room to move.
HILL = RegressionWorld(
    _evenly_spread, lambda X: 2 * np.exp(-5 * (X[:, 0] + 0.25) ** 2) + 0.8 * X[:, 0] - 0.8, 0.4
)
LINE = RegressionWorld(lambda rng, rows: rng.uniform(-2, 2, (rows, 1)), lambda X: X[:, 0], 1.0)
WAVE = ClassificationWorld(
    lambda rng, rows: rng.uniform(-1, 1, (rows, 2)),
    lambda X: expit(3 * (X[:, 1] - 0.8 * np.sin(4.2 * X[:, 0]))),
)
NOISE = (0.15, 0.4, 0.6)

COURSE = (
    Lesson(
        "overfitting",
        "Underfitting and overfitting",
        "A model never sees the true curve. It learns from training rows: points on that curve, "
        "each knocked up or down by random noise. A model too stiff to follow the truth underfits. "
        "One so wiggly that it follows the noise overfits. To catch that, score it on test rows, "
        "which it has not seen.",
        "The model, LOWESS, predicts the target (up) from one feature (across) by fitting a small "
        "line around each point. Its span is the share of the rows that each line sees. Mean "
        "absolute error is the average size of its misses.",
        "Move the span to the far right. The training error keeps falling, but what does the test "
        "error do? Then add noise, and see the best span move.",
        partial(model_complexity.smoothing, noise=(0.05, 0.3, 0.6)),
        (0, 1),
    ),
    Lesson(
        "dartboards",
        "Bias and variance",
        "Draw a new sample of training rows, fit again, and you get another answer. Think of each "
        "such refit as a dart thrown at the truth. Bias is how far the darts' centre is from the "
        "bullseye: the miss that every sample shares. Variance is how widely the darts scatter. "
        "Both are given as squared distances.",
        "Each board names its model. Nearest neighbour copies the closest training row, and the "
        "last line ignores all but 8 rows. A blue dart is one refit's miss at two inputs, across "
        "and up. The orange diamond is the darts' centre. Wild darts are drawn on the rim.",
        "Add rows. Which boards tighten? Does any centre move to the bullseye?",
        partial(pictures.dartboards, sizes=(50, 100, 200, 400), noise=(0.25, 0.35, 0.45), fits=30),
        (0, 1),
    ),
    Lesson(
        "trade-off",
        "The trade-off",
        "Test error has three parts: noise, which no model can predict, bias and variance. Stiff "
        "fits agree with each other and are all wrong: that is underfitting, and it is bias. "
        "Wiggly fits are right on average, but no two agree: that is overfitting, and it is "
        "variance. The best model lies between, and where depends on the data.",
        "The model is a polynomial: degree 1 is a straight line, and each further degree allows "
        "one more bend. Mean squared error is the average of the squared misses. The noise slider "
        "sets the typical size of the noise, so its part of the error is that size squared.",
        "Find the best degree. Now add rows, and then noise. Which way does the lowest point move?",
        partial(
            model_complexity.polynomial_degree,
            HILL,
            degrees=range(1, 11),
            rows=(20, 50, 150, 500),
            noise=NOISE,
            fits=50,
        ),
        (0, 0, 1),
    ),
    Lesson(
        "learning-curves",
        "Learning curves",
        "Would more data help? A learning curve plots training and test error against the number "
        "of rows. If the two lie far apart, the model overfits, and more rows close the gap. If "
        "they have met well above the noise, it underfits, and no number of rows will help.",
        "The stiff model is a straight line, and the flexible one a polynomial of degree 9. The "
        "truth is the hill of the last experiment. Each point is the average of many refits.",
        "Slide from 15 rows to 1,000. Which model would you choose at each end?",
        partial(
            data_effects.learning_curves,
            world=HILL,
            sizes=(15, 20, 30, 50, 100, 300, 1000),
            noise=NOISE,
            fits=30,
        ),
        (1, 1),
    ),
    Lesson(
        "regularisation",
        "Useless features and regularisation",
        "A feature is a column that the model predicts from. Add columns of random numbers, and "
        "the model finds accidental patterns in them, different in every sample. Regularisation "
        "fights back with a penalty on large weights. It accepts a little bias to remove much "
        "variance.",
        "The model is ridge regression: a weighted sum of the features, with a penalty on the "
        "squared weights. Only the first feature matters. The lines are jagged because the useless "
        "features differ from point to point, as they do in test rows.",
        "With 30 useless features, raise the penalty until the error is lowest. Then take the "
        "penalty away and add rows instead.",
        partial(
            data_effects.useless_features,
            world=LINE,
            counts=(0, 5, 10, 20, 25, 30),
            penalties=(0, 3, 30, 1000),
            rows=(40, 160),
            fits=30,
        ),
        (5, 0, 0),
    ),
    Lesson(
        "boundaries",
        "Decision boundaries",
        "A classifier sorts points into classes by drawing a boundary. One that underfits is wrong "
        "in the same places whatever the sample. One that overfits goes out of its way for stray "
        "points, and draws another boundary for every sample. The error here is the zero-one loss: "
        "the share of points put in the wrong class.",
        "Logistic regression draws a smooth boundary, which bends more at a higher degree and less "
        "under a penalty. A decision tree asks yes-or-no questions about one feature at a time, "
        "as many in a row as its depth. Shading shows the predicted class.",
        "Raise the degree to 9, then tame it with the penalty. Deepen the tree until it makes no "
        "training mistakes: is it any better on test rows?",
        partial(
            pictures.decision_boundaries,
            world=WAVE,
            degrees=(1, 3, 5, 9),
            penalties=(0.0001, 0.01, 1),
            depths=(1, 2, 3, 4, 6, 20),
            rows=300,
            fits=12,
        ),
        (0, 0, 3),
    ),
    Lesson(
        "ensembles",
        "Many trees",
        "Many models together can beat any one of them. A random forest averages trees that each "
        "saw a random part of the data (bagging), which removes variance and leaves the bias. "
        "Boosting fits each new tree to the mistakes so far, which removes bias and adds some "
        "variance.",
        "The models are one decision tree, a random forest and gradient boosting. They predict a "
        "number from ten features, and the error is mean squared error again.",
        "At depth 1, which method gains from more trees? At depth 8, which part does the forest "
        "remove?",
        partial(
            model_complexity.ensembles,
            {
                "One tree": DecisionTreeRegressor(),
                "Random forest": RandomForestRegressor(max_features=0.4),
                "Boosting": GradientBoostingRegressor(learning_rate=0.3),
            },
            sizes=(1, 3, 10, 40),
            depths=(1, 3, 8),
            fits=8,
        ),
        (2, 2),
    ),
    Lesson(
        "cross-validation",
        "The luck of the split",
        "In real life the truth is unknown, so you hold back some rows of your table as test rows. "
        "Which ones you hold back is luck, and one split can make a model look far better or worse "
        "than it is. Cross-validation cuts the table into folds, tests on each in turn and "
        "averages.",
        "The model is a cubic polynomial. Each dot is an estimate of its error from the same "
        "table, shuffled another way. The true error comes from 20,000 fresh rows.",
        "Change the table. Folds remove the luck of the split, but do they remove the luck of the "
        "table? What does?",
        partial(
            data_effects.cross_validation, Polynomial(3), sizes=(40, 150, 600), tables=3, repeats=10
        ),
        (0, 0),
    ),
    Lesson(
        "fukushima",
        "Fukushima",
        "On 11 March 2011 a magnitude 9 earthquake struck off north-east Japan. Its tsunami killed "
        "some 18,000 people and flooded the Fukushima nuclear plant, where three reactors melted "
        "down. How rare should a planner have thought it? Each step up in magnitude is about ten "
        "times rarer, which is a straight line on this chart (the Gutenberg-Richter law). A line "
        "with a kink at 7.3 fits the record more closely, but its last stretch rests on a handful "
        "of earthquakes. It overfits, and makes the risk in a plant's 40 years look negligible.",
        "Both models are least-squares lines through the pink dots. A resample is a record that "
        "could as well have occurred. "
        "The US catalogue covers the same sea floor, but its few largest "
        "earthquakes lie above the line, so the kink bends the other way and the order reverses. "
        "That is variance: change a few rows, and the flexible model changes its story. The counts "
        "are from the Japan Meteorological Agency (by way of the R package ETAS) and the US "
        "Geological Survey.",
        "Step through the resamples, and watch which line swings. Then change the source.",
        partial(case_studies.fukushima, ("jma", "usgs")),
        (0, 0),
    ),
    Lesson(
        "double-descent",
        "Double descent",
        "The trade-off is not the whole story. The error peaks where a model has just enough "
        "weights to pass through every training row, and must twist wildly to do it. A still "
        "larger model can pass through them in many ways. If it takes the gentlest, variance falls "
        "again.",
        "The model is ridge regression on random features, each a wave made from the ten real "
        "ones, fitted to 40 rows. Of the exact fits it takes the one with the smallest weights. "
        "On a log scale, equal steps multiply the error by equal amounts.",
        "Find the peak, and compare its features with the 40 rows. Then add a small penalty.",
        partial(
            model_complexity.double_descent,
            values=(2, 5, 10, 20, 30, 36, 40, 46, 60, 100, 300, 1000),
            penalties=(0, 0.0001, 0.01),
            fits=12,
        ),
        (6, 0),
    ),
    Lesson(
        "no-free-lunch",
        "No free lunch",
        "Is some learner best at everything? A concept is one way to give each corner of a cube "
        "one of two classes. A learner sees some corners and guesses the rest. But every concept "
        "has a twin that looks the same and differs on each hidden corner, so over all 256 any "
        "learner does as well as a coin. Learning works only because real problems are not like "
        "that: neighbours tend to be alike.",
        "The cubes show one of the roughest concepts admitted, and its twin. Filled corners are "
        "seen, and hollow ones are hidden and marked with how nearest neighbour guessed. Smooth "
        "concepts, whose neighbouring corners mostly agree, are admitted first.",
        "Slide left to admit only smooth concepts. Most twins drop out, and the learners beat "
        "the coin. Back at 256, does seeing more corners help?",
        partial(case_studies.no_free_lunch, seen=(3, 4, 5)),
        (-1, 2),
    ),
)


def all_experiments(**options: Unpack[Running]) -> list[Experiment]:
    """Run the experiments that ``biasvar lab`` shows, in the order of its page."""
    return [lesson.run(**options).opened_at(*lesson.start) for lesson in COURSE]
