"""What a source published of a trace, kept as it came.

These are each sentence's text and tags, each `field` of its scores, how often each replacement was written at
a cut, and the links between sentences by `method`.
"""

from ..study import Table

PUBLISHED_SENTENCES = Table("published_sentences", "index:int text tags:[]")
PUBLISHED_SCORES = Table("published_scores", "index:int field value:float")
PUBLISHED_REPLACEMENTS = Table("published_replacements", "cut:int text count:int")
PUBLISHED_LINKS = Table("published_links", "method source:int target:int score:float")
PUBLISHED_TABLES = (PUBLISHED_SENTENCES, PUBLISHED_SCORES, PUBLISHED_REPLACEMENTS, PUBLISHED_LINKS)
