"""A line that a refusal offers can be pasted into the plan, and then does what it says."""

import tomllib

import polars as pl
import pytest

from erplan.data import remedies

NAMES = ["arm", "alk.phos", "end", "Größe (cm)", 'height "', "patient's arm", "a\\b"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("label", ["Y", "Crohn's", '5" needle', "a\\b"])
def test_each_line_works_whatever_the_name_and_the_label(read, name, label):
    frame = pl.DataFrame({"id": [1, 2, 3], name: [label, "other", None]})
    recoded = read(frame, **tomllib.loads(remedies.recode(name, label, "other")))
    assert recoded.column(name).to_list() == ["other", "other", None]
    assert read(frame, **tomllib.loads(remedies.where_known(name))).subjects().to_list() == ["1", "2"]
    condition = tomllib.loads(remedies.event(name, label))["outcome"]["event"]
    assert read(frame).matching(condition).to_list() == [True, False, False]


def test_plain_names_need_no_quotes_in_a_condition():
    assert remedies.event("status", 2.0) == 'outcome = { event = "status = 2" }'
    assert remedies.event("response", "Y") == """outcome = { event = "response = 'Y'" }"""
