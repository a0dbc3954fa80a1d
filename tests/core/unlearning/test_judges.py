"""What the step raters are shown, and what becomes of their replies."""

from loopback_raters import LoopbackRater, error

from anchorlab.raters.unlearning import RaterStepJudge


def test_the_rater_cannot_tell_which_reasoning_is_the_new_one(memo):
    afters, seen = [f"New {number}." for number in range(12)], []

    def answer(request):
        seen.append(request.data)
        return {"reason": "why", "verdict": "different" if "New 3." in request.data.values() else "same"}

    with LoopbackRater(answer) as server:
        verdicts = RaterStepJudge(server.rater(memo, "compatible")).compare("Q?", "Old.", afters)
    assert verdicts == [("different" if number == 3 else "same", "why") for number in range(12)]
    assert {tuple(data) for data in seen} == {("question", "first", "second")}
    assert 2 < sum(data["first"] == "Old." for data in seen) < 10


def test_a_step_is_scored_without_what_follows_it_and_a_failure_is_null(memo):
    sentences, seen = ["One.", "Two.", "Three.", "Four."], {}
    replies = {"One.": error(400), "Two.": {"reason": "", "score": 9}, "Three.": {"reason": "", "score": 4}}

    def answer(request):
        seen[request.data["step"]] = request.data
        return replies[request.data["step"]]

    with LoopbackRater(answer) as server:
        scores = RaterStepJudge(server.rater(memo, "compatible")).plausibility(
            "Q?", "B", sentences, [2, 0, 1]
        )
    assert [score.value for score in scores] == [4, None, None]
    assert seen["Three."] == {"question": "Q?", "answer": "B", "earlier": ["One.", "Two."], "step": "Three."}
