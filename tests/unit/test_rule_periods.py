import pandas as pd
import pytest

from pithead.errors import InputError
from tests.unit.rule_support import by_rule


def dated(bench):
    lines = ["ab"] * 6 + ["a"] * 2 + ["ab"] + ["a"] * 3 + ["ab"]
    days = ["2024-01-05"] * 8 + ["2024-02-05"] * 4 + [None]
    rows = [(f"o{at}", item, day) for at, (line, day) in enumerate(zip(lines, days, strict=True)) for item in line]
    frame = pd.DataFrame(rows, columns=["order", "sku", "day"]).astype({"day": "datetime64[us]"})
    return bench.dataset(frame, partition_rows=4)


def test_confidence_in_each_period(bench):
    result = bench.run("rules", dated(bench), date="day", min_count=2)
    rule = by_rule(bench, result)["a -> b"]
    assert (rule["confidence"], rule["earlier_confidence"], rule["later_confidence"]) == (8 / 13, 7 / 9, 1 / 4)
    assert (result.summary["later_from"], result.summary["later_baskets"]) == ("2024-02-05", 4)


def test_a_held_out_period_has_no_part_in_the_rules(bench):
    result = bench.run("rules", dated(bench), date="day", later_from="2024-02-01", hold_out=True, min_count=2)
    rule = by_rule(bench, result)["a -> b"]
    assert (rule["support"], rule["confidence"], rule["later_confidence"]) == (7 / 9, 7 / 9, 1 / 4)
    assert len(bench.table(result, "baskets")) == result.summary["baskets"] == 9


def test_an_empty_period_is_refused(bench):
    with pytest.raises(InputError, match="2024-01-05 to 2024-02-05"):
        bench.run("rules", dated(bench), date="day", later_from="2025-01-01")


def test_the_preview_leaves_out_a_held_out_period(bench):
    result = bench.run("rules", dated(bench), date="day", later_from="2024-02-01", hold_out=True, preview=True)
    assert result.summary["baskets"] == 9
