"""Everything wrong with a job or with segments' names is said at once, in plain words, each at its field."""

import pytest
from werkzeug.datastructures import MultiDict

from pithead.engine.options import validate
from pithead.errors import InputError
from pithead.mining.registry import find_algorithm
from pithead.service.segment_names import renamed, told_apart
from pithead_web import forms

KMEANS = find_algorithm("kmeans").params


def refused(check, *arguments):
    with pytest.raises(InputError) as refusal:
        check(*arguments)
    assert refusal.value.field == refusal.value.problems[0].field
    return {problem.field: str(problem) for problem in refusal.value.problems}


def entered(**texts):
    return forms.read_form(forms.fields_of(KMEANS), MultiDict({n.replace("__", "."): t for n, t in texts.items()}))


def test_every_bad_value_is_refused_in_plain_words():
    values = {"k": "three", "restarts": 0, "tolerance": 2, "init": "best", "columns": [], "centers": [[1], [2, "x"]]}
    assert refused(validate, KMEANS, values) == {
        "k": 'k: give a whole number, not "three".',
        "restarts": "restarts: give a number of at least 1.",
        "tolerance": "tolerance: give a number of at most 1.",
        "init": 'init: give "kmeans++", "farthest" or "random", not "best".',
        "columns": "columns: give at least 1 value.",
        "centers": 'centers: in entry 2, give a number, not "x".',
    }


@pytest.mark.parametrize(("operator", "value"), [("=", "3"), ("missing", "")])
def test_a_filter_with_no_column_is_refused(operator, value):
    values = entered(filters__column="", filters__operator=operator, filters__value=value)
    assert refused(validate, KMEANS, values) == {"filters": "filters: entry 1 has no column. Give one, or remove it."}


def test_a_weight_with_no_column_is_refused_but_an_untouched_row_is_not():
    values = entered(column_weights__key="", column_weights__value="2")
    assert "does not say what for" in refused(validate, KMEANS, values)["column_weights"]
    assert entered(filters__column="", filters__operator="=", filters__value="") == {}


@pytest.mark.parametrize("name", ["Loyal", " LOYAL ", "cluster 2", "Noise", "all rows"])
def test_a_name_that_stands_for_other_rows_is_refused(name):
    assert list(refused(renamed, {0: "Loyal"}, {1: name}, [0, 1, 2])) == ["segment_names"]


def test_names_given_together_are_refused_each_at_its_field():
    assert list(refused(renamed, {}, {0: "A", 1: "a", 2: "Noise"}, (), "segment.{}")) == ["segment.1", "segment.2"]


def test_names_can_be_swapped_removed_and_taken_from_a_segment_that_is_gone():
    stored = {0: "A", 1: "B", 2: "C", 3: "Gone"}
    assert renamed(stored, {0: "B", 1: "A", 2: "", 4: "gone"}, [0, 1, 2, 4]) == {0: "B", 1: "A", 4: "gone"}


def test_stored_duplicates_are_shown_apart_and_block_no_other_name():
    stored = {0: "Loyal", 1: "loyal", 2: "Cluster 4", 3: "New"}
    assert told_apart(stored) == {0: "Loyal (0)", 1: "loyal (1)", 2: "Cluster 4 (2)", 3: "New"}
    assert renamed(stored, {3: "Lapsed"}, range(5)) == stored | {3: "Lapsed"}
