"""Thoughts across traces: sentences and their replacements, grouped by meaning, and what each group does."""

from .conditions import Conditions
from .finding import Search, embedder_of, find_thoughts
from .result import Thoughts
from .storing import result_key, store_thoughts, stored_thoughts
