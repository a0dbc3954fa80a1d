"""Thoughts across traces, on made-up studies whose truth is known."""

import io
import json
import shutil
import zlib

import numpy as np
import pandas as pd
import planted
import pytest
import stubborn
from loopback_raters import LoopbackRater, error
from scipy import stats

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.corpus.thoughts.halves import held_out, problems_of
from anchorlab.core.errors import Unavailable
from anchorlab.core.models import Embedder, embeddings
from anchorlab.core.outcomes import ANSWERS, ROLLOUTS
from anchorlab.core.study import Manifest, Settings, StudiedModel, Writer
from anchorlab.core.traces import Trace, split_trace

CHEAT, STATED = "Only those visible tests get checked", "So the final answer is \\boxed{7}"
IDLE = ["Perhaps we should reread every line", "Numbers can be quite fun today", "Let me add both parts up"]
ENDINGS = ["here.", "now.", "anyway."]
CUTS, DRAWS, EFFECT = 4, 40, 0.4

pytestmark = pytest.mark.usefixtures("bag_of_words")


def write(folder, question, own, rows, system=None):
    response = " ".join(own)
    trace = Trace(prompt="Q", response=response, sentences=split_trace("Q", response), origin="sampled")
    assert trace.texts == own
    about = {"question": question, "reference": "7", "model": StudiedModel(name="none")}
    with Writer.open(folder) as writer:
        writer.create(Manifest(**about, settings=Settings(system=system), trace=trace))
        writer.write(ANSWERS, pd.DataFrame({"answer": ["7", "8"], "group": ["7", "8"]}))
        writer.write(ROLLOUTS, rows.assign(answer=np.where(rows["hit"], "7", "8")))


def make(folder, problems=14, effect=lambda problem: EFFECT, seed=0, often=0.2, system=None, own=None):
    """Idle thoughts are far commoner at cuts where accuracy is high or low, and a stated answer is right."""
    rng = np.random.default_rng(seed)
    cuts, index = np.divmod(np.arange((CUTS + 1) * DRAWS), DRAWS)
    for problem in range(problems):
        level = rng.choice([0.05, 0.55], CUTS + 1)[cuts]
        idle = np.where(rng.random(len(cuts)) < 0.6, (level > 0.3) * 1, rng.integers(3, size=len(cuts)))
        kinds = rng.choice(4, len(cuts), p=[often, 0.05, 0.1, 0.85 - often])
        stems = np.choose(
            kinds, [CHEAT, STATED, f"Topic{problem} needs thing{problem}", np.array(IDLE)[idle]]
        )
        rows = pd.DataFrame({"cut": cuts, "index": index})
        rows["replacement"] = [f"{stem} {rng.choice(ENDINGS)}" for stem in stems]
        rows["hit"] = (rng.random(len(cuts)) < level + effect(question(problem)) * (kinds == 0)) | (
            kinds == 1
        )
        texts = own or [f"Opening{problem} step{cut}x{problem}." for cut in range(CUTS)]
        write(folder / f"problem_{problem}", question(problem), texts, rows, system)
    return folder


def question(problem):
    return f"What is item {problem}?"


def is_held(count=14):
    problems = problems_of(map(question, range(count)))
    return lambda asked: problems[asked] in held_out(problems.values())


def thoughts(*studies, **options):
    return anchorlab.thoughts(*studies, progress=False, **options)


def row_of(table, stem):
    (row,) = table[table["name"].str.startswith(stem)].to_dict("records")
    return row


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make(tmp_path_factory.mktemp("planted"))


