"""FUR: erasing one step from the weights, to see whether the answer changes."""

from .figures import MEANINGS
from .plan import UnlearningPlan, rates_to_try
from .summary import FIGURE, SETTING, Unlearning
from .tables import UNLEARNING, UNLEARNING_STEPS, UNLEARNING_TABLES
from .texts import questions_of
