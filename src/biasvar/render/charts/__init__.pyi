from .learning import learning_chart as learning_chart
from .parts import split_chart as split_chart
