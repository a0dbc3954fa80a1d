import re

import pytest
import tiny
from hypothesis import given, strategies as st

from anchorlab.core.errors import AnchorlabError
from anchorlab.core.models.local.tokens import Tokens
from anchorlab.core.traces.sentences import sentence_spans
from anchorlab.core.traces.trace import split_trace

PIECES = [
    *".!?。！\n\n  $`\\{}()1a",
    "Wait",
    "e.g.",
    "3.14",
    "\\[",
    "\\]",
    "```",
    "So",
    "好",
    "é",
    "😀",
    "\r\n",
    "1. ",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=60).map("".join) | st.text(max_size=80)


def sentences(text):
    return [text[start:end].strip() for start, end in sentence_spans(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["Pi is 3.14 or so.", "Double it."],
        ["Ask Dr. Lee, e.g. by mail.", "Then wait."],
        ["See Fig. 2 and Eq. (3).", "They agree."],
        ["It costs $5.", "Then $6 more."],
        ["We get $x = 1. y$ here.", "Fine."],
        ["So \\[ a = 1. \\quad b = 2. \\] holds.", "Next."],
        ["Call `a. b` now.", "Done!"],
        ["Since 5! is 120, stop.", "Is it?", "Yes."],
        ["Count 1, 2, ... 9 in turn.", "Good."],
        ["J. K. Rowling wrote it.", "Option B.", "Right."],
    ],
)
def test_cuts_fall_between_sentences(expected):
    assert sentences(" ".join(expected)) == expected


def test_list_numbers_and_code_stay_whole():
    expected = ["1. Add them.", "2. Halve it.", "Run this:\n```\nx = 1. \ny = 2\n```", "That ends it."]
    assert sentences("\n".join(expected)) == expected


def test_cjk_punctuation_needs_no_space():
    assert sentences("先算加法。然后呢？「对！」结束") == ["先算加法。", "然后呢？", "「对！」", "结束"]


@given(TEXTS)
def test_sentences_tile_the_text(text):
    pieces = [text[start:end] for start, end in sentence_spans(text)]
    assert "".join(pieces) == (text if text.strip() else "")
    assert all(piece.strip() for piece in pieces)


@given(TEXTS.filter(lambda text: text.strip() and "<think>" not in text))
def test_a_prefix_is_a_slice_of_the_original_tokens(text):
    encoding = Tokens(tiny.tokenizer()).of_continuation(text)
    for sentence in split_trace("Q", text, encoding):
        assert tiny.tokenizer().decode(encoding.tokens[: sentence.token_start]) == text[: sentence.start]
        assert tiny.tokenizer().decode(encoding.tokens[: sentence.token_end]) == text[: sentence.end]


@pytest.mark.parametrize(("prompt", "opening"), [("Q<think>\n", ""), ("Q", "<think>\n")])
def test_only_the_thinking_is_studied(prompt, opening):
    response = f"{opening}One step. Another step.\n</think>\n\nThe answer. Is here."
    assert [response[s.start : s.end].strip() for s in split_trace(prompt, response)] == [
        "One step.",
        "Another step.",
    ]


def test_empty_thinking_is_refused():
    with pytest.raises(AnchorlabError, match="no reasoning"):
        split_trace("Q", "<think>\n\n</think>\nFour.")


LINES = st.lists(
    st.sampled_from(["So 1", "a", ".", "?", ":", ",", " ", "\n", "$", "# ", "-", "\\[", "\\]"])
).map("".join)


@given(LINES)
def test_windows_line_ends_give_the_same_sentences(text):
    assert [piece.replace("\r", "") for piece in sentences(text.replace("\n", "\r\n"))] == sentences(text)


@given(LINES, st.sampled_from([". ", ";\n", "{\n\n", "-. "]))
def test_a_run_without_words_is_never_a_sentence(text, unit):
    assert all(re.search(r"\w", piece) for piece in sentences(f"{unit * 30}Word{text}{unit * 30}"))
