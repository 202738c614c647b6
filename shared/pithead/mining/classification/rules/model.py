"""An ordered list of rules: the first that a row matches decides."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from pithead.data.rows import Rows
from pithead.engine.arrays import Bools, Floats, Ints
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace
from pithead.mining.classification.attributes import Attribute, codes_of
from pithead.mining.classification.predictor import Explanation, Predictor
from pithead.mining.classification.rules.kernels import first_matches
from pithead.mining.classification.rules.tables import explain_rules, rules_text

Rule = list[tuple[int, int]]
"""Conditions: each is an attribute, and a bit for each of its codes that passes."""


@record
class RuleList(Predictor):
    attributes: list[Attribute]
    rules: list[Rule]
    """The last has no conditions."""
    counts: Floats
    """The training rows of each class that each rule rests on. It predicts the most frequent."""

    def votes(self, rows: Rows) -> Floats:
        matches = first_matches(codes_of(rows, self.preparation, self.attributes), *self._tests)
        votes: Floats = self._votes[matches]
        return votes

    def explain(self, space: Workspace) -> Explanation:
        return explain_rules(space, self._table(), "The first rule that a row matches decides.")

    def exports(self) -> dict[str, str]:
        return {"rules.txt": rules_text(self._table())}

    @cached_property
    def _votes(self) -> Floats:
        """With half a row more, in the classes' own proportions: a narrow rule is never certain."""
        votes: Floats = self.counts + np.array(self.target.counts) / sum(self.target.counts) / 2
        return votes

    @cached_property
    def _tests(self) -> tuple[Ints, Bools, Ints, Ints]:
        places: dict[tuple[int, int], int] = {}
        terms = np.array([places.setdefault(test, len(places)) for rule in self.rules for test in rule], np.int64)
        width = max(attribute.width for attribute in self.attributes)
        passes = np.array([[allowed >> code & 1 for code in range(width)] for _, allowed in places], bool)
        tested = np.array([attribute for attribute, _ in places], np.int64)
        return tested, passes.reshape(-1, width), np.cumsum([0, *map(len, self.rules)]), terms

    def _table(self) -> pa.Table:
        labels, sizes = (
            self.target.decide(self._votes / self._votes.sum(axis=1, keepdims=True)),
            self.counts.sum(axis=1),
        )
        worded = [
            " and ".join(self.attributes[place].condition(allowed) for place, allowed in rule) for rule in self.rules
        ]
        return pa.table(
            {
                "conditions": [text or "no rule above applies" for text in worded],
                "class": pa.array(self.target.classes).take(labels),
                "rows": sizes.astype(np.int64),
                "confidence": self.counts[np.arange(len(labels)), labels] / sizes,
            }
        )
