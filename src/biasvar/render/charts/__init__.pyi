from . import boards as boards
from . import complexity as complexity
from . import ladder as ladder
from . import learning as learning
from . import parts as parts
from . import training as training
