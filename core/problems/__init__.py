"""Problem files, lettered options, and how a question is put to a model."""

from .decomposition import WITHHELD, is_from_examples, is_sub_answer, labelled, preamble, sub_question
from .files import Source
from .options import options, with_options, without_options
from .reading import Problem, read, read_problems
from .templates import PLACEHOLDER, default_template, fill, question_and_template
from .unused import UnusedField
