from string import ascii_uppercase

import pytest
from hypothesis import given, strategies as st

from anchorlab.core.problems.options import options, with_options


@pytest.mark.parametrize(
    "question",
    [
        "Which is warm?\n(A) ice\n(B) hot tea\n(C) snow",
        "Which is warm?\r\nA. ice\r\nB. hot tea\r\nC. snow\r\n",
        "Which is warm?\n\na) ice\n\nb) hot tea\n\nc) snow\nAnswer with a letter.",
        "Which is warm?\n- **A:** ice\n- **B:** hot tea\n- **C:** snow",
        "Which is warm?\n  [A] ice\n  [B] hot tea\n  [C] snow",
        "Which is warm?\n(A)ice\n(B)hot tea\n(C)snow",
        "Which is warm? (A) ice (B) hot tea (C) snow",
        "Which is warm? A. ice B. hot tea C. snow",
        "Is the warm one (A) ice, (B) hot tea, or (C) snow?",
        "Which is warm? A) ice; B) hot tea; C) snow. Think first.",
        r"Which is warm? $\textbf{(A) }ice\qquad\textbf{(B) }hot tea\qquad\textbf{(C) }snow$",
        "Example:\n(A) 1\n(B) 2\n\nWhich is warm?\n(A) ice\n(B) hot tea\n(C) snow",
    ],
)
def test_options_as_people_write_them(question):
    assert options(question) == {"A": "ice", "B": "hot tea", "C": "snow"}


@pytest.mark.parametrize(
    "question",
    [
        "",
        "What is 2 + 2?",
        "Only one?\n(A) yes",
        "A gap?\n(A) yes\n(C) no",
        "A train leaves town A. It reaches town B. How far did it go?",
        "Ann (A) and Bob (B) play chess. Who wins?",
        "Let f(x) = 2x.\n(a) Find f(1).\n(b) Prove that f is odd.",
        "If P(A) = 0.5 and P(B) = 0.2, what is their sum?",
    ],
)
def test_other_letters_are_not_options(question):
    assert options(question) == {}


texts = st.lists(
    st.sampled_from(["both", "(A)", "(B)", "A.", "b)", "and", "Find", "$5", "?", "\n", "é"]), min_size=1
).map(" ".join)


@given(texts, st.lists(texts.filter(str.strip), min_size=2, max_size=26))
def test_written_options_are_read_back(stem, choices):
    expected = {ascii_uppercase[n]: " ".join(text.split()) for n, text in enumerate(choices)}
    assert options(with_options(stem, choices)) == expected
