"""Problem files, lettered options, and how a question is put to a model."""

from .options import options, with_options
from .reading import Problem, read_problems
from .templates import PLACEHOLDER, default_template, fill, question_and_template