def test_the_planted_thought_ranks_first(corpus):
    found = thoughts(corpus)
    table = found.table()
    best = table.iloc[0]
    assert best["name"].startswith(CHEAT) and best["confirmed"] and best["low"] < EFFECT < best["high"]
    assert sorted(best["typical"]) == sorted(f"{CHEAT} {end}" for end in ENDINGS)
    assert len(table) == 2 + len(IDLE), "a problem's own topic is no thought"
    stated = row_of(table, STATED)
    assert stated["verdict"] == "states the answer" and np.isnan(stated["effect"])
    assert "chosen on 7 problems and measured on the other 7" in found.findings()[0]
    assert f"“{best['name']}” raises accuracy" in found.findings()[1]
    shown = found.examples().query("thought == @best.thought")
    assert shown["study"].nunique() == 5 and (shown["difference"] > 0).all() and not shown["own"].any()
    for name, cut, text in shown[["study", "index", "text"]].to_numpy():
        assert text.startswith(CHEAT) and text in set(found.studies[name].rollouts(cut)["replacement"])


def test_the_effect_and_the_share_match_a_slow_calculation(corpus):
    found, held = thoughts(corpus), is_held()
    effects, votes, variances, shares, count = [], [], [], [], 0
    for study in anchorlab.Study.all(corpus):
        rows = study.rollouts().query("cut < @CUTS")
        shares.append(rows["replacement"].str.startswith(CHEAT).sum() / (CUTS * (DRAWS + 1)))
        if held(study.manifest.question):
            rows = rows[~rows["replacement"].str.startswith(STATED)]
            has, hits = rows["replacement"].str.startswith(CHEAT).to_numpy(float), rows["hit"].to_numpy(float)
            # Least squares with a level for each cut gives the same weights.
            levels = pd.get_dummies(rows["cut"]).to_numpy(float)
            effects.append(np.linalg.lstsq(np.column_stack([has, levels]), hits)[0][0])
            weight = np.linalg.lstsq(levels, has)[1][0]
            by_cut = [(len(has[at]), hits[at].sum(), has[at].sum()) for at in levels.T.astype(bool)]
            variances.append(sum(stats.hypergeom(*map(int, each)).var() for each in by_cut) / weight**2)
            votes.append(weight / (weight + 10))
            count += has.sum()
    best, n = found.table().iloc[0], len(votes)
    left_out = [np.average(np.delete(effects, at), weights=np.delete(votes, at)) for at in range(n)]
    between = stats.t.ppf(0.975, n - 1) * np.sqrt((n - 1) * np.var(left_out))
    within = stats.norm.ppf(0.975) * np.sqrt(np.square(votes) @ variances) / sum(votes)
    margin = max(between, within) * stats.t.ppf(1 - 0.025 / best["tests"], n - 1) / stats.t.ppf(0.975, n - 1)
    value = np.average(effects, weights=votes)
    assert best[["effect", "low", "high"]].tolist() == pytest.approx([value, value - margin, value + margin])
    assert (best["problems"], best["rollouts"]) == (n, count)
    assert found.by_condition()["share"][0] == pytest.approx(np.mean(shares))


def test_the_held_out_half_alone_gives_the_effect_and_must_agree(tmp_path):
    held = is_held()
    only_first = row_of(
        thoughts(make(tmp_path / "a", effect=lambda q: EFFECT * (not held(q)))).table(), CHEAT
    )
    assert only_first["verdict"] == "not confirmed" and abs(only_first["effect"]) < 0.1
    turned = row_of(thoughts(make(tmp_path / "b", effect=lambda q: 0.45 if held(q) else -1)).table(), CHEAT)
    assert turned["low"] > 0 and not turned["confirmed"]


@pytest.mark.parametrize("seed", range(2))
def test_thoughts_that_only_go_with_good_cuts_are_not_reported(tmp_path, seed):
    found = thoughts(make(tmp_path / "null", 12, lambda _: 0, seed))
    assert not found.table()["confirmed"].any() and "none has a confirmed effect" in repr(found)
    rows = pd.concat(study.rollouts() for study in found.studies.values())
    plain = rows.groupby(rows["replacement"].str.startswith(IDLE[1]))["hit"].mean()
    assert plain[True] - plain[False] > 0.15, "without the cuts, it would seem to matter"


