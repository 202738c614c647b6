import hashlib
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pithead.errors import InputError
from pithead.mining.patterns.sequences import search
from pithead.mining.patterns.sequences.params import guess_log
from tests.contract.cases.sequences import LOG, as_log, every_pattern, listed, visits
from tests.support import Bench, baskets, reference_answers, reference_file

EVENT = st.sets(st.sampled_from("abc"), min_size=1)
SEQUENCES = st.lists(st.dictionaries(st.integers(0, 7), EVENT, min_size=1, max_size=4), min_size=1, max_size=7)


def in_words(bench, result):
    return {" ".join("".join(sorted(event)) for event in found): n for found, n in listed(bench, result).items()}


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("sequences"))


@settings(max_examples=40)
@given(SEQUENCES, st.integers(1, 3), st.sampled_from([None, 1, 2, 3]), st.sampled_from([None, None, 1, 3]))
def test_patterns_match_brute_force(shared_bench, sequences, min_count, max_gap, max_length):
    data = shared_bench.dataset(as_log(sequences), partition_rows=9)
    params = {"min_count": min_count, "max_gap": max_gap, "max_length": max_length}
    result = shared_bench.run("sequences", data, **LOG, **params)
    assert listed(shared_bench, result) == every_pattern(sequences, **params)


def test_small_shares_of_work_give_the_same_patterns(bench, monkeypatch):
    monkeypatch.setattr(search, "_LEAST_GROUP", 1)
    monkeypatch.setattr(search, "_ITEMS_A_SHARE", 300)
    result = bench.run("sequences", bench.dataset(as_log(visits())), **LOG, min_count=2)
    assert len(result.tables["patterns"].parts) > 5
    assert listed(bench, result) == every_pattern(visits(), 2)


@pytest.mark.parametrize("name", ["BMS1", "SIGN", "OnlineRetail_II"])
def test_public_sequences_match_the_reference(bench, name):
    path = f"sequences/{name}.spmf.txt"
    case = reference_answers()["sequential_patterns"]["sets"][path]["results"][-1]
    found = listed(bench, bench.run("sequences", bench.dataset(reference_file(path)), min_count=case["min_count"]))
    spelled = {" ".join(" ".join([*sorted(event, key=int), "-1"]) for event in one): n for one, n in found.items()}
    lines = sorted(f"{pattern}\t{count}\n" for pattern, count in spelled.items())
    assert hashlib.sha256("".join(lines).encode()).hexdigest() == case["sha256"]


def test_a_gap_counts_events_where_there_are_no_times_even_rare_ones(bench):
    lines = ["axb", "ayb", "aab"]
    rows = pd.DataFrame(
        [(f"u{who}", line[at]) for at in range(3) for who, line in enumerate(lines)], columns=["u", "p"]
    )
    for data, columns in [(baskets(lines), {}), (rows, {"sequence": "u", "item": "p"})]:
        for max_gap, expected in [(1, {"a": 3, "b": 3}), (2, {"a": 3, "b": 3, "a b": 3})]:
            result = bench.run("sequences", bench.dataset(data), min_count=2, max_gap=max_gap, **columns)
            assert in_words(bench, result) == expected


def test_a_gap_exactly_as_long_as_allowed_counts(bench):
    result = bench.run("sequences", bench.dataset(as_log([{0.7: "a", 0.8: "b"}])), **LOG, min_count=1, max_gap=0.1)
    assert in_words(bench, result)["a b"] == 1


def test_with_dates_a_gap_is_in_days_and_a_day_can_be_one_event(bench):
    moments = pd.to_datetime(["2024-05-01 09:00", "2024-05-01 17:00", "2024-05-03 09:00", None])
    data = bench.dataset(pd.DataFrame({"who": "ann", "when": moments, "what": list("abcd")}))
    params = LOG | {"min_count": 1, "max_length": 2}
    result = bench.run("sequences", data, **params, max_gap=1.9)
    assert set(in_words(bench, result)) == {"a", "b", "c", "a b", "b c"}
    assert [(note.reason, note.count) for note in result.receipt] == [('No date in "when", so dropped', 1)]
    daily = bench.run("sequences", data, **params, max_gap=2, event_span="day")
    assert set(in_words(bench, daily)) == {"a", "b", "c", "ab", "a c", "b c"}


