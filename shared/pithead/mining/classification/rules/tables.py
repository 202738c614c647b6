"""Shows and exports rules, from a table of `conditions`, `class`, `rows` and `confidence`."""

import pyarrow as pa

from pithead.engine.workspace import Workspace
from pithead.mining.classification.predictor import MODEL_TAB, Explanation
from pithead.mining.results import Grid, stored_table

_RULES_SHOWN = 12


def explain_rules(space: Workspace, rules: pa.Table, description: str) -> Explanation:
    caption = description + (f" These are {_RULES_SHOWN} of {len(rules):,}." if len(rules) > _RULES_SHOWN else "")
    grid = Grid("Rules", rules.slice(0, _RULES_SHOWN), caption, ("confidence",), tab=MODEL_TAB)
    table = stored_table(space, "Rules", rules, description=description, percents=("confidence",))
    return Explanation((grid,), {"rules": table}, {"rules": len(rules)})


def rules_text(rules: pa.Table) -> str:
    return "".join(
        f"IF {rule['conditions']} THEN {rule['class']}  ({rule['rows']:,.10g} rows, {rule['confidence']:.1%} right)\n"
        for rule in rules.to_pylist()
    )
