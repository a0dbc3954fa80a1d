"""FUR: erasing one step from the weights, to see whether the answer changes."""

from .figures import MEANINGS, SPECIFICITY_FLOOR
from .judges import Judges
from .plan import Plan, checked_rate
from .summary import FIGURE, SETTING, Unlearning
from .tables import UNLEARNING_CALIBRATION, UNLEARNING_STEPS, UNLEARNING_TABLES
from .texts import drawn
