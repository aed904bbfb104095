"""Does a model underfit or overfit? Measure its noise, bias and variance.

Names are imported on first use, so that ``import biasvar`` loads no scikit-learn.
"""

import copyreg
from importlib import import_module

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# lazy_loader gives this module a class that cloudpickle does not know. Without this, joblib and
# Dask could not send a user's function that mentions the package.
copyreg.pickle(type(import_module(__name__)), lambda module: (import_module, (module.__name__,)))
