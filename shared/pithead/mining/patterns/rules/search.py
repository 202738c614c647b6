"""Finds every rule at a threshold, or a threshold that gives few enough."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Note
from pithead.engine.arrays import Array, Bools
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.shuffle import scatter_table
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.patterns.baskets import Baskets
from pithead.mining.patterns.baskets.drafts import merge_notes
from pithead.mining.patterns.baskets.shapes import Wide
from pithead.mining.patterns.itemsets import (
    ItemsetPartition,
    Itemsets,
    Query,
    Survey,
    TooManyItemsetsError,
    exact_decimal,
    find_itemsets,
    it_fits,
)
from pithead.mining.patterns.limits.forecast import surely_more_than
from pithead.mining.patterns.limits.outcome import UNLIMITED, Outcome, Spectrum
from pithead.mining.patterns.limits.thresholds import EFFORT_TO_ADVISE, least_chosen_count, lowest_within
from pithead.mining.patterns.rules.derivation import RULES, Derivation, Stride, Terms
from pithead.mining.patterns.rules.params import RuleParams
from pithead.mining.patterns.rules.sampling import RulePopulation, effort_a_rule, estimate_rules
from pithead.mining.patterns.rules.sets import arrays_of, column, index_counts

READABLE = 2_000
SURVEYED_ITEMSETS = 300_000

_FEW, _BROWSABLE = 20, 50_000
_SCANNED_A_STEP = 2**36
_RULES_A_STEP = 2**17
_MOST_BUCKETS = 251


@record
class FoundRules:
    """Rules in files, sorted into buckets so that all with one right side share a bucket."""

    files: tuple[str, ...]
    sizes: Array

    @property
    def rules(self) -> int:
        return int(self.sizes.sum())


class TooManyRulesError(Exception):
    pass


class RuleSearch:
    def __init__(self, runner: Runner, baskets: Baskets, params: RuleParams) -> None:
        self.runner, self.params = runner, params
        self.left, unknown_left = _allowed(baskets, params.antecedent_items, "antecedent_items")
        self.right, unknown_right = _allowed(baskets, params.consequent_items, "consequent_items")
        unknown = unknown_left + unknown_right
        self.receipt = merge_notes([Note("Allowed on a side, but in no basket", len(unknown), "items", unknown)])
        # An item allowed on neither side is never frequent, so the search never meets it.
        self.baskets = replace(baskets, counts=baskets.counts * (self.left | self.right))
        self.least_count = least_chosen_count(baskets.count)

    def query(self, min_count: int) -> Query:
        scarcer = min(self.right, self.left, key=np.count_nonzero)
        # The limit is on rules: a small one must not refuse the itemsets that a few rules come from.
        limit = max(self.params.max_results, RuleParams.model_fields["max_results"].default)
        return replace(self.params.query(min_count), max_results=limit, required=None if scarcer.all() else scarcer)

    def find(self, min_count: int) -> tuple[Itemsets, FoundRules]:
        """Every rule, or an error that names a support that fits. Nothing is ever cut short."""
        limit = self.params.max_results

        def merge(first: FoundRules, second: FoundRules) -> FoundRules:
            if first.rules + second.rules > limit:
                raise TooManyRulesError
            return FoundRules(first.files + second.files, first.sizes + second.sizes)

        try:
            with self.runner.stage("Searching for itemsets", 0, 0.5):
                itemsets = find_itemsets(self.runner, self.baskets, self.query(min_count))
            with self.runner.stage("Deriving rules", 0.5, 1):
                if self._surely_too_many(itemsets):
                    raise TooManyRulesError
                strides, terms = self._plan(itemsets)
                found = self.runner.fold_in_order(
                    store_rules, merge, strides, terms, limit, self._bucket_count(itemsets)
                )
            if found.rules <= limit:
                return itemsets, found
            raise TooManyRulesError
        except TooManyItemsetsError as error:
            problem, advice = error.problem, error.advice
        except TooManyRulesError:
            problem = f"This threshold gives more than {limit:,} rules."
            advice = "A higher min_confidence or a lower max_length also gives fewer."
        with self.runner.stage("Too many rules: finding a support that fits", 0.5, 1):
            effort = EFFORT_TO_ADVISE + 100 * self.baskets.occurrences
            fitting, rules = self.lowest_within(min(limit, SURVEYED_ITEMSETS), min_count + 1, effort)
        fit = f"{it_fits(fitting, self.baskets.count, rules)} rules."
        remedy = fit if rules else "No higher support gives any rules that fit."
        raise InputError(f"{problem} {remedy} {advice}".strip(), "min_support")

    def readable_count(self) -> int:
        for most in (READABLE, _BROWSABLE):
            min_count, rules = self.lowest_within(min(most, self.params.max_results), self.least_count)
            # Very many rules may share one count, and leave next to none above it.
            if rules >= _FEW or min_count == self.least_count:
                return min_count
        # An empty result would hide that there are too many rules, rather than too few.
        return min_count if rules else min_count - 1

    def lowest_within(self, most: int, least_count: int, effort: int = UNLIMITED) -> tuple[int, int]:
        """A low count that gives at most this many rules, and how many it gives."""
        query = replace(self.query(least_count), max_results=SURVEYED_ITEMSETS, max_effort=effort)
        survey = Survey(self.runner, self.baskets, query)
        if self.params.kind == "maximal":
            return self._lowest_for_maximal(survey, most)
        budget, tried = min(most, SURVEYED_ITEMSETS), None
        while True:
            min_count = survey.lowest_within(budget).min_count
            if min_count != tried:
                tried, (fitting, spectrum) = min_count, self.spectrum(min_count, most)
            rules = spectrum.at_least(fitting)
            if fitting > tried or 4 * rules > most or min_count == least_count or budget == SURVEYED_ITEMSETS:
                return fitting, rules
            budget = min(12 * budget, SURVEYED_ITEMSETS)

    def _lowest_for_maximal(self, survey: Survey, most: int) -> tuple[int, int]:
        """A higher threshold has other maximal itemsets, not only fewer, so each one's rules are counted afresh."""

        def count(min_count: int) -> Outcome:
            itemsets = survey.search(min_count)
            floor, spectrum = self.spectrum(min_count, most)
            rules = most + 1 if floor > min_count else spectrum.at_least(min_count)
            return Outcome(rules, 2 * itemsets.effort + rules * effort_a_rule(self._scanned))

        fits = lowest_within(count, survey.query.min_count, survey.highest, most, 0.25, 2 * survey.query.max_effort)
        return fits.min_count, fits.found

    def spectrum(self, min_count: int, most: int) -> tuple[int, Spectrum]:
        """The lowest count from `min_count` up with at most so many rules, and the counts of the rules from there."""
        query = replace(self.query(min_count), method="auto")
        strides, terms = self._plan(find_itemsets(self.runner, self.baskets, query))
        floors, spectra = zip(*self.runner.map(count_rules, strides, terms, most), strict=True)
        spectrum = sum(spectra, Spectrum())
        return max(min_count, *floors, spectrum.lowest_within(most)), spectrum

    def _bucket_count(self, itemsets: Itemsets) -> int:
        """A few for each step that will judge the rules. Even an empty bucket takes time to write and to read."""
        if self.params.max_consequent > 1:
            return _MOST_BUCKETS
        most_rules = sum(partition.items for partition in itemsets.partitions)
        return min(_MOST_BUCKETS, 1 + 4 * most_rules // rules_a_step(self.baskets.count))

    def _surely_too_many(self, itemsets: Itemsets) -> bool:
        """False also where deriving the rules would soon tell."""
        params, items = self.params, sum(partition.items for partition in itemsets.partitions)
        if params.max_consequent == 1 and items <= params.max_results:
            return False
        if items * effort_a_rule(self._scanned) < EFFORT_TO_ADVISE:
            return False
        population = RulePopulation(itemsets.partitions, self._terms(()))
        return surely_more_than(self.runner, params.max_results, 2 * EFFORT_TO_ADVISE, estimate_rules, population)

    @property
    def _scanned(self) -> int:
        """The baskets in which a rule's side may have to be counted."""
        return 0 if self.params.kind == "all" and self.left.all() and self.right.all() else self.baskets.count

    def _terms(self, indexed: tuple[ItemsetPartition, ...]) -> Terms:
        params, baskets, put = self.params, self.baskets, self.runner.space.put_array
        [index] = self.runner.map(index_counts, [indexed], len(baskets.counts))
        sides = put(self.left), put(self.right)
        return Terms(
            exact_decimal(params.min_confidence),
            params.max_consequent,
            *sides,
            put(baskets.counts),
            index,
            baskets.partitions,
        )

    def _plan(self, itemsets: Itemsets) -> tuple[list[Stride], Terms]:
        strides = []
        for partition in itemsets.partitions:
            of = 1 + partition.items * self._scanned // _SCANNED_A_STEP
            strides += [Stride(partition, start, of) for start in range(of)]
        return strides, self._terms(itemsets.partitions)


def rules_a_step(baskets: int) -> int:
    """How many rules one step judges, each of which it may have to count in all the baskets."""
    return max(2**8, min(_RULES_A_STEP, 2 * _SCANNED_A_STEP // baskets))


@step
def store_rules(space: Workspace, stride: Stride, terms: Terms, limit: int, buckets: int) -> FoundRules:
    """Stops as soon as it alone has passed the limit."""
    files: list[str] = []
    sizes = np.zeros(buckets, np.int64)
    waiting: list[pa.Table] = []

    def store() -> None:
        for rules in pa.concat_tables([RULES.empty_table(), *waiting]).combine_chunks().to_batches():
            files.append(scatter_table(space, rules, _buckets(pa.table(rules), buckets), buckets))
        waiting.clear()

    for rules in Derivation(space, stride, terms):
        sizes += np.bincount(_buckets(rules, buckets), minlength=buckets)
        if sizes.sum() > limit:
            return FoundRules((), sizes)
        waiting.append(rules)
        if sum(table.nbytes for table in waiting) > 2**25:
            store()
    store()
    return FoundRules(tuple(files), sizes)


@step
def count_rules(space: Workspace, stride: Stride, terms: Terms, most: int) -> tuple[int, Spectrum]:
    derivation, spectrum = Derivation(space, stride, terms), Spectrum()
    for rules in derivation:
        spectrum += Spectrum.of(rules["count"].to_numpy())
        derivation.min_count = spectrum.lowest_within(most)
    return derivation.min_count, spectrum


def _buckets(rules: pa.Table, count: int) -> Array:
    offsets, items = arrays_of(column(rules, "consequent"))
    buckets: Array = (items[offsets[:-1]] * 16 + items[offsets[1:] - 1].astype(np.int64)) % _MOST_BUCKETS % count
    return buckets.astype(np.uint8)


def _allowed(baskets: Baskets, chosen: list[str], parameter: str) -> tuple[Bools, tuple[str, ...]]:
    """Marks the items allowed on a side, and lists those chosen that no basket has."""
    allowed, unknown = np.full(len(baskets.counts), not chosen), []
    pairs = isinstance(baskets.shape, Wide) and baskets.shape.form == "attributes"
    for item in map(str.strip, chosen):
        matches = pc.or_(pc.equal(baskets.keys, item), pc.equal(baskets.names, item))
        if pairs:
            matches = pc.or_(matches, pc.starts_with(baskets.keys, f"{item}="))
        allowed |= matches.to_numpy(zero_copy_only=False)
        if not matches.true_count:
            unknown.append(item)
    if chosen and not allowed.any():
        some = ", ".join(f'"{name}"' for name in baskets.names[:3].to_pylist())
        raise InputError(f'{parameter}: no basket has "{chosen[0]}". Items are written like {some}.', parameter)
    return allowed, tuple(unknown)
