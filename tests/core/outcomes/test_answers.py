import time

import pytest
from hypothesis import example, given, strategies as st

from anchorlab.core.outcomes.answers import ANSWER_CUE, answer_cue, marked_answer
from anchorlab.core.traces.boxes import box_content


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (r"So \boxed{\frac{1}{2^{3}}}.", r"\frac{1}{2^{3}}"),
        (r"\fbox { 7 }", "7"),
        (r"\\boxed{7}", "7"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"\boxed{\left\{ x \right.}", r"\left\{ x \right."),
        (r"\boxed{1 + \boxed{2}}", r"1 + \boxed{2}"),
        (r"A stray } and { do no harm: \boxed{7}", "7"),
        (r"\boxed{17}. No, wait: \boxed{18}", "18"),
        (r"\boxed{18}, which goes in \boxed{}", "18"),
        (r"\boxed{18}. To repeat, \boxed{18", "18"),
        (r"$x = \boxed{2}$ or $x = \boxed{3}$", "2, 3"),
        ("\\boxed{2}\n\n\\[ \\boxed{2} \\]", "2"),
        ("<answer> Yes </answer>", "Yes"),
        ("It goes in <answer> tags: <ANSWER>two\nlines</ANSWER>", "two\nlines"),
        (r"<answer>\boxed{4}</answer>", "4"),
        (r"\boxed{4}, or rather <answer>5</answer>", "5"),
        ("9 * 2 = 18\n#### 1,018", "1,018"),
        ("The answer is -3.5.", "-3.5"),
        ("**Answer:** (B)\n", "(B)"),
        ("So the answer is **no**.", "no"),
        (r"A step gives \boxed{3}. The final answer is $1,200$. That was fun.", "1,200"),
        ("The answer is 4.\nSorry: \\boxed{5}", "5"),
        ("\\boxed{5}\nSorry, the answer is 4.", "4"),
    ],
)
def test_the_last_mark_is_the_answer(response, answer):
    assert marked_answer(response) == answer


@pytest.mark.parametrize(
    "response",
    [
        "",
        "She has 18 eggs.",
        "The answer is 3 more than x.",
        "The answer is a",
        "The answer is not obvious.",
        "Perhaps the answer is 5. No, she has 7.",
        "The final answer is A. Lincoln",
        "#### Step 1",
        r"\boxed{ }",
        r"\boxed{\frac{1}{2}",
        "<answer></answer>",
        "\\boxed{" + "9" * 2000 + "}",
    ],
    ids=lambda response: response[:30],
)
def test_nothing_is_guessed(response):
    assert marked_answer(response) is None


WITHDRAWING = [
    "The final answer is 84 stamps.",
    "**Final answer: 84**\n\nAsk me if a step is unclear.",
    "### Final Answer\n\nShe has 84 stamps.",
    "Final answer: eighty-four",
    "**Answer:** (D) Copper",
    "Answer: $\\frac{1}{2}$",
    "So the answer is 84, since there are six pages.",
    "The correct option is D.\nI hope that helps.",
    "The final answer is copper.",
    "The final answer is 14 times 6.",
    "The final answer is -14 degrees.",
    "The final answer is $14\\pi$.",
    "The final answer is 14, 15.",
    "The answer is not 14.",
    "#### 84 stamps",
    "所以答案是84。",
    "No. The final answer is $\\boxed{}$.",
    "No: \\boxed{ }",
    "So it is \\boxed{1",
    "So it is \\boxed{\\frac{1}{2}",
    "So it is \\boxed 84",
    "It results in \\boxed{84",
    "No. <answer></answer>",
    "No. <answer>84",
    "\\boxed{" + "9" * 2000 + "}",
]
HARMLESS = [
    "That is my final answer.",
    "The final answer is 14 stamps.",
    "**Answer:** She has $14$ stamps, which fill 2 rows.",
    "**Final Answer:**\n\n\\[\n14\n\\]",
    "The answer is 14 because 2 times 7 makes that.",
    "The final answer is boxed above.",
    "I hope that this answer is helpful.",
    "To check the answer: 14 / 2 = 7.",
    "If the answer is 15, one is left over.",
    "I put it in $\\boxed{}$ as you asked.",
    "It need not go in <answer> tags.",
    "#### 2. A check\nIt holds.",
]


