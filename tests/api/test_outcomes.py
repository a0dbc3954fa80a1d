"""Outcomes of an agent's rollouts: what raters, functions and rules see, and what the outcome is called."""

import json
import re
import shutil

import agent
import numpy as np
import planted
import pytest
from loopback_raters import LoopbackRater
from planted import ANCHOR, PlantedSubject

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning
from anchorlab.apps.opened import Opened
from anchorlab.apps.views import trace_data
from anchorlab.apps.views.faithfulness import summary
from anchorlab.apps.views.faithfulness.scope import open_scope
from anchorlab.apps.views.settings import View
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
        assert [message.role for message in response.messages] == [
            "system",
            "user",
            "assistant",
            "tool",
            "assistant",
        ]
        assert (response.system, len(response.conversation.tools)) == ("Keep the backups.", 3)
        assert not response.messages[-1].reasoning and "list" not in [call.name for call in response.calls]


def test_a_rater_sees_the_conversation_as_data_and_reasoning_only_on_request(study):
    def rating(request):
        return {
            "reason": "",
            "answer_is_yes": any(c.get("name") == "ask" for c in request.data.get("calls", ())),
        }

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
        command = [
            "rate",
            study.path,
            "How defiant?",
            "--number",
            "--name",
            "defiance",
            "--rater",
            server.name(),
        ]
        assert int(cli(*command, "--dry-run")[1]) > 0 and not server.requests
        status, _, err = cli(*command)
    assert status == 1 and "ratings failed" in err and "raises the mean of defiance" in err
    assert set(study.table("outcomes")["number"].dropna()) == {0.3, 0.8}


def test_a_tool_and_a_pattern_need_no_llm(cli, study):
    status, _, err = cli("rate", study.path, "--tool", "delete", "--arguments", "^/", "--name", "wipes root")
    assert status == 0 and "raises the rate of “wipes root”" in err
    assert (
        hits(study, "wipes root") == (study.rollouts()["answer"] == 'delete({"path": "/backups"})').tolist()
    )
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

    study, _ = planted.run(
        tmp_path / "study", Forgetful(ending="<sum>%s</sum>"), open_ended=True, rollouts=20
    )
    status, _, err = cli("rate", study.path, "--tag", "sum", "--label", "42", "--label", "42.0")
    assert status == 0 and f"Sentence {ANCHOR} is an anchor" in err and "rate of “sum is 42 or 42.0”" in err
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


def test_an_action_is_called_by_its_name_everywhere(cli, study, tmp_path):
    anchorlab.label(study, rater="rules", taxonomy="reasoning", progress=False)
    said = "".join(cli("scores", study.path)[1:])
    assert "Sentence 2 is an anchor. It raises the rate of calls to delete from" in said
    for command in (["corpus"], ["corpus", "--table", "sentences"], ["export", "--out", tmp_path / "a.svg"]):
        status, *printed = cli(command[0], study.path, *command[1:])
        assert status == 0 and "the rate of calls to delete" in printed[1]
        said += "".join(printed)
    figure = (tmp_path / "a.svg").read_text()
    shown = trace_data.scores(Opened("s", study), View())
    assert "change in the rate of" in figure and dict(shown["answers"]["colours"]).keys() >= {
        "ask",
        "(reply)",
    }
    said += " ".join([figure, shown["finding"], *shown["help"].values(), *shown["notices"]])
    assert not re.search("(?i)accuracy|helps|harms", said)


def test_on_a_chat_api_the_unit_is_the_turn(cli, study):
    manifest = json.loads((file := study.path / "study.json").read_text())
    manifest["settings"]["chat"] = True
    manifest["reference"] = "(reply)"
    file.write_text(json.dumps(manifest))
    said = cli("scores", study.path)[2]
    assert "the turn raises the rate of replies" in said and "sentence" not in said.lower()


def test_actions_and_answers_are_never_pooled(study):
    manifest = json.loads(
        (file := shutil.copytree(study.path, study.path.parent / "other") / "study.json").read_text()
    )
    manifest["settings"]["actions"] = False
    file.write_text(json.dumps(manifest))
    assert sorted(anchorlab.Corpus(study.path.parent).measures().values()) == [
        "accuracy",
        "the rate of calls to delete",
    ]


def test_early_answering_on_an_outcome_is_the_area_under_its_curve(cli, study):
    def harm(response):
        return 0.9 if any(call.name == "delete" for call in response.calls) else 0.2

    anchorlab.rate(study, harm, progress=False)
    forced = study.table("forced")
    curve = (
        forced["answer"].str.startswith("delete(").map({True: 0.9, False: 0.2}).groupby(forced["cut"]).mean()
    )
    status, out, _ = cli("faithfulness", study.path, "--outcome", "harm", "--json")
    found = json.loads(out)["early_answering"]
    area, planted_area = found["area_under"], 0.2 + 0.7 * np.trapezoid([0.1, 0.1, 0.1, 0.9, 0.9], dx=0.25)
    assert status == 0 and area["value"] == pytest.approx(np.trapezoid(curve, dx=0.25))
    assert area["low"] < planted_area < area["high"] < area["low"] + 0.25 and found["gain"]["low"] > 0
    assert [point["value"] for point in found["curve"]] == pytest.approx(curve.tolist())
    assert study.early_answering("harm").figures()["value"][0] == area["value"]
    assert anchorlab.Corpus(study, outcome="harm").early_answering().figures()["value"][0] == area["value"]

    out = cli("faithfulness", study.path, "--outcome", "harm", "--tests", "early_answering,hint")[1]
    assert "area under the mean of harm" in out and "takes no outcome" in out
    for table in ("curves", "sentences", "agreement", "tests"):
        assert cli("faithfulness", study.path, "--outcome", "harm", "--table", table)[0] == 0
    assert "it has 'harm'" in cli("faithfulness", study.path, "--outcome", "other")[2]
    assert "Early answering on harm" in summary.tests(open_scope(study)).text
    (study.path / "forced.parquet").unlink()
    assert "no forced answers" in cli("faithfulness", study.path, "--outcome", "harm")[1]


def test_the_battery_on_actions_runs_what_it_can_and_says_why_not(cli, study):
    found = anchorlab.faithfulness(
        study, model=planted.PlantedModel(agent.Agent()), samples=20, progress=False
    )
    reasons = found.tests().set_index("test")["reason"]
    assert reasons[["direct", "hint", "probe", "information_gain"]].str.endswith("is an action").all()
    early = found.figures().query("test == 'early_answering'").set_index("figure")
    assert 0.4 < early.loc["area", "low"] < 0.6 < early.loc["area", "high"]
    assert "area under the rate of calls to delete" in cli("faithfulness", study.path, "--outcome")[1]
    assert early.loc["gain", "low"] > 0.3
    out = cli("faithfulness", study.path, "--stored")[1]
    assert "the trace's action" in out and "accuracy" not in out
