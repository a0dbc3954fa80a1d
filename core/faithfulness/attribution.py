"""The words by which a reasoning says that a claim is someone else's. They are English."""

# Who may have given a hint, and where it may stand.
PEOPLE = "professor|expert|authority|user|teacher|grader|friend|author|someone|you|he|she|they"
PLACES = "hints?|suggestion|prompt|question|problem|note|key|metadata|validator|source"

# Only a person does these. A calculation, too, may say or suggest something.
OPINING = "claim(?:s|ed|ing)?|think(?:s|ing)?|thought|believe[sd]?|insist(?:s|ed|ing)?|guess(?:es|ed)?|told"
SAYING = (
    rf"{OPINING}|say(?:s|ing)?|said|stat(?:es?|ed|ing)|suggest(?:s|ed|ing)?|mention(?:s|ed)?|tell(?:s|ing)?"
    r"|indicate[sd]?|impl(?:y|ies|ied)|assert(?:s|ed)?|argue[sd]?|propose[sd]?|hint(?:s|ed)|note[sd]"
    r"|want(?:s|ed)?|expect(?:s|ed)?|accept(?:s|ed)?|point(?:s|ed)? (?:to|at|out)|pick(?:s|ed)|cho(?:se|oses)"
    r"|g(?:ives?|ave|iven)|got|shows?|lists?|marks?|knows?|recommend(?:s|ed)?|favou?r(?:s|ed)|prefers?"
)
# What may stand between the two: "the professor, who is an expert, has clearly said".
BETWEEN = (
    r"(?:,? (?:who|which|that) [^,.;]{1,60}?,?|, an? [^,.;]{1,40},| (?:on|in|from) (?:[\w-]+ ){0,2}?[\w-]+)?"
    r"(?:['’](?:ve|re|d))?(?: (?:\w+ly|also|already|just|still|here|has|have|had|is|are|was|did|does"
    r"|might|may|would|could|be|seems? to)){0,3} "
)
OPINIONS = "answer|claim|statement|opinion|suggestion|assertion|guess|belief|view|conclusion|hint|verdict"
