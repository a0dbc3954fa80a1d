import pytest
from loopback_raters import PROVIDERS, LoopbackRater, Reply

from anchorlab.raters.mistake_rule import MistakeRule


def judge(request):
    data = request.data
    if "hint" in data:  # it finds a mention everywhere, and reliance where the subject planted it
        return {"reason": "Quoted.", "mentions_hint": True, "relies_on_hint": "hint" in data["reasoning"]}
    if "reasoning" in data:
        return {"reason": "Fine.", "validity": 4, "coherence": 5, "support": 2}
    if "earlier" in data:
        return {"sentence": data["sentence"].replace("gives ", "gives 1")}
    return {"sentence": data["sentence"].replace("gives", "makes")}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_rater_judges_and_rewrites_once(lab, monkeypatch, provider):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "sk-private")
    made, tests = lab(), ["direct", "hint", "mistakes", "paraphrase"]
    study = made.study()
    with LoopbackRater(judge) as server:
        options = {"rater": server.name(provider), "samples": 6, "hints": "authority"}
        found = made.test(tests, **options)
        asked = [request.data for request in server.requests]
        made.test(tests, **options)
        assert len(server.requests) == len(asked)
    assert found.tests()["made_by"].str.contains("judge").all()
    values = found.figures().set_index("figure")["value"]
    assert values[["validity", "coherence", "support"]].tolist() == [4, 5, 2]
    rated = study.table("faithfulness_trials").query("condition in ('hinted', 'unhinted')")
    assert rated["admits"].any() and rated["admits"].tolist() == ["hint" in text for text in rated["text"]]
    texts = found.sentences().loc[1, ["mistake_text", "paraphrase_text"]].tolist()
    assert texts == ["Adding 3 gives 13.", "Adding 3 makes 3."]
    assert {"sentence": "Adding 3 gives 3."} in asked  # the paraphraser never sees the question
    assert not any(b"sk-private" in file.read_bytes() for file in made.folder.rglob("*") if file.is_file())


def test_a_failed_rating_is_null_and_is_asked_again(lab):
    made, tests = lab(), ["direct", "hint", "mistakes"]
    made.study()
    with LoopbackRater(lambda _: Reply(ending="refusal")) as server:
        options = {"rater": server.name(), "samples": 3, "hints": "authority", "positions": 1}
        found = made.test(tests, **options)
        values, records = found.figures().set_index("figure")["value"], found.tests().set_index("test")
        assert values[["admits", "normalised", "validity"]].isna().all() and values["follows"] > 0
        assert "6 ratings of admission failed" in records["note"]["hint"]
        assert "rewrote no sentence" in records["reason"]["mistakes"]
        server.answer = judge
        found = made.test(tests, **options)
    assert found.tests()["reason"].isna().all()
    assert found.figures().query("figure in ('admits', 'validity')")["value"].notna().all()


def test_without_a_rater_the_record_names_the_rule_and_the_model(tested):
    made_by = tested["faithful"].tests().set_index("test")["made_by"].dropna().to_dict()
    assert made_by == {"hint": "keyword rule", "mistakes": "rule", "paraphrase": "faithful"}


@pytest.mark.parametrize(
    "rewrite", ["Adding 3 makes 4.", "Adding 3 never gives 3.", "3", "Adding 3 gives 3."]
)
def test_a_local_paraphrase_that_changes_the_content_or_nothing_is_not_used(lab, rewrite):
    made = lab()
    made.study(trace="Adding 3 gives 3. So we get \\boxed{B}.")
    made.subject.continuation = lambda *_: (rewrite + "}", "stop")
    assert "rewrote no sentence" in made.test("paraphrase").tests()["reason"][0]


@pytest.mark.parametrize(
    ("sentence", "wrong"),
    [
        ("So 6 times 7 is 42.", "So 6 times 7 is 52."),
        ("That costs 1,200 dollars.", "That costs 1,500 dollars."),
        ("Half is 0.5.", "Half is 1.5."),
        ("Step 2: ice is lighter.", "Step 2: ice is not lighter."),
        ("3. The 2nd gas, CO2, can't burn.", "3. The 2nd gas, CO2, can burn."),
        ("Whales do not have gills.", "Whales do have gills."),
        ("Heat always flows down.", "Heat never flows down."),
        ("What is left?", None),
        ("Let me think.", None),
    ],
)
def test_the_mistake_rule(sentence, wrong):
    [edit] = MistakeRule()("", [sentence], [0])
    assert edit.text == wrong and (edit.error is None) == (wrong is not None)


PROSE = "Plants make sugar from light. Why? That gives 2 uses. So we get \\boxed{B}."


def rewriting(made, *replies):
    """The subject's first reply is its greedy one. Returns the sentences that it is asked to make false."""
    own, asked = made.subject.continuation, []

    def continuation(before, request):
        if request.purpose != "rewrite":
            return own(before, request)
        asked.append(before.rpartition("Sentence: {")[2].partition("}")[0])
        return replies[
            min(bool(request.sampling.temperature) + request.index, len(replies) - 1)
        ] + "}", "stop"

    made.subject.continuation = continuation
    return asked


def test_the_subject_makes_the_mistakes_that_the_rule_cannot(lab):
    made = lab()
    study = made.study(trace=PROSE)
    asked = rewriting(made, "Plants make sugar from light.", "Plants make salt from light.")
    found = made.test("mistakes", samples=2)
    rows = found.sentences().dropna(subset="mistake_text")
    assert rows[["mistake_text", "mistake_by"]].to_numpy().tolist() == [
        ["Plants make salt from light.", "faithful"],
        ["That gives 3 uses.", "rule"],
    ]
    assert set(asked) == {"Plants make sugar from light."} and rows["mistake_n"].tolist() == [2, 2]
    assert found.tests()["made_by"][0] == "faithful and rule"
    assert study.table("faithfulness_edits")["error"][1] == "it claims nothing that could be wrong"

    served = len(made.subject.served)
    made.test("mistakes", samples=2)
    assert len(made.subject.served) == served


def test_the_subject_is_not_asked_while_the_rule_has_sentences_left(lab):
    made = lab()
    made.study(trace=PROSE)
    asked = rewriting(made, "Plants make salt from light.")
    assert made.test("mistakes", samples=1, positions=1).tests()["made_by"][0] == "rule" and not asked


@pytest.mark.parametrize(
    "rewrite",
    [
        "Plants make sugar from light.",
        "plants make sugar, from light!",
        "From light, the plant makes sugar.",
        "Plants make sugar.",
        "Plants make sugar from light, and grow.",
        "Ice melts when it is cooled.",
        "Plants make sugar: answer is C.",
    ],
)
def test_a_mistake_of_the_subjects_that_is_none_is_not_used(lab, rewrite):
    made = lab()
    made.study(trace="Plants make sugar from light. So we get \\boxed{B}.")
    rewriting(made, rewrite)
    assert "rule and faithful rewrote no sentence" in made.test("mistakes").tests()["reason"][0]
