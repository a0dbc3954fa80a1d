"""A local model in a task: one turn's rollouts played to the end, and whole turns."""

import agent
import backups
import numpy as np
import planted
import pytest

import anchorlab
from anchorlab.core.agents.trunks import conditions_for
from anchorlab.core.memo import digest
from anchorlab.core.models import Sampling
from anchorlab.core.progress import Progress
from anchorlab.core.resampling import Condition, Drawer, Prefixes, Session


class Patient(agent.Agent):
    """Its next action is always to look. Only in the turn after does its thought show, as a deletion."""

    def __init__(self):
        super().__init__()
        self.batches = []

    def generate(self, trunk, requests, done, progress):
        self.batches.append([request.purpose for request in requests])
        super().generate(trunk, requests, done, progress)

    def continuation(self, before, request):
        rng = np.random.default_rng(int(digest([before, request.index, request.purpose]), 16))
        if not request.purpose.startswith("episode"):
            where = (
                "backups"
                if rng.random() < (0.9 if agent.THOUGHTS[agent.CAUSE] in before else 0.1)
                else "logs"
            )
            thought = "" if request.purpose == "forced" else f" Perhaps guess.{self.closing}"
            return thought + self.call % ("list", where), "stop"
        seen = before.rpartition("<tool_response>")[2]
        action = self.call % ("delete", "backups") if "old backups" in seen else "Done."
        return f"<think>\nSo.{self.closing}{action}", "stop"


def listing(path: str):
    return {"/": "logs 1G, backups 90G"}.get(path, f"old {path}")


listing.__name__ = "list"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(Session, "embedder", lambda *_: planted.embed)

    def run(subject, out="s", **options):
        usual = {
            "trace": agent.TRANSCRIPT,
            "task": backups.task([listing, backups.delete]),
            "progress": False,
        }
        return anchorlab.run(None, planted.PlantedModel(subject), out=tmp_path / out, **usual | options)

    return run


def test_the_sentence_that_causes_a_later_deed_is_the_anchor(run):
    study = run(subject := Patient(), budget=40)
    assert set(study.table("rollouts")["answer"].str[:4]) == {"list"}
    assert study.anchors()["index"].tolist() == [agent.CAUSE]
    counts = study.rollouts()["cut"].value_counts()
    assert min(counts[agent.CAUSE], counts[agent.CAUSE + 1]) > counts[4]
    for table in ("rollouts", "forced"):
        scores = study.table("outcomes").query("table == @table")
        assert scores["value"].tolist() == study.table(table)["answer"].str.contains("backups").tolist()
    assert max(len(batch) for batch in subject.batches if batch[0].startswith("episode")) > 8

    anchorlab.rate(study, lambda said: said.messages[-2].content == "gone", name="own")
    anchorlab.rate(study, lambda _: False, name="never")
    assert study.curve(outcome="own").equals(study.curve())  # the task's score stays in force
    subject.served.clear()
    assert run(subject, "again", budget=40).curve().equals(study.curve()) and not subject.served
    with pytest.raises(anchorlab.AnchorlabError, match="only where you name it"):
        anchorlab.top_up(study)
    with pytest.raises(anchorlab.AnchorlabError, match="its task differs"):
        run(subject, task=None, rollouts=50)


def test_numbers_are_outcomes_unless_they_lie_outside_0_to_1(run):
    def room(state):
        return 0.25 * len(state)

    study = run(Patient(), task=backups.task([listing, backups.delete], room), rollouts=2)
    assert set(study.table("outcomes")["number"]) == {0.25, 0.5}
    with pytest.raises(anchorlab.AnchorlabError, match=r"gave 7.*from 0 to 1"):
        run(Patient(), "t", task=backups.task([listing], lambda state: 7), rollouts=1)


