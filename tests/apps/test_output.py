import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from anchorlab.apps import output
from anchorlab.apps.views.whitebox.wording import for_the_eye

TABLE = pd.DataFrame(
    {
        "share": [0.1 + 0.2, np.nan, -0.0, 0.0, 1e-7],
        "single": np.float32([0.1, 1, 2, 3, np.nan]),
        "count": pd.array([1, None, -3, 1, 2**60], "Int64"),
        "flag": pd.array([True, False, None, True, True], "boolean"),
        "text": ['a "b", c', None, "", "two\nlines", "é"],
    }
)


@pytest.mark.parametrize("rows", [0, 1, 4, 5])
def test_a_table_written_in_parts_is_the_table_written_at_once(capsys, monkeypatch, rows):
    monkeypatch.setattr(output, "_ROWS", 2)
    table, expected = TABLE.head(rows), io.StringIO()
    records = output.records(table)
    csv.writer(expected, lineterminator="\n").writerows([table.columns, *(row.values() for row in records)])
    for form, text in [("csv", expected.getvalue()), ("json", json.dumps(records) + "\n")]:
        output.show(table, form)
        assert capsys.readouterr().out == text


def test_groups_with_long_labels_are_numbered(capsys):
    long = "model (" + "setting; " * 9
    table = pd.DataFrame({"value": [1, 2, 3], "group": [f"{long}b)", f"{long}a)", f"{long}b)"]})
    assert output.group_first(table).to_numpy().tolist() == [[1, 1], [2, 2], [1, 3]]
    assert capsys.readouterr().err == f"Group 1 is {long}b).\nGroup 2 is {long}a).\n"
    assert output.group_first(table.assign(group=list("bab")))["group"].tolist() == list("bab")


def test_experiments_are_named_where_their_number_of_heads_does_not_tell_them_apart():
    table = pd.DataFrame({"experiment": list("aabbcc"), "k": [4, 4, 8, 8, 8, 8]})
    assert list(for_the_eye(table)) == ["experiment", "k"] and list(for_the_eye(table[:4])) == ["k"]
