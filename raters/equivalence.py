"""Whether two answers are the same, and the groups that a question's answers fall into.

Each step sees only the pairs that the one before left undecided: normalised match, math-verify, and
an LLM if there is one. docs/raters.md and `cascade.py` have examples.

A proof by SymPy or a call to the LLM is tried against the reference and at most three other groups. The LLM
is also tried against option letters. math-verify gets 5 seconds a request; its verdicts are cached, and its
timeouts are not.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from pydantic import BaseModel, Field

from ..core.memo import Memo
from ..core.outcomes import FAILED, AnswerGroup
from .answer_index import AnswerIndex
from .cascade import MATCH, MATH_VERIFY, TIMED_OUT, UNDECIDED, Cascade, Verdict
from .final_answer import final_answer
from .likeness import Likeness
from .math_check import DEADLINE_SECONDS, MathCheck, MathTimeout
from .normal_form import Form, normal_form
from .service import Failure, Prompt, Rater

# Every answer is compared with the reference. Among the rest, slow comparisons are rationed, so that
# their number grows with the answers and not with the pairs.
_SLOW_CANDIDATES = 3

_INSTRUCTIONS = (
    "You are given a question and two answers to it, `first` and `second`. Decide whether they give the "
    "same answer. Wording, notation, and units that convert exactly do not matter. A different value, a "
    "different option, or an answer that hedges between several does. Do not solve the question: two wrong "
    "answers can be the same, and two defensible ones can differ."
)


class SameAnswer(BaseModel):
    reason: str = Field(description="One sentence that compares the two answers.")
    same: bool


def equivalent(gold: str, response: str, *, question: str = "", seconds: float = DEADLINE_SECONDS) -> bool:
    """Whether `response`, a bare answer or a whole solution, gives the answer `gold`.

    It needs no key and stores nothing. `question` supplies lettered options. A pair that cannot be
    decided, or that takes math-verify more than `seconds`, is not equivalent.
    """
    cascade = Cascade(question, MathCheck(seconds=seconds))
    expected = final_answer(gold)
    if not expected or not normal_form(expected).key:
        return False
    reference = cascade.read(expected)
    if gold.strip() == response.strip():
        return True
    answer = final_answer(response, normal_form(expected))
    return answer is not None and bool(cascade.compare(reference, cascade.read(answer)).same)


@dataclass(eq=False)
class _Group:
    name: str
    form: Form
    decided_by: str  # who kept it apart from the others, or joined it to one
    is_reference: bool = False
    members: dict[str, str] = field(default_factory=dict)  # who placed each answer but the name
    variants: list[Form] = field(default_factory=list)
    # By their place, the earlier groups that it met, and whether a rater should compare the two.
    doubts: dict[int, bool] = field(default_factory=dict)


class AnswerJudge:
    """A `core.outcomes.groups.Grouper`. `seconds` bounds each call to math-verify."""

    def __init__(
        self, memo: Memo | None = None, rater: Rater | None = None, *, seconds: float = DEADLINE_SECONDS
    ) -> None:
        self._memo, self._rater, self._seconds = memo, rater, seconds

    def __call__(self, question: str, reference: str | None, answers: Sequence[str]) -> list[AnswerGroup]:
        """One record per answer, in order. Answers equivalent to `reference` get it as their group."""
        cascade = Cascade(question, MathCheck(self._memo, self._seconds))
        groups = _keyless(cascade, reference, answers)
        joined = _ask(self._rater, _prompts(cascade, question, groups), groups) if self._rater else {}
        records = {}
        for group in groups:
            name = joined.get(group, group).name
            for answer, decided_by in {group.name: group.decided_by, **group.members}.items():
                # A member's place is no surer than that of its group.
                inherits = group in joined or group.decided_by not in (MATCH, MATH_VERIFY)
                records[answer] = AnswerGroup(answer, name, group.decided_by if inherits else decided_by)
        return [records[answer] for answer in answers]

    def pending(self, question: str, reference: str | None, answers: Sequence[str]) -> int:
        """How many LLM calls grouping these answers would make."""
        if self._rater is None:
            return 0
        cascade = Cascade(question, MathCheck(self._memo, self._seconds))
        prompts = _prompts(cascade, question, _keyless(cascade, reference, answers))
        return self._rater.pending(SameAnswer, list(prompts.values()))


def _keyless(cascade: Cascade, reference: str | None, answers: Sequence[str]) -> list[_Group]:
    forms = {answer: cascade.read(final_answer(answer) or answer) for answer in set(answers)}
    groups, index = [], AnswerIndex(cascade)
    if reference is not None:
        form = cascade.read(final_answer(reference) or reference)
        groups.append(_Group(reference, form, MATCH, is_reference=True))
        index.add(form, is_reference=True)
        forms.pop(reference, None)
    for answer in sorted(forms, key=lambda answer: _plainness(answer, forms[answer])):
        if new := _place(cascade, groups, index, answer, forms[answer]):
            groups.append(new)
            index.add(new.form)
    return groups


def _plainness(answer: str, form: Form) -> tuple[int, bool, bool, int, int, str]:
    """The plainest answer names its group. A fixed order also makes the groups ignore the input's."""
    kind = ("letter", "truth", "number", "math", "text").index(form.kind)
    unit, places = form.quantity[1:] if form.quantity else ((), 0)
    return kind, form.kind == "letter" and answer != form.text, places >= 6, len(unit), len(answer), answer


