"""The charts. Each is imported on first use, so that a run in the terminal loads no Altair."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
