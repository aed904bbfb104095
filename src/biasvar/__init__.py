"""Does a model underfit or overfit? Measure its noise, bias and variance.

Names are imported on first use, so that ``import biasvar`` loads no scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
