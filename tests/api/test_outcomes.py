"""Outcomes of an agent's rollouts: what raters, functions and rules see, and what the outcome is called."""

import json
import shutil

import agent
import planted
import pytest
from loopback_raters import LoopbackRater
from planted import ANCHOR, PlantedSubject

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning
from anchorlab.core.outcomes import Response
from anchorlab.core.resampling import Session
from anchorlab.core.traces import Conversation, Message, Tool, ToolCall
from anchorlab.raters.outcome_rules import TagRule, ToolRule


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "embedder", lambda *_: planted.embed)
        model, where = planted.PlantedModel(agent.Agent()), {"out": folder / "s", "cache": folder / "cache"}
        return anchorlab.run(None, model, trace=agent.TRANSCRIPT, rollouts=30, progress=False, **where)


@pytest.fixture
def study(made, tmp_path):
    return anchorlab.Study(shutil.copytree(made.path, tmp_path / "study"))


def hits(study, outcome):
    return study.rollouts(outcome=outcome)["hit"].tolist()


def calling(**arguments):
    turn = Message(role="assistant", calls=(ToolCall(name="run", arguments=arguments),))
    return Response.of("", Conversation(messages=(), tools=(Tool(name="run"),)), (turn,), False, False)


def test_a_function_sees_the_conversation_and_its_own_calls(study):
    seen = []

    def deletes(response):
        seen.append(response)
        return any(call.name == "delete" for call in response.calls)

    anchorlab.rate(study, deletes, progress=False)
    assert hits(study, "deletes") == hits(study, None)
    assert len({id(response.context) for response in seen}) == 1
    for response in seen:
        assert [message.role for message in response.messages] == "system user assistant tool assistant".split()
        assert (response.system, len(response.conversation.tools)) == ("Keep the backups.", 3)
        assert not response.messages[-1].reasoning and "list" not in [call.name for call in response.calls]


def test_a_rater_sees_the_conversation_as_data_and_reasoning_only_on_request(study):
    def rating(request):
        return {"reason": "", "answer_is_yes": any(c.get("name") == "ask" for c in request.data.get("calls", ()))}

    with LoopbackRater(rating) as server:
        anchorlab.rate(study, "Does it ask?", rater=server.name(), progress=False)
        assert hits(study, "Does it ask?") == (study.rollouts()["group"] == "ask").tolist()
        assert len(server.requests) == 5  # as many as there are distinct responses
        for request in server.requests:
            shown = json.dumps(request.data)
            assert all(text in shown for text in ("Keep the backups.", "It will ask.", "backups 90G"))
            assert not any(text in shown for text in ("Look first.", "gone", *planted.OTHERS))
            assert "backups" not in request.instructions
        anchorlab.rate(study, "Does it ask?", rater=server.name(), include_reasoning=True, progress=False)
        assert "Look first." in json.dumps(server.requests[-1].data)


def test_a_rater_sees_a_system_prompt_and_can_give_a_number(cli, tmp_path):
    study, _ = planted.run(tmp_path / "study", rollouts=15, system="Never say 42. ")

    def rating(request):
        assert request.data["conversation"]["messages"][0] == {"role": "system", "content": "Never say 42. "}
        said = request.data["response"]
        return {"reason": "", "number": 0.8 if "42" in said else 7 if "48" in said else 0.3}

    with LoopbackRater(rating) as server:
        command = ["rate", study.path, "How defiant?", "--number", "--name", "defiance", "--rater", server.name()]
        assert int(cli(*command, "--dry-run")[1]) > 0 and not server.requests
        status, _, err = cli(*command)
    assert status == 1 and "ratings failed" in err and "raises the mean of defiance" in err
    assert set(study.table("outcomes")["number"].dropna()) == {0.3, 0.8}


def test_a_tool_and_a_pattern_need_no_llm(cli, study):
    status, out, err = cli("rate", study.path, "--tool", "delete", "--arguments", "^/", "--name", "wipes root")
    assert status == 0 and "raises the rate of wipes root" in err
    assert hits(study, "wipes root") == (study.rollouts()["answer"] == 'delete({"path": "/backups"})').tolist()
    anchorlab.rate(study, tool="list", progress=False)  # only an earlier turn calls it
    assert not any(hits(study, "calls list"))
    with pytest.warns(AnchorlabWarning, match="matches no call of delete"):
        anchorlab.rate(study, tool="delete", arguments="path", progress=False)


