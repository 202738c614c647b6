"""Stored records keep their names and fields, wherever their code goes."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest

from pithead.data.dataset import Note
from pithead.engine import codec, format_1, names
from pithead.engine.codec import Schema, record
from pithead.engine.stored_names import PLACES
from pithead.mining.contract import Comparison, Result

SNAPSHOT = Path(__file__).with_name("stored_records.txt")


@record
class PluginModel:
    note: Note


def described(name):
    """A record's name and fields. A question mark follows each that has a default."""
    found = names.find(name)
    if issubclass(found, Schema):
        required = {field: about.is_required() for field, about in found.model_fields.items()}
    else:
        required = {f.name: f.default is f.default_factory is dataclasses.MISSING for f in dataclasses.fields(found)}
    return f"{name}: " + " ".join(field + "?" * (not required[field]) for field in sorted(required))


def test_names_and_fields_are_those_of_the_snapshot():
    """See "Stored formats" in CONTRIBUTING.md before changing the snapshot."""
    assert [described(name) for name in sorted(PLACES)] == SNAPSHOT.read_text().splitlines()


def test_each_name_leads_to_a_class_that_is_stored_under_it():
    assert [names.stored_name(names.find(name)) for name in PLACES] == list(PLACES)


def test_every_name_of_format_1_is_still_declared():
    assert set(format_1.RENAMED.values()) <= set(PLACES)


def test_both_formats_open_after_a_class_has_moved(bench, monkeypatch):
    note = Note("Empty", 2)
    bench.storage.save("2", note)
    bench.storage.write(
        "1", codec.encode({"format": 1, "value": codec.encode(note, lambda _: "pithead.data.dataset:Note")})
    )
    moved = record(type("Remark", (), {"__annotations__": Note.__annotations__}))
    monkeypatch.setitem(PLACES, "dataset.note", names.name_of(moved))
    assert bench.storage.load("1") == bench.storage.load("2") == moved("Empty", 2, "rows", (), None)


def test_an_undeclared_record_travels_but_is_not_stored(bench):
    nested = Result({}, {}, (Comparison(()),))
    assert codec.decode(codec.encode(nested)) == nested
    with pytest.raises(TypeError, match="Comparison cannot be stored"):
        bench.storage.save("result", nested)
    assert not bench.storage.path("result").exists()


def test_a_plugins_record_needs_no_declaration(bench):
    assert bench.reopened(PluginModel(Note("Empty", 2))) == PluginModel(Note("Empty", 2))


def test_opening_a_dataset_imports_no_mining(bench):
    bench.storage.save("dataset", bench.dataset("a,b\n1,2\n"))
    program = f"""
import pathlib, sys
from pithead.engine.storage import FolderStorage
rows = FolderStorage(pathlib.Path({str(bench.storage.root)!r})).load("dataset").rows
print(rows, "pithead.mining" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["1", "False"]
