"""What a study found, in plain words: the sentence that mattered, the evidence, and what to do next."""

from .finding import DOUBTFUL, SMALL, Finding
from .reading import finding_of
from .steps import Step
