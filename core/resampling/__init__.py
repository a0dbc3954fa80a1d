"""Drawing rollouts under conditions, and the runs that do so at every cut of a trace."""

from .conditions import Condition, Prefixes
from .cost import resampling_cost
from .drawing import Draw, Drawer, Row, sampling_of
from .extending import Extension
from .job import Job
from .novelty import tally
from .rereading import Subjects, misread, misread_notice, misread_notices, read_again, reread
from .running import Spent, run_study
from .screening import attempt, problem_table
from .session import CHECKING, Each, Session, check_subject
from .similarity import RolloutSentences, similarities
from .tracing import check_splitter
