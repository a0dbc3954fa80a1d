"""Which sentences changed the outcome, and which led to which."""

from .links import link_table, plus_sides, read_matches, resilience
from .matches import store_matches
from .methods import METHODS, Sides, anchors, sides, smoothed, unanswered_shares
from .notices import score_notices
from .scores import accuracy_table, methods_of, only_published, score_table