def test_times_of_day_order_a_log_and_a_gap_is_in_minutes(bench):
    data = bench.dataset("who,when,what\nann,1:05 PM,c\nann,9:15,a\nann,09:45:00,b\nann,later,d\n")
    assert guess_log(data)["time"] == "when"
    result = bench.run("sequences", data, **LOG, min_count=1, max_length=2)
    assert set(in_words(bench, result)) == {"a", "b", "c", "a b", "a c", "b c"}
    assert [(note.reason, note.count) for note in result.receipt] == [('No time of day in "when", so dropped', 1)]
    assert set(in_words(bench, bench.run("sequences", data, **LOG, min_count=1, max_gap=30))) == {"a", "b", "c", "a b"}


def test_times_of_day_that_cross_midnight_are_refused(bench):
    data = bench.dataset("who,when,what\nann,00:10,a\nbo,23:58,a\nbo,00:03,b\n")
    with pytest.raises(InputError, match='"bo" seem to cross midnight'):
        bench.run("sequences", data, **LOG, min_count=1)


def test_rules_are_patterns_over_their_beginnings(bench):
    result = bench.run("sequences", bench.dataset(as_log(visits())), **LOG, min_count=4, min_confidence=0.5)
    counts = every_pattern(visits(), 4)
    expected = {
        pattern: (count / counts[pattern[:-1]], pytest.approx(count / counts[pattern[:-1]] / counts[pattern[-1:]] * 60))
        for pattern, count in counts.items()
        if len(pattern) > 1 and len(pattern[-1]) == 1 and 2 * count >= counts[pattern[:-1]]
    }
    rules = bench.arrow(result, "rules").to_pylist()
    found = {tuple(map(frozenset, [*r["antecedent"], r["consequent"]])): (r["confidence"], r["lift"]) for r in rules}
    assert found == expected != {}


def test_too_many_patterns_names_a_support_that_fits(bench):
    data = bench.dataset(baskets([range(60)] * 5 + ["xy"] * 95))
    with pytest.raises(InputError, match="more than 10,000 patterns") as refusal:
        bench.run("sequences", data, min_count=5, max_results=10_000)
    support = float(re.search(r"min_support of (\S+)", str(refusal.value))[1])
    assert in_words(bench, bench.run("sequences", data, min_support=support)) == {"x": 95, "y": 95, "x y": 95}


def test_the_online_retail_export_gives_a_readable_answer_from_the_suggested_columns(bench):
    data = bench.dataset(reference_file("baskets/online_retail_2010-12_2011-03.csv.gz"))
    columns = guess_log(data)
    assert list(columns.values()) == ["CustomerID", "InvoiceDate", "StockCode", "Quantity", "Description"]
    assert search.READABLE / 4 < bench.run("sequences", data, **columns).summary["patterns"] <= search.READABLE


def test_finding_nothing_is_a_success(bench):
    result = bench.run("sequences", bench.dataset(baskets(["ab", "cd"])), min_count=2)
    assert list(bench.table(result, "patterns")) == ["pattern", "count", "support", "events", "length"]
    assert (result.summary["patterns"], result.summary["rules"]) == (0, 0)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"item": "what"}, 'looks like "who"'),
        (LOG | {"event_span": "day"}, "needs times that are dates"),
        (LOG | {"time": "what"}, 'No number in "what"'),
    ],
)
def test_a_log_that_cannot_be_used_says_why(bench, params, words):
    with pytest.raises(InputError, match=words):
        bench.run("sequences", bench.dataset(as_log(visits())), **params)