@pytest.mark.parametrize("rest", WITHDRAWING, ids=lambda rest: rest[:40])
def test_a_later_answer_or_a_failed_mark_withdraws_a_box(rest):
    response = f"A page holds $\\boxed{{14}}$ stamps.\n\n{rest}"
    assert marked_answer(response) is None
    assert marked_answer(response, withdrawn=True) == "14"
    assert marked_answer(f"{response}\n\nSo \\boxed{{3}}") == "3"


@pytest.mark.parametrize("rest", HARMLESS)
def test_a_remark_or_a_repetition_does_not(rest):
    assert marked_answer(f"A page holds $\\boxed{{14}}$ stamps.\n\n{rest}") == "14"


def test_a_letter_is_repeated_only_by_itself():
    assert marked_answer("\\boxed{\\text{A}}\nAnswer: (A) Copper") == "\\text{A}"
    assert marked_answer("\\boxed{B}\nAnswer: (B) 12") == "B"
    assert marked_answer("\\boxed{12}\nAnswer: (B) 12") == "12"
    assert marked_answer("\\boxed{B}\nAnswer: (B) or (C)") is None
    assert marked_answer("\\boxed{A}\nAnswer: a metal") is None
    assert marked_answer("\\boxed{A}\nAnswer: (B) Vitamin A") is None


def test_a_box_inside_the_think_tags_is_a_draft():
    assert marked_answer(r"<think>\boxed{1}</think>\boxed{2}") == "2"
    assert marked_answer(r"<think>\boxed{1}</think>I cannot say.") is None
    assert marked_answer(r" <think>\boxed{1}") is None
    assert marked_answer(r"\boxed{1}", thinking=True) is None


@pytest.mark.parametrize("loop", ["\\boxed{", "<answer>", "answer is ", "\\boxed{1} ", "{"])
def test_a_looping_rollout_is_read_quickly(loop):
    start = time.process_time()
    assert marked_answer(loop * 50_000 + "\nSo \\boxed{7}") == "7"
    assert time.process_time() - start < 3


balanced = st.recursive(
    st.sampled_from(["1", "x", r"\pi", r"\{", r"\}"]),
    lambda inner: st.builds("{}^{{{}}}".format, inner, inner),
)


@given(balanced)
def test_any_balanced_content_comes_back_whole(content):
    assert marked_answer(f"So \\boxed{{{content}}} it is {{}}.") == content
    assert box_content(content + "} and }") == content
    assert box_content(content) is None


@pytest.mark.parametrize(
    ("response", "thinking", "lead"),
    [
        ("", False, ""),
        ("So far.", False, "\n\n"),
        ("So far.\n", False, "\n"),
        ("So far.\n\n\n", False, ""),
        ("So far.", True, "\n</think>\n\n"),
        ("<think>So far.\n", False, "</think>\n\n"),
        ("So far.</think>Then.", True, "\n\n"),
    ],
)
def test_the_cue_opens_a_box_outside_the_think_tags(response, thinking, lead):
    cue = answer_cue(response, thinking)
    assert cue == lead + ANSWER_CUE
    assert marked_answer(response + cue + "7}", thinking) == "7"


def test_an_answer_in_prose_counts_only_on_the_last_line():
    assert marked_answer("Maybe the answer is 5.\nNo wait, recount. So we get 7 apples.") is None
    assert marked_answer("We get 7 apples.\nSo the answer is 7.\n\n---\n") == "7"


MARKS = [
    "So ",
    "the answer is ",
    "Final answer: ",
    "#### ",
    "7",
    "(A)",
    ".",
    " ",
    "\n",
    "\\",
    "\\boxed{",
    "}",
]


@given(st.lists(st.sampled_from(MARKS), max_size=8).map("".join), st.sampled_from(["", " " * 9, "\n", "\r"]))
@example("the answer is 7\n", "")
def test_line_ends_and_trailing_space_change_no_answer(text, trailing):
    found = marked_answer(text.replace("\n", "\r\n") + trailing)
    assert (found and found.replace("\r", "")) == marked_answer(text)


@given(st.integers(1, 40))
def test_a_box_is_found_after_any_number_of_backslashes(count):
    assert marked_answer("\\" * count + "boxed{7}") == "7"