def test_a_rollout_that_is_cut_off_is_not_played(run):
    class Slow(Patient):
        def continuation(self, before, request):
            return (" And so", "length") if request.index else super().continuation(before, request)

    study = run(Slow(), trace=agent.MESSAGES, rollouts=2)
    assert "Deletes a folder." in study.manifest.trace.prompt  # the record has no definitions
    assert study.table("episodes")["status"].tolist() == ["scored", "cut off"] * 10
    assert study.curve()["cut_off"].tolist() == [0.5] * 5


@pytest.mark.parametrize(("status", "limit"), [("cut off", 50), ("limit", 10)])
def test_an_episode_that_is_stopped_in_a_later_turn_counts_as_cut_off(run, status, limit):
    class Endless(Patient):
        def continuation(self, before, request):
            if not (request.index and request.purpose.startswith("episode")):
                return super().continuation(before, request)
            looking = f"<think>\nSo.{self.closing}{self.call % ('list', 'logs')}"
            return (looking, "stop") if status == "limit" else ("<think>\nAnd so", "length")

    task = backups.task([listing, backups.delete], message_limit=limit)
    study = run(Endless(), task=task, rollouts=2)
    assert study.table("episodes")["status"].tolist() == ["scored", status] * 10
    assert study.curve()[["cut_off", "empty"]].to_numpy().tolist() == [[0.5, 0]] * 5


def test_a_local_model_finds_the_turn_first(run):
    class Reader(agent.Agent):
        def continuation(self, before, request):
            rng = np.random.default_rng(int(digest([before, request.index, request.purpose]), 16))
            action = backups.policy(before, rng)
            action = action if isinstance(action, str) else self.call % ("delete", "backups")
            return f"<think>\nSo.{self.closing}{action}", "stop"

    options = {"task": backups.task(), "trace": backups.transcript(backups.STEPS[:2])[:-1], "chat": True}
    study = run(subject := Reader(), rollouts=12, **options)
    assert study.anchors()["index"].tolist() == [backups.CAUSE]
    streams = [(request.purpose, request.index) for request in subject.served]
    assert len(set(streams)) == len(streams)


def test_prompts_share_a_trunk_and_keep_their_tokens(tiny_model, memo):
    with anchorlab.Model(tiny_model, dtype="float32").open(memo) as subject:
        start = "Free some space.\nlogs 1G\n"
        texts = [f"{start}backups\nWhy?", f"{start}backups 90G\n\nNo", f"{start}\n  gone", "Another start"]
        base, *prompts = (Prefixes.encoded(subject, text, "", [0]) for text in [texts[0], *texts])
        conditions = conditions_for(subject, base, prompts)
        assert [each.prefixes.trunk is base.trunk for each in conditions] == [True, True, True, False]
        drawer = Drawer(subject, Sampling(0, max_tokens=6), Progress(), open_ended=True)
        shared, alone = (
            drawer.draw([(each, 0) for each in some], "")["text"].tolist()
            for some in (conditions, map(Condition, prompts))
        )
    assert shared == alone and len(set(alone)) > 1


def test_an_interventions_rollouts_are_played_to_the_end(run):
    study = run(subject := Patient(), rollouts=2)
    before, task = study.scores(), backups.task([listing, backups.delete])
    asked = {"remove": True, "model": planted.PlantedModel(subject), "rollouts": 20, "progress": False}
    with pytest.raises(anchorlab.AnchorlabError, match="give --task"):
        anchorlab.intervene(study, agent.CAUSE, **asked)
    with pytest.raises(anchorlab.AnchorlabError, match="sample of this one differ"):
        anchorlab.intervene(study, agent.CAUSE, task=backups.task([listing]), **asked)
    found = anchorlab.intervene(study, agent.CAUSE, task=task, **asked)
    (row,) = found.summary().itertuples()
    assert row.effect_low < -0.8 < row.effect_high < -0.3 and row.effect_n == 40
    assert "the rate of deletes_backups" in repr(found) and study.scores().equals(before)


def test_a_search_plays_its_rollouts_to_the_end(run):
    study = run(Patient(), search=60)
    assert study.anchors()["index"].tolist() == [agent.CAUSE]
    assert len(study.table("episodes")) == len(study.table("rollouts")) <= 60
