"""A form that is drawn from parameters, and sent back untouched, gives the same parameters."""

from html.parser import HTMLParser

import pytest
from flask import render_template_string
from werkzeug.datastructures import MultiDict

from pithead.data.dataset import Column
from pithead.data.reading import ReadOptions
from pithead.engine.options import validate
from pithead.errors import InputError
from pithead.mining.registry import algorithm_names, find_algorithm
from pithead_web import forms
from tests.contract.case import all_cases

FORM = """{% import "parts/fields.html" as form %}
{% for field in fields %}{{ form.parameter(field, values, columns) }}{% endfor %}"""


class Browser(HTMLParser):
    """Collects what a browser would send."""

    def __init__(self):
        super().__init__()
        self.sent, self.open, self.inert = [], None, False

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.inert |= tag == "template"
        if self.inert:
            return
        if tag == "input" and "name" in given and (given.get("type") != "checkbox" or "checked" in given):
            self.sent.append([given["name"], given.get("value", "")])
        elif tag in ("select", "textarea"):
            self.open = tag
            self.sent.append([given["name"], None if tag == "select" else ""])
        elif tag == "option" and (self.sent[-1][1] is None or "selected" in given):
            self.sent[-1][1] = given["value"]

    def handle_data(self, data):
        if self.open == "textarea":
            self.sent[-1][1] += data

    def handle_endtag(self, tag):
        self.inert &= tag != "template"
        self.open = None


def sent_back(app, schema, values, names=()):
    fields, browser = forms.fields_of(schema), Browser()
    columns = {None: [Column(name, "number") for name in names]}
    with app.test_request_context():
        browser.feed(render_template_string(FORM, fields=fields, values=values, columns=columns))
    return forms.read_form(fields, MultiDict([(name, value or "") for name, value in browser.sent]))


def entered(algorithm, **texts):
    schema = find_algorithm(algorithm).params
    return validate(schema, forms.read_form(forms.fields_of(schema), MultiDict(texts)))


@pytest.mark.parametrize("name", algorithm_names())
def test_an_untouched_form_sets_nothing(app, name):
    schema = find_algorithm(name).params
    assert sent_back(app, schema, {}) == {}
    assert [field.name for field in forms.fields_of(schema) if field.widget == "json"] == []


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_each_methods_settings_survive_the_form(app, case):
    schema = find_algorithm(case.algorithm).params
    values = sent_back(app, schema, case.params, case.frame().columns)
    assert validate(schema, values) == validate(schema, case.params)


def test_filters_weights_and_centers_survive_the_form(app):
    odd = '<b>"size", in cm</b>'
    params = {
        "columns": ["weight", odd],
        "filters": [{"column": odd, "operator": ">=", "value": "3"}, {"column": "weight", "operator": "present"}],
        "column_weights": {odd: 2.5},
        "centers": [[1.5, -2e-7], [3, 4]],
        "refine": False,
    }
    schema = find_algorithm("kmeans").params
    assert validate(schema, sent_back(app, schema, params, [odd, "weight"])) == validate(schema, params)


def test_a_column_or_dataset_that_is_gone_is_not_quietly_dropped(app):
    params = {"columns": ["gone", "here"], "lookup": "deleted", "lookup_by": "lost"}
    assert sent_back(app, find_algorithm("kmeans").params, params, ["here"]) == params


def test_reading_options_survive_the_form(app):
    options = {"header": False, "quote": '"', "delimiter": ";", "skip_lines": 0, "types": {"zip": "category"}}
    values = sent_back(app, ReadOptions, options, ["zip"])
    assert validate(ReadOptions, values) == validate(ReadOptions, options)


def test_a_share_may_be_typed_as_a_percentage():
    assert entered("rules", min_support="0.7 %").min_support == 0.007


def test_a_comma_stays_part_of_an_item():
    assert entered("rules", exclude="MUG, RED\r\n\r\n POSTAGE ").exclude == ["MUG, RED", "POSTAGE"]


@pytest.mark.parametrize(("field", "text"), [("k", "three"), ("k", "0"), ("scale", "loud"), ("centers", "1, two")])
def test_a_bad_value_is_refused_by_its_field(field, text):
    with pytest.raises(InputError) as refusal:
        entered("kmeans", **{field: text})
    assert refusal.value.field == field
