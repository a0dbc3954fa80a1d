"""What a rollout came to: its answer, that answer's group, or a rating, with the user's corrections."""

from .actions import Actions
from .answers import (
    ANSWER_CUE,
    ANSWER_TOKENS,
    RULES,
    answer_cue,
    forcing_cue,
    marked_answer,
    rollout_answer,
    source_answer,
)
from .candidates import SEARCH, is_searched, planned_places, read_candidates, search_rounds
from .episodes import EPISODES, FAILURES, STOPPED, Status, episode_notices, packed
from .evidence import BANDS, NO_ANSWER, Evidence, read_evidence, read_outcomes, with_outcomes, with_ratings
from .groups import (
    FAILED,
    AnswerGroup,
    Judge,
    answer_groups,
    check_judge,
    grouped,
    regrouped,
    salvaged_groups,
    same_answer,
    store_groups,
    trace_is_correct,
)
from .judges import ASPECTS, Admission, Edit, Hint, Quality, Raters, Rewriter, Score, Verdict
from .ratings import (
    SCORER,
    definition,
    is_scorers,
    outcome_in_force,
    outcome_names,
    rating_item,
    read_ratings,
    store_ratings,
    unrated,
)
from .responses import Response, forced_after, intervened, responses
from .tables import (
    ANSWERS,
    BRANCHES,
    FORCED,
    INTERVENED,
    MATCHES,
    OUTCOMES,
    ROLLOUTS,
    TRANSPLANTS,
    checksum,
    rated_as,
)
from .terms import Terms, idle_actions, outcome_name
from .unanswered import TRUNCATED, UNANSWERED, rests_on_cut_off, unanswered, unanswered_notices
