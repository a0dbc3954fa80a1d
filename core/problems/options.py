"""The lettered options of a multiple-choice question."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from string import ascii_uppercase

# The number of the group that matched is the label's style: (A), A), A., [A] or \textbf{(A)}.
_LABELS = (
    r"(?:\*\*)?(?:\(([A-Za-z])\)|([A-Za-z])\)|([A-Za-z])[.:]|\[([A-Z])\]"
    r"|\$?\\(?:text(?:bf|rm)?|math(?:bf|rm)) ?\{ ?\(([A-Z])\)[\\ ]{0,3}\})(?:\*\*)?"
)
_BARE, _LATEX = 3, 5
_OPENS_LINE = re.compile(rf"^[ \t]*(?:[-*] )?{_LABELS}(?:[ \t]+|(?<=[)}}]))(?=\S)", re.MULTILINE)
_ANYWHERE = re.compile(rf"(?:^|(?<=\s)|(?<=quad)|(?=\$?\\)){_LABELS}(?:\s+|(?<=\}}))")
_LATEX_SPACE = re.compile(r"\\q?quad|\\[ ,;]|(?<!\\)\$|~")
# "(a) Find x. (b) Prove ..." lists the parts of one problem.
_TASK = re.compile(
    r"(?:find|show|prove|compute|calculate|determine|evaluate|explain|solve|what|how)\b", re.IGNORECASE
)

Run = list[re.Match[str]]


def with_options(stem: str, texts: Sequence[str]) -> str:
    """The question with one option a line, which `options` reads back whatever the texts hold."""
    letters = ascii_uppercase[: len(texts)]
    lines = (f"({letter}) {' '.join(text.split())}" for letter, text in zip(letters, texts, strict=True))
    return f"{stem}\n\n" + "\n".join(lines)


def without_options(question: str) -> str:
    """The stem that `with_options` was given."""
    stem, found, _ = question.rpartition("\n\n(A) ")
    return stem if found else question


def options(question: str) -> dict[str, str]:
    """Option text by capital letter, or nothing if the question is not multiple choice."""
    lines = _last_run(_OPENS_LINE.finditer(question))
    inline = _last_run(_ANYWHERE.finditer(question))
    # Labels inside a list of lines belong to an option's text: "(C) both (A) and (B)".
    on_lines = bool(lines) and not (inline and "\n" in question[lines[-1].end() : inline[0].start()])
    run = lines if on_lines else inline
    if not run:
        return {}
    texts = [question[a.end() : b.start()].strip() for a, b in pairwise(run)]
    texts.append(question[run[-1].end() :].partition("\n")[0].strip())
    if _letter(run[0]).islower() and all(_TASK.match(text) for text in texts):
        return {}
    if run[0].lastindex == _LATEX:
        texts = [_LATEX_SPACE.sub(" ", text).strip() for text in texts]
    elif not on_lines:
        texts = _inline_texts(question[: run[0].start()], run[0], texts)
    return dict(zip(ascii_uppercase, texts, strict=False)) if all(texts) else {}


def _letter(label: re.Match[str]) -> str:
    return label[label.lastindex or 0]


def _last_run(labels: Iterable[re.Match[str]]) -> Run:
    """The last labels that go A, B, ... in one style."""
    run: Run = []
    best: Run = []
    for label in labels:
        if _letter(label) in "Aa":
            run = [label]
        elif run and label.lastindex == run[0].lastindex and ord(_letter(label)) == ord(_letter(run[-1])) + 1:
            run.append(label)
            best = run
    return best


def _inline_texts(stem: str, first: re.Match[str], texts: list[str]) -> list[str]:
    """Options that share a line, without what joins or follows them. Nothing if the labels are prose."""
    stem = stem.rstrip(" \t")
    introduced = not stem or stem.endswith(("\n", "?", ":"))
    # "from town A. It reaches town B. How far ..." has labels that are only the ends of sentences.
    if first.lastindex == _BARE and not introduced:
        return []
    *others, last = texts
    ending = re.search(r"(?<=[.?]) +(?=[A-Z])", last)
    # "Ann (A) and Bob (B) play. Who wins?" gives names to things.
    if (
        not introduced
        and not stem.endswith(".")
        and (texts[0].startswith("and ") or (ending and last[-1] == "?"))
    ):
        return []
    if ending and not any(re.search(r"[.?] +[A-Z]", text) for text in others):
        last = last[: ending.start()]
    others = [text.removesuffix(" or").rstrip(",; ") for text in others]
    return [*others, last if any(text.endswith((".", "?")) for text in others) else last.rstrip(".?")]
