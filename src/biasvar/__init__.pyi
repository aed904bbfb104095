from . import lab as lab
from .data.tables import read_table as read_table
from .errors import BiasvarError as BiasvarError
from .errors import BudgetError as BudgetError
from .errors import FitError as FitError
from .errors import InputError as InputError
from .results import Estimate as Estimate

__version__: str
