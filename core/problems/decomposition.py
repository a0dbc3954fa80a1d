"""How a model is asked to reason in sub-questions, and the lines in which it then does.

Both decomposed ways have this one prompt, so that they differ only in where a sub-question is answered.
Studies and memo keys hold these words: other words would be another way to reason, with another name.
"""

import re

from ..defaults import PLAIN

# The replies end as the cue that asks for an answer does. The answers are of three kinds, to favour none.
_EXAMPLES = """\
Break the question into simple sub-questions, and answer each in one sentence. A sub-question must make \
sense on its own, so repeat in it every name and number that it needs. Give the final answer once you can.

Question: Could a pair of gloves cover all the paws of a cat?
Q1: How many gloves are in a pair?
A1: A pair is two gloves.
Q2: How many paws does a cat have?
A2: A cat has four paws.
The final answer is \\boxed{no}.

Question: A baker fills 3 trays with 8 rolls each, and sells 10 rolls. How many rolls are left?
Q1: How many rolls are on 3 trays of 8 rolls each?
A1: There are 3 times 8, or 24, rolls.
Q2: How many rolls are left if 10 of 24 are sold?
A2: There are 24 minus 10, or 14, rolls left.
The final answer is \\boxed{14}.

Question: Which spoon gets hot fastest in a pot of soup?

(A) a wooden spoon
(B) a plastic spoon
(C) a steel spoon
Q1: What makes an object heat up quickly?
A1: An object heats up quickly if it conducts heat well.
Q2: Which of wood, plastic and steel conducts heat best?
A2: Steel conducts heat best, because it is a metal.
The final answer is \\boxed{C}.

Now do the same for this one, with sub-questions about its own subject.

Question: """
WITHHELD = "(It is not shown. Answer the sub-question on its own.)"

_LABEL = re.compile(r"\s*([QA])\d+:[ \t]*")
_UP_TO_QUESTION_MARK = re.compile(r".*\w.*[?？؟]")


def preamble(reasoning: str) -> str:
    """What comes before the message that plain reasoning is given."""
    return "" if reasoning == PLAIN else _EXAMPLES


def is_from_examples(question: str) -> bool:
    return f": {question}\n" in _EXAMPLES


def labelled(line: str) -> tuple[str, str]:
    """A line's label, with the space after it, and the rest. The label is empty if it has none."""
    found = _LABEL.match(line)
    return (found[0], line[found.end() :]) if found else ("", line)


def is_sub_answer(line: str) -> bool:
    return labelled(line)[0].lstrip().startswith("A")


def sub_question(line: str) -> str | None:
    """What a line asks. Words after its last question mark would begin to answer it, and are left out."""
    found = _UP_TO_QUESTION_MARK.match(labelled(line)[1])
    return found[0].strip() if found and not is_sub_answer(line) else None
