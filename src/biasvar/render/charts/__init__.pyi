from . import bars as bars
from . import boards as boards
from . import curves as curves
from . import training as training