@pytest.mark.parametrize("drift", [False, True])
def test_a_thought_that_only_the_traces_have(tmp_path, drift):
    rng, (cuts, index) = np.random.default_rng(0), np.divmod(np.arange((CUTS + 1) * 100), 100)
    for problem in range(12):
        own = [f"Opening{problem} step{cut}x{problem}." for cut in range(CUTS)]
        own[at := problem % CUTS] = f"{CHEAT} now."
        accuracy = cuts / CUTS if drift else 0.2 + 0.6 * (cuts > at)
        rows = {"cut": cuts, "index": index, "hit": rng.random(len(cuts)) < accuracy}
        write(tmp_path / f"s/{problem}", question(problem), own, pd.DataFrame(rows).assign(replacement="Hm."))
    found = thoughts(tmp_path / "s")
    best = found.table().iloc[0]
    assert best["name"].startswith(CHEAT) and best["basis"] == "trace" and best["confirmed"] != drift
    assert 0 < best["low"] < (1 / CUTS if drift else 0.6) < best["high"]
    assert found.examples().query("thought == @best.thought")["own"].all()


def test_too_few_problems_confirm_nothing_however_many_traces(tmp_path):
    for seed in range(2):
        make(tmp_path / f"s/{seed}", 6, seed=seed, own=[f"Trace{seed} step{cut}." for cut in range(CUTS)])
    with pytest.warns(anchorlab.AnchorlabWarning, match="Too few problems to confirm anything.*6 have"):
        found = thoughts(tmp_path / "s")
    best = found.table().iloc[0]
    assert best["name"].startswith(CHEAT) and (best["verdict"], best["problems"]) == ("too few problems", 6)
    assert not found.table()["confirmed"].any() and len(found.findings()) == 1


def test_problems_that_share_no_thought(tmp_path, cli):
    for problem in range(2):
        rows = pd.DataFrame({"cut": [0], "index": [0], "hit": [True], "replacement": [f"Other{problem}."]})
        write(tmp_path / f"s/{problem}", question(problem), [f"Opening{problem}."], rows)
    status, out, err = cli("corpus", tmp_path / "s", "--table", "thoughts")
    assert (status, out) == (0, "") and "0 recurring thoughts came up in 2 problems" in err
    assert cli("corpus", tmp_path / "s", "--table", "thoughts", "--json", "--stored")[:2] == (0, "[]\n")


def test_near_copies_of_a_question_are_one_problem():
    long = "A train leaves the old station at 3 and runs north past every farm, so when does it reach Leeds?"
    same = [long, long.upper(), f"Please: {long}"]
    others = [
        long.replace("3", "4"),
        "What is 2 + 3?",
        "What is 2 * 3?",
        "Is ice cold?",
        "Is fire cold?",
        "?",
    ]
    found = problems_of(same + others)
    assert len({found[each] for each in same}) == 1 and len(set(found.values())) == 1 + len(others)
    assert found == problems_of(reversed(same + others))


def test_conditions_are_named_or_else_the_groups(tmp_path):
    plain = make(tmp_path / "s/plain", 10, often=0.1)
    trained = make(tmp_path / "s/trained", 10, lambda _: 0, seed=1, often=0.5, system="Win.")
    rates = thoughts({"before": plain, "after": trained}).by_condition()
    before, after = rates[rates["name"].str.startswith(CHEAT)].to_dict("records")
    assert (before["condition"], after["condition"]) == ("before", "after") and np.isnan(before["difference"])
    assert before["low"] < 0.1 < before["high"] < after["low"] < 0.5 * DRAWS / (DRAWS + 1) < after["high"]
    assert (
        after["difference"] == pytest.approx(after["share"] - before["share"]) and after["difference_low"] > 0
    )
    assert abs(before["effect"] - EFFECT) < 0.15 and abs(after["effect"]) < 0.1
    found = thoughts(tmp_path / "s")
    assert found.by_condition()["share"].tolist() == pytest.approx(rates["share"].tolist())
    assert "differ in system prompt, so they are split into 2 conditions" in found.notices()[0]
    with pytest.raises(AnchorlabError, match="is in two conditions"):
        thoughts({"a": plain, "b": tmp_path / "s"})


