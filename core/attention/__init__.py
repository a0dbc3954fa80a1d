"""Receiver heads and suppression, and ablating or patching heads and layers."""

from .internals import Internals, top_heads
from .receivers import FEWEST_SCORES, check_settings, vertical_scores
from .tables import ATTENTION_TABLES, HEAD_KURTOSIS
