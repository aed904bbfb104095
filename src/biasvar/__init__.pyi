from . import lab as lab
from .errors import BiasvarError as BiasvarError
from .errors import BudgetError as BudgetError
from .errors import FitError as FitError
from .errors import InputError as InputError
from .results import Estimate as Estimate

__version__: str
