"""The Thought Anchors authors' files and definitions, faults included, so that their numbers can be had."""

from .files import TraceFiles
from .importing import Importer
from .layout import Choice, Found
from .problem import source_notices
from .scores import ALPHA, published_scores, stored_scores
from .sources import find_traces
from .stand_in import stand_in
from .tables import PUBLISHED_LINKS, PUBLISHED_REPLACEMENTS, PUBLISHED_SCORES, PUBLISHED_TABLES
from .text import split