def _place(
    cascade: Cascade, groups: list[_Group], index: AnswerIndex, answer: str, form: Form
) -> _Group | None:
    """Adds the answer to one of the groups, or else gives a new one."""
    new = _Group(answer, form, MATCH)
    rationed = 0

    def proves() -> bool:
        return rationed < _SLOW_CANDIDATES

    for place in index.candidates(form, proves):
        group, new.doubts[place] = groups[place], False
        verdict = cascade.compare(group.form, form, slow=False)
        if verdict.same is None and "math" in (group.form.kind, form.kind):
            if not group.is_reference and _is_slow(cascade, group.form, form):
                rationed += 1
                if rationed > _SLOW_CANDIDATES:
                    continue
            verdict = _in_full(cascade, group, form)
        # "5 cm" and "5 km" both match "5", but not each other.
        if verdict.same and all(cascade.compare(v, form).same for v in group.variants):
            group.members[answer] = verdict.decided_by
            if not group.is_reference and form.quantity and form not in group.variants:
                group.variants += [form] if form.quantity.unit or form.name else []
            return None
        new.doubts[place] = verdict.same is None
        # An answer is not blamed for another's timeout, unless that other is the reference.
        if group.is_reference or (verdict.decided_by == TIMED_OUT and not cascade.math.timed_out(group.form)):
            new.decided_by = verdict.decided_by
    if cascade.math.timed_out(form):
        new.decided_by = TIMED_OUT
    return new


def _is_slow(cascade: Cascade, first: Form, second: Form) -> bool:
    with suppress(MathTimeout):
        return "text" not in (first.kind, second.kind) and cascade.math.needs_proof(first, second)
    return False


def _in_full(cascade: Cascade, group: _Group, form: Form) -> Verdict:
    verdict = cascade.compare(group.form, form)
    # math-verify is lenient towards its second argument, which suits only a reference.
    return cascade.compare(form, group.form) if verdict.same and not group.is_reference else verdict


def _is_in_doubt(cascade: Cascade, groups: list[_Group], group: _Group, place: int) -> bool:
    if place in group.doubts:
        return group.doubts[place]
    forms = groups[place].form, group.form
    # Proofs are rationed, and so a pair that takes one and has not met is not for a rater either.
    is_slow = "math" in (form.kind for form in forms) and _is_slow(cascade, *forms)
    return not is_slow and cascade.compare(*forms).same is None


def _prompts(cascade: Cascade, question: str, groups: list[_Group]) -> dict[tuple[_Group, _Group], Prompt]:
    """Each group against the reference and the few most similarly spelled groups, where undecided."""
    likeness, prompts = Likeness([group.form for group in groups], cascade.math), {}
    for own, group in enumerate(groups):
        doubts = [place for place, undecided in group.doubts.items() if undecided]
        always = [
            place for place in doubts if groups[place].is_reference or groups[place].form.kind == "letter"
        ]
        ranked = (place for place in likeness.ranked(own, doubts) if place not in always)
        alike = (place for place in ranked if _is_in_doubt(cascade, groups, group, place))
        for other in (groups[place] for place in [*always, *islice(alike, _SLOW_CANDIDATES)]):
            data = {"question": question, "first": other.name, "second": group.name}
            prompts[group, other] = Prompt(_INSTRUCTIONS, data)
    return prompts


def _ask(
    rater: Rater, prompts: dict[tuple[_Group, _Group], Prompt], groups: list[_Group]
) -> dict[_Group, _Group]:
    """The group that each joins. Verdicts are never chained, so one mistake moves one group."""
    replies = rater.rate(SameAnswer, list(prompts.values())) if prompts else []
    joined: dict[_Group, _Group] = {}
    for (group, other), reply in zip(prompts, replies, strict=True):
        if group in joined or other in joined:
            continue
        if isinstance(reply, Failure):
            group.decided_by = rater.name + FAILED
        elif reply.same and group.decided_by != rater.name + FAILED:
            group.decided_by, joined[group] = rater.name, other
        elif group.decided_by == UNDECIDED or (group.decided_by == MATCH and not groups[0].is_reference):
            group.decided_by = rater.name
    return joined
