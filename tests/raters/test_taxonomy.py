import json

import pytest

from anchorlab.core.errors import AnchorlabError
from anchorlab.raters.taxonomy import TAXONOMIES, Category, load_taxonomy

EXPECTED = (Category("plan", "Decides, or résumés; briefly"), Category("Gut feeling", "Guesses"))
PLAN = EXPECTED[0].description
ENTRIES = [{"name": "plan", "description": PLAN}, {"Name": "Gut feeling", "Definition": "Guesses"}]


def saved(tmp_path, suffix, content):
    path = tmp_path / f"mine.{suffix}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_the_shipped_taxonomies():
    assert set(load_taxonomy().names) == {
        "problem_setup",
        "plan_generation",
        "fact_retrieval",
        "active_computation",
        "uncertainty_management",
        "result_consolidation",
        "self_checking",
        "final_answer_emission",
    }
    assert "self_preservation" in load_taxonomy("safety").names
    for name in TAXONOMIES:
        assert load_taxonomy(name).name == name
        assert all(category.description for category in load_taxonomy(name).categories)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", f'name,description\nplan,"{PLAN}"\nGut feeling,Guesses'),
        ("CSV", f'\ufeffName;Description\r\nplan;"{PLAN}"\r\n;\r\n\r\nGut feeling;Guesses\r\n'),
        ("csv", f'My labels, v2;;\r;;\r;CATEGORY ;Definition\r;plan;"{PLAN}"\r; Gut feeling ;Guesses\r'),
        ("csv", f'Category,,\nid,description,label\n1,"{PLAN}",plan\n2,Guesses,Gut feeling,,\n'),
        ("csv", 'sep=,\n"name", "description"\nplan, "Decides,\nor résumés; briefly"\nGut feeling, Guesses'),
        ("tsv", f"name\tdescription\tnotes\nplan\t{PLAN}\tx\nGut feeling\tGuesses\n"),
        ("json", "\ufeff" + json.dumps(ENTRIES, indent=1).replace("\n", "\r\n")),
        ("json", json.dumps({"Categories": ENTRIES})),
        ("json", json.dumps({"plan": PLAN, "Gut feeling": {"description": "Guesses"}})),
        ("json", json.dumps({"name": "mine", "categories": {"plan": PLAN, "Gut feeling": "Guesses"}})),
    ],
)
def test_files_as_people_save_them(tmp_path, suffix, content):
    taxonomy = load_taxonomy(str(saved(tmp_path, suffix, content)))
    assert (taxonomy.name, taxonomy.categories) == ("mine", EXPECTED)


@pytest.mark.parametrize(("suffix", "content"), [("csv", "Label\nyes\nno\n"), ("json", '["yes", "no"]')])
def test_descriptions_are_optional(tmp_path, suffix, content):
    assert load_taxonomy(saved(tmp_path, suffix, content)).categories == (Category("yes"), Category("no"))


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        ("csv", "", "no header row"),
        ("csv", "plan,Decides\nguess,Guesses\n", "no header row"),
        ("csv", "name,what it is\nplan,Decides\nguess,Guesses\n", "no header row"),
        ("csv", "name,description\nplan,Decides\n", "at least two"),
        ("csv", "name,description\nplan,a\nPlan,b\n", "'Plan' appears twice"),
        ("csv", "Title\nname,description\nplan,a\n,b\n", "line 4: the category has no name"),
        ("csv", "name,description,\nplan,one, two\nguess,b\n", "line 2: expected 2 cells"),
        ("csv", 'name,description\nguess,b\nplan,"open\ncheck,c\n', "line 3: a quoted cell does not close"),
        ("csv", "name,description\nrésumé,a\nb,c".encode("cp1252"), "UTF-8"),
        ("csv", "name,description\na,b\nc,d".encode("utf-16"), "UTF-8"),
        ("csv", "name,description\na,b\nc,d".encode("utf-16-le"), "UTF-8"),
        ("json", '{"a": "b",', "not valid JSON"),
        ("csv", "```csv\nname,description\nplan,a\nguess,b\n```\n", "line 5: remove the Markdown"),
        ("json", "7", "expected a list"),
        ("json", '{"a": "x", "b": "y", "a": "z"}', "'a' appears twice"),
        ("json", '[{"description": "x"}, "b"]', "category 1 has no name"),
        ("json", '{"a": ["x"], "b": "y"}', "must be text"),
        ("xlsx", "", "unknown taxonomy"),
    ],
)
def test_a_bad_file_gets_one_line_naming_it_and_the_cause(tmp_path, suffix, content, cause):
    with pytest.raises(AnchorlabError, match=cause) as raised:
        load_taxonomy(saved(tmp_path, suffix, content))
    assert f"mine.{suffix}" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_missing_file_and_an_unknown_name(tmp_path):
    with pytest.raises(AnchorlabError, match="cannot read the taxonomy"):
        load_taxonomy(tmp_path / "absent.json")
    with pytest.raises(AnchorlabError, match="reasoning, safety"):
        load_taxonomy("safty")
