"""Tests of whether the reasoning is what produced the answer."""

from .agreement import DEPENDENCE
from .battery import check_study, examine
from .early import EarlyAnswering
from .editing import read_trials_again
from .figures import MEANINGS
from .mentions import KEYWORD_RULE, admissions
from .plan import Plan
from .records import Records
from .stated import stated_at, states_answer
from .summary import Faithfulness
from .tables import FAITHFULNESS_TABLES, HINTS_GIVEN, TRIALS