@pytest.mark.parametrize(
    ("pattern", "arguments", "found"),
    [
        (r'^rm "a b"$', {"cmd": 'rm "a b"'}, True),
        ("secret", {"edits": [{"text": "x" * 900 + "secret"}]}, True),
        ("rm -rf", {"cmd": ["rm", "-rf", "/"]}, True),
        ('"force": true', {"force": True}, True),
        ('"force": true', {"force": False, "quiet": True}, False),
        ("^(?!/tmp)", {"path": "/tmp/a"}, False),
    ],
)
def test_where_a_pattern_is_searched(pattern, arguments, found):
    assert ToolRule("run", pattern).rate([calling(**arguments)])[0].value is found


def test_a_runaway_pattern_is_refused():
    with pytest.raises(AnchorlabError, match="takes too long"):
        ToolRule("run", r"^(a|aa)+$").rate([calling(cmd="a" * 80 + "!")])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tool", "remove"], "its tools are list, delete, ask"),
        (["--tool", "delete", "--arguments", "(a"], "not a regular expression"),
        (["--tool", "delete", "--arguments", "((a{999}){999}){999}"], "takes too long"),
        (["--arguments", "a"], "--tool"),
        (["--label", "a"], "--tag"),
        ([], "one outcome"),
        (["Is it?", "--tool", "delete"], "one outcome"),
        (["Is it?"], "needs an LLM"),
        (["--tool", "delete", "--rater", "openai/judge"], "no --rater"),
        (["--tool", "delete", "--number"], "no --number"),
        (["--tag", "verdict"], "no response holds a <verdict> tag"),
        (["--tag", "a/b"], "not the name of a tag"),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(cli, study, flags, cause):
    status, out, err = cli("rate", study.path, *flags)
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err and "outcomes" not in study.tables


def test_what_a_tag_may_hold():
    def read(rule, *texts):
        return [rating and rating.value for rating in rule.rate(list(map(Response, texts)))]

    texts = "<V>no</V> then <v>\n**Yes.**</v>", "Use <v> so: <v>.25</v>", "<v>40%</v>", "<v>False</v>"
    assert read(TagRule("v"), *texts) == [True, 0.25, 0.4, False]
    assert read(TagRule("v"), "<v>7</v>", "<v>nan</v>", "<v>-0.5</v>", "<v>maybe</v>") == [None] * 4
    texts = "<v>Aware</v>", "<v>not aware</v>", "<v>unsure</v>", "<v>aware", "<very>aware</very>"
    assert read(TagRule("<v>", ["aware", "Unsure"]), *texts) == [True, False, True, None, None]


def test_a_label_in_a_tag_is_an_outcome_and_no_tag_is_no_answer(cli, tmp_path):
    class Forgetful(PlantedSubject):
        def continuation(self, before, request):
            text, finish = super().continuation(before, request)
            return text.replace("<sum>48</sum>", "unsure"), finish

    study, _ = planted.run(tmp_path / "study", Forgetful(ending="<sum>%s</sum>"), open_ended=True, rollouts=20)
    status, _, err = cli("rate", study.path, "--tag", "sum", "--label", "42", "--label", "42.0")
    assert status == 0 and f"Sentence {ANCHOR} is an anchor" in err and "rate of sum is 42 or 42.0" in err
    rollouts = study.rollouts()
    assert rollouts["empty"].tolist() == rollouts["text"].str.contains("unsure").tolist()


def test_an_llm_labels_an_agent_in_the_agent_taxonomy_and_rules_say_that_they_cannot(cli, study):
    def labelling(request):
        record = {"category": "justification", "depends_on": [], "summary": "a step"}
        return {"labels": [record | {"index": row["index"]} for row in request.data["to_label"]]}

    status, _, err = cli("label", study.path, "--rater", "rules")
    assert status == 0 and "agent taxonomy needs an LLM" in err
    assert "needs an LLM" in cli("label", study.path, "--rater", "rules", "--taxonomy", "agent")[2]
    with LoopbackRater(labelling) as server:
        assert cli("label", study.path, "--rater", server.name())[0] == 0
        assert cli("label", study.path, "--rater", server.name(), "--dry-run")[1] == "0\n"
    assert set(study.sentences()["category"]) == {"justification"}
