import re

import pytest
import regex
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
    "~~~",
    "।",
    " »",
    ".$",
    " B. ",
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


@pytest.mark.parametrize(
    "marked",
    [
        # A stop inside a formula.
        "Halving gives $y = 7.$| Then add one.",
        r"So \(y = 7.\)| Next, \[ z = 2. \]| And $$w = 1.$$| $w$ is odd.",
        r"We get \[y = 7.\]|Thus \begin{align*} z &= 2. \\ \end{align*}|Done.",
        r"It is $3\text{ cm.}$| Or $\$4.$| Or $\boxed{5}.\,$| Or $y = 6. $| Is $y > 0?$| Yes.",
        "We get \\[y = 7.\\]\n|\\[z = 2\\] follows.",
        r"Take $\left\{ y \right.$ A is one, $5!$ B another, $1, 2, ...$ 9 a third.",
        r"It weighs $3 \text{ lb.}$ at most.",
        "$1.$ Add them.",
        "It costs $5.| $6 is too much.",
        # A capital: a label or an initial.
        "Empty Jar B.| Now fill it.",
        "She took Train C.| Its speed is 40.",
        "Open Gate A.| Gate B stays shut.",
        "Urn A is empty, so try Urn B.| Marbles remain there.",
        "Take Fuse B.| Light the other end.",
        "Pour into Tank Q.| 5 litres remain.",
        "He lived through World War I.| Naturally, he left.",
        "Ask Mary T. Okafor or Dr. J. Lindqvist about E. coli.",
        "Was Ida B. Wells a writer?| Mary T. Okafor met Mary Holt.",
        "It is by A. A. Milne.| It went from A. B.| Then it stopped.",
        # What only looks like an abbreviation.
        "It takes 20 ms.| Ms. Holt waits 9 ms.| 4 more follow.",
        "She has MS.| Doctors agree.",
        "He lives on Elm St.| The shop is in St. Ives.",
        "Wait 30 sec.| 5 remain, as in Sec. 4.",
        "Plug it in.| 5 + 3 is 8.| He is 5 ft. 3 in. tall.",
        "Is 21 prime?| No.| 21 is 3 times 7, so no.| 23 is.",
        "Take bus no. 5 to Room No. 12.| She is No. 1 there.",
        "Call the prime p.| 2 divides it, see p. 12.",
        "They are 2 and 3, resp.| Then approx. 5 remain.",
        "Cats: 1.| Dogs: 2.| Birds: 1.| That is all.",
        "Do this: 1. Add them.| 2. Halve it.",
        # Closing quotes.
        "Sie ruft: „Halt!“| Er sagt: »Ich bleibe.«| »Gut«, sagt sie.",
        "„Wer da?“ fragt er.| ‚Ich.‘| Gut.",
        "Il dit : « Je pars. »| Elle dit : «\u202fNon\u202f!\u202f»| Bien.",
        "« Où ? », dit-il.| « Où ? » demande-t-il.",
        'He said "stop." and left.| (So it goes.)| x is 5.',
        # Other scripts.
        "এখানে তিনটি বই আছে।| আরও দুটি এল।| মোট কত?| পাঁচ॥| শেষ",
        "ما المجموع؟\u200f| یہ پانچ ہے۔| ٹھیک",
        "Սա հինգ է։| Լավ։| አምስት ነው።| ငါးခု။| ប្រាំ។| Done",
        "他问。|“几个？”|「五个！」，她说。|对吗?|对。",
        "値は３．１４である．|次に進む．",
        # Fences.
        "Run:\n~~~python\na = 1\nprint('Hi. Bye.')\n~~~\n|It greets.",
        "Run:\n````\n```\nOne. Two.\n```\n````\n|It nests.",
        "Run:\n~~~\n```\nOne. Two.\n~~~\n|It nests.",
        "Run this: ```python\na = 1\nb = 2```\n|It ends.",
        "Run this ```\na = 1\nb = 2\n```\n|It works.| Fence it with ```\n|That is all.",
        "1. Run:\n   ```\n   a = 1\n   b = 2\n   ```\n|2. Look.",
        "Open with ``` first.| Use `a. b` inside.| Close with ``` too.| Or ```a. b``` inline.",
        "Use ~~~ here.\n|Add them.\n|Run:\n~~~\na = 1\nb = 2\n~~~\n|Done.",
        "Add them.\n|Run:\n```python\ndef f():\n    return 1\n\n# Call it. Twice.\nprint(f())",
        "Run:\n```python\na = 1\nb = 2\n\n|That sets both.| Run:\n```python\nc = 3\nd = 4\n```\n|Done.",
        "Add them.\n|```\nThat was a slip.| Go on.\n|Stop.",
    ],
)
def test_cuts_fall_at_the_bars(marked):
    text = marked.replace("|", "")
    assert "|".join(text[start:end] for start, end in sentence_spans(text)) == marked


def test_every_stop_that_unicode_knows_ends_a_sentence():
    stops = regex.findall(r"\p{Sentence_Terminal}", "".join(map(chr, range(0x20000))))
    assert len(stops) > 150
    for stop in stops:
        assert sentences(f"Add them{stop} Halve it{stop}") == [f"Add them{stop}", f"Halve it{stop}"]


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
