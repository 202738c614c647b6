"""Shows and exports rules, from a table of `conditions`, `class`, `rows` and `confidence`.

Rules for a number have `mean` and `deviation` in place of `class` and `confidence`.
"""

import pyarrow as pa

from pithead.engine.workspace import Workspace
from pithead.mining.classification.predictor import MODEL_TAB, Explanation
from pithead.mining.results import Grid, stored_table

_RULES_SHOWN = 12


def explain_rules(space: Workspace, rules: pa.Table, description: str) -> Explanation:
    caption = description + (f" These are {_RULES_SHOWN} of {len(rules):,}." if len(rules) > _RULES_SHOWN else "")
    percents = ("confidence",) if "confidence" in rules.column_names else ()
    grid = Grid("Rules", rules.slice(0, _RULES_SHOWN), caption, percents, tab=MODEL_TAB)
    table = stored_table(space, "Rules", rules, description=description, percents=percents)
    return Explanation((grid,), {"rules": table}, {"rules": len(rules)})


def rules_text(rules: pa.Table) -> str:
    line = "IF {conditions} THEN {class}  ({rows:,.10g} rows, {confidence:.1%} right)\n"
    if "mean" in rules.column_names:
        line = "IF {conditions} THEN {mean:.10g}  ({rows:,} rows, deviation {deviation:.3g})\n"
    return "".join(line.format_map(rule) for rule in rules.to_pylist())