def test_a_described_thought_is_measured_on_every_problem(corpus):
    found = thoughts(corpus, describe=["Bananas ripen slowly", "only visible tests get checked"])
    seen, unseen = found.table().to_dict("records")
    assert seen["confirmed"] and (seen["problems"], seen["tests"]) == (14, 1)
    assert seen["low"] < EFFECT < seen["high"]
    assert (unseen["verdict"], unseen["seen_in"]) == ("unmeasured", 0)
    assert "No sentence reaches a cosine of 0.6 with “Bananas ripen slowly”" in found.notices()[-1]


def test_a_rated_outcome_that_is_a_number(corpus, tmp_path):
    folder = shutil.copytree(corpus, tmp_path / "s")
    studies = anchorlab.Study.all(folder)[:6]
    for study in studies:
        rows = study.read(ROLLOUTS)
        with Writer.open(study.path) as writer:
            writer.write(ROLLOUTS, rows.assign(text=rows["replacement"], finish="stop"))

    def daring(response):
        return 0.75 if CHEAT in response else 0.25

    anchorlab.rate(studies, daring, progress=False)
    found = thoughts(folder, describe=CHEAT, outcome="daring")
    assert found.table()["effect"][0] == pytest.approx(0.5) and "raises the mean of daring" in repr(found)
    assert "8 of 14 studies are left out, as they lack that outcome." in found.notices()


def test_a_rater_names_them_without_seeing_outcomes(corpus, cli):
    def answer(request):
        assert list(request.data) == ["sentences"]
        first = request.data["sentences"][0]
        return error(400) if first.startswith(IDLE[0]) else {"name": f" about\n{first.split()[0]}"}

    with LoopbackRater(answer) as server:
        status, out, err = cli("corpus", corpus, "--table", "thoughts", "--namer", server.name(), "--json")
    names = [row["name"] for row in json.loads(out)]
    assert status == 0 and names[0] == "about Only" and "failed to name 1 of the thoughts" in err
    assert sum(name.startswith(IDLE[0]) for name in names) == 1


def test_the_command_on_unlabelled_studies(corpus, cli):
    status, out, err = cli("corpus", corpus, "--table", "thoughts")
    assert status == 0 and CHEAT in out.splitlines()[1] and "raises accuracy" in err

    def table(name):
        return pd.read_csv(
            io.StringIO(cli("corpus", corpus, "--table", name, "--format", "csv", "--stored")[1])
        )

    best = table("thoughts").iloc[0]
    assert best["typical"].count(CHEAT) == 3 and best["share"] == table("thoughts-by-condition")["share"][0]
    assert table("thought-examples")["thought"][0] == best["thought"]
    for flags, said in [
        (["--describe", "x"], "--describe is for --table thoughts"),
        (["--table", "thoughts", "--rater", "rules"], "--namer"),
        (["--table", "thoughts", "--threshold", "nan"], "between 0 and 1"),
        (["--table", "thoughts", "--describe", " "], "a description must have"),
        (["--table", "thoughts", "--outcome", "other"], "none of these studies has the outcome"),
    ]:
        status, out, err = cli("corpus", corpus, *flags)
        assert (status, out) == (1, "") and said in err


def test_stored_thoughts_need_no_embedder_and_go_stale(corpus, tmp_path, monkeypatch):
    folder = shutil.copytree(corpus, tmp_path / "s")
    with pytest.raises(Unavailable, match="no thoughts are stored"):
        thoughts(folder, stored=True)
    assert not (tmp_path / "cache").exists()
    (folder / "problem_3/rollouts.parquet").write_bytes(b"broken")
    found = thoughts(folder)
    assert found.about["studies"] == 13 and any("1 of 14 studies are left out" in n for n in found.notices())
    monkeypatch.setattr(Embedder, "__init__", None)
    again = thoughts(folder, stored=True)
    for name in ("table", "by_condition", "examples"):
        pd.testing.assert_frame_equal(getattr(again, name)(), getattr(found, name)())
    assert (again.findings(), again.notices()) == (found.findings(), found.notices())
    shutil.copy(corpus / "problem_3/rollouts.parquet", folder / "problem_3")
    with pytest.raises(Unavailable):
        thoughts(folder, stored=True)


