"""Drawing rollouts under conditions, and the runs that do so at every cut of a trace."""

from .conditions import Stem, in_place
from .cost import resampling_cost
from .drawing import Resampler
from .extending import Extension, check_subject
from .novelty import tally
from .running import Job, Spent, run_study
from .screening import KEPT, solve_rate
from .similarity import similarities
from .tracing import answer_sampling, cue_request, cued_answer
