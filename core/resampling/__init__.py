"""Drawing rollouts under conditions, and the runs that do so at every cut of a trace."""

from .budget import even_places
from .conditions import Condition, Prefixes, reworded
from .cost import resampling_cost, search_offer, tokens_left
from .decomposing import Decomposition
from .drawing import Draw, Drawer, Row, sampling_of
from .extending import Extension, Place, check_top_up
from .findings import Findings, searched_rates
from .job import Job
from .novelty import tally
from .rejection import Rejection
from .rereading import Subjects, misread, misread_notice, misread_notices, read_again, reread
from .running import Spent, check_run_size, check_same, described_model, run_study, spend
from .screening import attempt, problem_table
from .search import searched_evidence, spend_searching
from .session import CHECKING, Each, Session, check_sentences, check_subject, check_without_task
from .similarity import RolloutSentences, similarities
from .tracing import check_splitter, splitter_of, with_call_marker
