"""A study may be damaged, or come from anyone."""

import json
import os
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import planted
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny

import anchorlab
from anchorlab import AnchorlabError, Study
from anchorlab.core.defaults import EMBEDDER
from anchorlab.core.models.weights import model_folder


class Trap:
    """Makes a file when it is unpickled."""

    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


@pytest.fixture
def study(tmp_path):
    return planted.run(tmp_path / "study", rollouts=4)[0].path


def edit_manifest(study, part, **changes):
    content = json.loads((study / "study.json").read_text())
    (content[part] if part else content).update(changes)
    (study / "study.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(file.read_bytes()[:-40]),
        lambda file: file.write_bytes(b""),
        lambda file: shutil.copy(file.with_name("answers.parquet"), file),
        lambda file: (file.unlink(), file.symlink_to("gone")),
        lambda file: (file.unlink(), file.symlink_to(file.parent.parent)),
        lambda file: (file.unlink(), os.mkfifo(file)),
        lambda file: file.write_bytes(pickle.dumps(Trap(file.with_name("sprung")))),
    ],
    ids=["cut short", "empty", "another table", "dangling link", "link to a folder", "pipe", "pickle"],
)
def test_a_damaged_table_is_named(cli, study, damage):
    damage(study / "rollouts.parquet")
    status, out, err = cli("scores", study)
    assert (status, out, err.count("\n")) == (1, "", 1) and "rollouts.parquet is damaged" in err
    assert len(Study(study).table("forced")) and not (study / "sprung").exists()


def test_a_table_of_a_longer_trace_is_named(cli, study):
    rows = pd.read_parquet(study / "rollouts.parquet")
    rows.assign(cut=rows["cut"] + 1).to_parquet(study / "rollouts.parquet")
    assert "rollouts.parquet is damaged: it has cuts" in cli("scores", study)[2]


def test_a_flipped_bit_is_named_or_changes_nothing(study):
    file, opened, chance = study / "rollouts.parquet", Study(study), random.Random(0)
    whole, expected, named = file.read_bytes(), opened.table("rollouts"), 0
    for _ in range(FLIPS := 600):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        file.write_bytes(damaged)
        try:
            pd.testing.assert_frame_equal(opened.table("rollouts"), expected)
        except AnchorlabError as error:
            named += "rollouts.parquet is damaged" in str(error)
    assert named > FLIPS / 4


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', "[" * 100_000])
def test_a_damaged_manifest_is_named(study, text):
    (study / "study.json").write_text(text)
    with pytest.raises(AnchorlabError, match=r"study\.json is damaged"):
        Study(study)


def test_pickles_in_a_study_are_never_loaded(study, tmp_path):
    trap, expected = pickle.dumps(Trap(tmp_path / "sprung")), anchorlab.scores(study)
    (study / "extra.pkl").write_bytes(trap)
    table = pq.read_table(study / "rollouts.parquet")
    # Arrow once unpickled the type of a column that is marked like this.
    mark = {"ARROW:extension:name": "arrow.py_extension_type", "ARROW:extension:metadata": trap}
    marked = pa.schema(field.with_metadata(mark) for field in table.schema)
    pq.write_table(pa.table(table.columns, schema=marked), study / "rollouts.parquet")
    pd.testing.assert_frame_equal(anchorlab.scores(study), expected)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", [".labels.parquet.partial", "labels.parquet", ".lock", ".committed"])
def test_nothing_is_written_through_a_link(cli, study, tmp_path, name):
    shutil.copytree(study, tmp_path / "mine")
    anchorlab.label(tmp_path / "mine", rater="rules", progress=False)
    outside = tmp_path / "mine/labels.parquet"
    kept = outside.read_bytes(), outside.stat().st_mtime_ns
    (study / name).unlink(missing_ok=True)
    (study / name).symlink_to(outside)
    status, _, err = cli("label", study, "--rater", "rules")
    assert status == 0 or (name == ".lock" and "cannot write" in err)
    assert (outside.read_bytes(), outside.stat().st_mtime_ns) == kept


WATCHED = """
import sys
from anchorlab.apps.cli import main

def watch(event, details):
    if event.startswith(("socket.connect", "socket.get", "subprocess", "os.system", "pickle")) or (
        event in ("open", "os.scandir", "os.listdir") and "outside" in str(details[0])
    ):
        print("SEEN", event, details[:2], file=sys.stderr)

sys.addaudithook(watch)
study, out = sys.argv[1:]
commands = [[name, "--stored"] for name in ("faithfulness", "unlearn", "attention")]
commands += [["scores"], ["corpus"]]
print([main([*command, study]) for command in [*commands, ["export", "--out", out]]], "torch" in sys.modules)
"""


def test_opening_a_study_follows_none_of_its_metadata(tmp_path):
    study = shutil.copytree(Path(__file__).parents[1] / "formats/1", tmp_path / "study")
    outside = str(tiny.save(tmp_path / "outside"))
    server = {"url": "http://127.0.0.1:1/v1", "tokenizer": outside}
    edit_manifest(study, "model", name=outside, server=server)
    edit_manifest(study, "settings", embedder="../outside")
    edit_manifest(study, None, source={"path": outside}, tables={"rollouts": "../outside/config.json"})
    command = [sys.executable, "-c", WATCHED, study, tmp_path / "figure.svg"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[0, 0, 0, 0, 0, 0] False", done.stderr
    assert "SEEN" not in done.stderr


def test_an_embedder_that_a_study_names_runs_no_code(study, tmp_path):
    embedder = shutil.copytree(model_folder(EMBEDDER), study / "embedder")
    (embedder / "own.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')\nclass Module: ...")
    (embedder / "modules.json").write_text('[{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]')
    edit_manifest(study, "settings", embedder=str(embedder))
    with pytest.raises(AnchorlabError, match="cannot load the embedder"):
        anchorlab.links(study, progress=False)
    assert not (tmp_path / "sprung").exists()
