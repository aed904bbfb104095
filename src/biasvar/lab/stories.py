"""What each of the lab's experiments is about. The figures come from the experiments."""

from typing import NamedTuple


class Story(NamedTuple):
    number: int
    title: str
    text: str
    guide: str = ""


_REFITS = (
    "Each blue line was fitted to its own sample. Their spread is the variance, and the distance "
    "from their mean to the truth is the bias."
)

STORIES = {
    "smoothing": Story(
        1,
        "Too stiff, too eager",
        "A smoother with a wide span cannot bend with the truth. With a narrow one it chases "
        "every point. Its training error never warns of this: only fresh rows do.",
        "LOWESS fits a small line around each point. The span is the share of the rows that each "
        "line sees, so complexity grows to the right.",
    ),
    "trade_off": Story(2, "The trade-off", "One model, refitted at each setting.", _REFITS),
    "polynomial_degree": Story(
        2,
        "The trade-off",
        "Draw a new sample, fit again, and repeat. Straight lines agree with each other and are "
        "all wrong. High degrees are right on average, and no two agree.",
        f"{_REFITS} Under squared error, bias means the square of that distance.",
    ),
    "ridge_strength": Story(
        2,
        "Regularisation",
        "Keep the high degree, but charge for large coefficients. A small penalty removes much "
        "variance for little bias. A large one flattens the curve.",
        "The same trade as the degree makes, on a dial that turns smoothly.",
    ),
    "moved_point": Story(
        2,
        "Move one point",
        "Variance is sensitivity to the sample. Move one target, and a stiff model barely stirs "
        "while a flexible one reshapes itself, even far from the point.",
        "The blue area is how far each fit has moved.",
    ),
    "dartboards": Story(
        3,
        "Four dartboards",
        "The textbook picture, thrown by real models. The right column has high variance, and the "
        "bottom row high bias. More rows tighten a model that uses them, but do not re-aim it.",
        "Each blue dart is one refit: across is its miss at one input, and up is its miss at "
        "another. The orange diamond is the darts' centre, and the green bullseye is the truth.",
    ),
    "decision_boundaries": Story(
        4,
        "Two ways to be wrong",
        "Redraw the sample and watch the mistakes. The linear model's stay where they are. The "
        "tree's move with every sample.",
        "The grey shades are the predicted classes. In orange, this fit is wrong and so is the "
        "vote of all the fits. In blue, this fit is wrong although the vote is right.",
    ),
    "more_rows": Story(
        5,
        "More rows",
        "The model stays the same and the sample grows. The refits close in on their mean, until "
        "little but noise is left.",
        "Rows buy down variance. Where variance is already small, they buy almost nothing.",
    ),
    "label_noise": Story(
        5,
        "Wrong labels",
        "Mislabelled rows cost twice. They raise the floor that no model can pass, and they give "
        "the model more accidents to learn.",
    ),
    "useless_features": Story(
        5,
        "Useless features",
        "Columns of pure chance carry no signal, yet the model finds some in every sample. Bias "
        "stays where it was, and variance climbs.",
    ),
    "engineered_feature": Story(
        5,
        "One good feature",
        "A column that has the shape of the truth removes bias at almost no cost in variance. "
        "Knowing the problem is the way around the trade-off.",
    ),
    "ensembles": Story(
        6,
        "Many trees",
        "Bagging and forests average deep trees, which removes variance and leaves the bias. "
        "Boosting adds up shallow trees, which removes bias and slowly adds variance.",
    ),
    "cross_validation": Story(
        7,
        "The luck of the split",
        "One table and one model: only the seed of the split changes. A single split can flatter "
        "or slander the model. Folds test every row, and agree far better.",
        "Each dot is one estimate. Folds remove the luck of the split but not the luck of the "
        "table, so they can agree with each other and still miss the truth.",
    ),
    "no_free_lunch": Story(
        8,
        "No free lunch",
        "Label the corners of a cube in every possible way, show each learner some corners, and "
        "test it on the rest. Over all the labellings, each is right exactly half the time.",
        "Learners win on smooth concepts, where neighbours tend to agree, and pay it all back on "
        "rough ones. Learning works because real problems are not drawn evenly from all concepts.",
    ),
    "fukushima": Story(
        9,
        "Fukushima",
        "How often does magnitude 9 strike off Tohoku? The Gutenberg-Richter law is a straight "
        "line. A kink fits the record better, but rests on a handful of large earthquakes, and "
        "its forecast swings with them.",
        "The often-quoted figures, 300 years for the line and 13,000 for the kink, are not "
        "reproduced here: they come from a 400-year record that we do not have. What holds is the "
        "difference in variance. The counts are from the Japan Meteorological Agency, by way of "
        "the R package ETAS, and from the US Geological Survey.",
    ),
    "double_descent": Story(
        10,
        "Double descent",
        "The classic U is not the whole story. The error peaks where the model can only just fit "
        "every training row, and then falls again as the model keeps growing.",
        "Past the peak there are many exact fits, and least squares takes the smallest. That "
        "choice regularises, so variance falls. The parts still add up; what fails is the rule "
        "that more parameters mean more variance.",
    ),
}
