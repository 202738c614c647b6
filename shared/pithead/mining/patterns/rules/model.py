"""The rules that are not redundant, which are all that suggestions need."""

from functools import cached_property
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import trimmed
from pithead.data.dataset import ITEMS, Dataset
from pithead.data.key_index import KeyIndex
from pithead.data.rows import Rows
from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.contract import Comparison, Input, Model
from pithead.mining.patterns.baskets import Baskets
from pithead.mining.patterns.baskets.as_lines import as_lines
from pithead.mining.patterns.baskets.drafts import encoded
from pithead.mining.patterns.baskets.long import offsets_of
from pithead.mining.patterns.baskets.shapes import Wide
from pithead.mining.patterns.baskets.wide import items_of
from pithead.mining.patterns.rules.comparison import compare_models
from pithead.mining.patterns.rules.judging import measures
from pithead.mining.patterns.rules.params import RuleParams
from pithead.mining.patterns.rules.rule_set import RuleSet, known_only
from pithead.mining.patterns.rules.sets import column, named, spelled_out
from pithead.mining.patterns.wording import sentence

_MOST_ITEMS = 100_000
_MOST_CHOICES = 2_000


@record
class RuleModel(RuleSet):
    @staticmethod
    def of(kept: pa.Table, baskets: Baskets, min_count: int, params: RuleParams) -> "RuleModel":
        confidence, lift = itemgetter("confidence", "lift")(measures(kept, baskets.count))
        rules = kept.append_column("confidence", pa.array(confidence)).append_column("lift", pa.array(lift))
        rules = rules.take(np.lexsort([-lift, -kept["count"].to_numpy(), -confidence]))
        used = int(np.flatnonzero(baskets.counts >= min_count).max(initial=-1)) + 1
        # Taken rather than sliced: a slice would be stored with the rest of its buffer.
        for place, side in enumerate(("antecedent", "consequent")):
            rules = rules.set_column(place, side, named(column(rules, side), baskets.names.take(np.arange(used))))
        items = pa.table({"name": baskets.names, "key": baskets.keys, "count": baskets.counts})
        known = items[: max(used, _MOST_ITEMS)]
        return RuleModel(rules, known, baskets.count, baskets.occurrences, min_count, baskets.shape, params)

    def inputs(self) -> list[Input]:
        example = self.rules["antecedent"][0].as_py() if len(self.rules) else self.items["name"][:1].to_pylist()
        return [Input(ITEMS, "items", ", ".join(example), tuple(self.items["name"][:_MOST_CHOICES].to_pylist()))]

    def known(self, name: str) -> tuple[pa.Array, pa.Array | None]:
        return (column(self.items, "name"), None) if name == ITEMS else super().known(name)

    def predict(self, rows: Rows) -> pa.Table:
        offsets, codes, cells = self._baskets_in(rows)
        given = np.concatenate([[0], trimmed(cells).is_valid().to_numpy(zero_copy_only=False)[codes].cumsum()])[offsets]
        offsets, items = known_only(offsets, self.codes_of(cells)[codes])
        chosen = self.choose(offsets, items, self.params.max_suggestions)
        fired = chosen < len(self.rules)
        rules = spelled_out(self.rules.take(chosen[fired]))
        fields = {
            "item": column(rules, "consequent").flatten(),
            "confidence": column(rules, "confidence"),
            "lift": column(rules, "lift"),
            "because": column(rules, "antecedent"),
        }
        suggestions = pa.StructArray.from_arrays(list(fields.values()), list(fields))
        problems = ["There are no items. Give each basket as a list, or as one line.", "None of the items is known."]
        problem = pa.array((np.diff(given) > 0).astype(np.int8), mask=np.diff(offsets) > 0)
        return pa.table(
            {
                "suggestions": pa.ListArray.from_arrays(offsets_of(fired.sum(axis=1)).astype(np.int32), suggestions),
                "problem": pa.array(problems).take(problem),
            }
        )

    def rows_to_score(self, data: Dataset, runner: Runner) -> Dataset:
        return as_lines(runner, data, self.shape)

    def codes_of(self, items: pa.Array) -> Array:
        """By key or by name; -1 for neither."""
        items = trimmed(items)
        by_key, by_name = (index.places(items, exactly=True) for index in self._indexes)
        return np.where(by_key >= 0, by_key, by_name)

    @cached_property
    def _indexes(self) -> list[KeyIndex]:
        return [KeyIndex(column(self.items, name)) for name in ("key", "name")]

    def compare(self, earlier: Model, data: Dataset, runner: Runner) -> Comparison:
        assert isinstance(earlier, RuleModel)
        return compare_models(earlier, self, data, runner)

    def exports(self) -> dict[str, str]:
        return {"rules.txt": "".join(f"{sentence(rule)}\n" for rule in spelled_out(self.rules).to_pylist())}

    def _baskets_in(self, rows: Rows) -> tuple[Array, Array, pa.Array]:
        if ITEMS in rows.typed and pa.types.is_list((lists := rows.lists(ITEMS)).type):
            sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
            return offsets_of(sizes), *encoded(lists.flatten())
        if isinstance(self.shape, Wide) and ITEMS not in rows:
            return items_of(rows, self.shape)[:3]
        return np.arange(len(rows) + 1), *encoded(rows.text(ITEMS))