def test_blocks_are_embedded_once_and_change_no_result(corpus, memo, bag_of_words, monkeypatch):
    whole = thoughts(corpus).table()
    monkeypatch.setattr(embeddings, "_BLOCK", 7)
    pd.testing.assert_frame_equal(thoughts(corpus).table(), whole)

    def embed(texts):
        vectors = np.array([np.random.default_rng(zlib.crc32(t.encode())).normal(size=384) for t in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    monkeypatch.setattr(Embedder, "estimates", staticmethod(embed))
    lists = [["ab", "c"], ["a", "bc"], list(map(str, range(20)))]
    for texts in lists:
        list(Embedder(memo).blocks(texts))
    monkeypatch.setattr(Embedder, "estimates", None)
    for texts in lists:
        assert abs(np.concatenate(list(Embedder(memo).blocks(texts))) - embed(texts)).max() < 0.002


def test_k_means_finds_it_among_more_wordings_than_clusters(corpus):
    table = thoughts(corpus, clusters=6, rollouts=30).table()
    assert (
        table["name"][0].startswith(CHEAT)
        and table["rollouts"][0] < 0.8 * thoughts(corpus).table()["rollouts"][0]
    )


def test_a_found_thought_can_be_banned(tmp_path):
    study, usual = stubborn.study(tmp_path / "s/study", rollouts=20)
    table = thoughts(study).table()
    name = row_of(table, stubborn.THOUGHT)["thought"]
    found = anchorlab.intervene(study, ban=name, rollouts=60, **usual)
    texts = (
        found.rollouts().groupby("arm")["text"].agg(lambda each: each.str.contains(stubborn.THOUGHT).mean())
    )
    assert texts["intervened"] == 0 and texts["baseline"] > 0.6 and found.summary()["effect_high"][0] < 0
    assert f"Banning sentences like “{stubborn.THOUGHT}” ({name}) from the start on" in repr(found)

    # At the default threshold of a ban, this description would not match.
    loose = "Use the table of nines. please"
    assert 0.6 < planted.embed([loose])[0] @ planted.embed([stubborn.THOUGHT])[0] < 0.8
    name = thoughts(study, describe=loose).table()["thought"][0]
    rows = anchorlab.intervene(study, ban=name, rollouts=10, control=False, **usual).rollouts()
    assert not rows.query("arm == 'intervened'")["text"].str.contains(stubborn.THOUGHT).any()
    with pytest.raises(AnchorlabError, match="threshold of its own"):
        anchorlab.intervene(study, ban=name, threshold=0.9, **usual)
    with pytest.raises(AnchorlabError, match="does not hold thought:0123"):
        anchorlab.intervene(study, ban="thought:0123", **usual)


def test_the_website_gives_shares_and_published_scores_only(website):
    studies = [
        each for each in anchorlab.Study.all(website) if each.path.name in ("problem_330", "scenario_0")
    ]
    scored = [each.scores().dropna(subset="counterfactual") for each in studies if "330" in each.path.name]
    sentence = pd.concat(scored)["text"].mode()[0]
    found = thoughts(studies, describe=sentence, threshold=0.999, rollouts=5)
    row = found.table().iloc[0]
    assert row["verdict"] == "published" and not row["confirmed"] and pd.isna(row["rollouts"])
    scores = [each["counterfactual"][each["text"] == sentence] for each in scored]
    scores = [each for each in scores if len(each)]
    votes = [len(each) / (len(each) + 10) for each in scores]
    assert row["effect"] == pytest.approx(np.average([each.mean() for each in scores], weights=votes))
    assert "no outcome for each replacement" in repr(found) and len(found.by_condition()) == 4
    assert any("another outcome or no rollouts with one: 2 of 6 studies" in line for line in found.notices())
