"""A genetic algorithm that evolves a list of rules, one rule at a time.

A rule is a string of bits, one for each value of each attribute, set where that value passes. In each generation,
workers count the rows that every rule covers in their partitions, and the coordinator breeds the next by tournament
selection, crossover and mutation. The fittest rule joins the list and takes its rows away; then evolution starts
again on the rest, until it finds nothing that chance would not explain.
"""

import math
from dataclasses import replace

import numpy as np

from pithead.engine.arrays import Bools, Floats, Ints, random_for
from pithead.engine.codec import record
from pithead.engine.options import option
from pithead.engine.runner import Runner, step, whole_fit
from pithead.engine.workspace import Workspace
from pithead.mining.classification.attributes import Attribute, class_totals
from pithead.mining.classification.evaluation import Method
from pithead.mining.classification.parameters import ClassifierParams
from pithead.mining.classification.predictor import Explanation, Training
from pithead.mining.classification.report import curve_chart
from pithead.mining.classification.rules.bitmaps import Bitmaps, count_items, every_item, make_bitmaps
from pithead.mining.classification.rules.model import Rule, RuleList
from pithead.mining.classification.rules.ranges import bits, in_ranges

_TOURNAMENT = 3
_PATIENCE = 10
_CONDITION_COST = 0.004


class GeneticParams(ClassifierParams):
    population: int = option(100, "Population", "Rules in each generation.", ge=4, le=5000)
    generations: int = option(
        40,
        "Generations",
        f"The most for each rule. Evolution ends sooner after {_PATIENCE} without gain.",
        ge=1,
        le=10_000,
    )
    max_rules: int = option(30, "Rules", "The longest list.", ge=1, le=500)
    crossover: float = option(0.7, "Crossover", "The chance that a child has two parents.", advanced=True, ge=0, le=1)
    mutation: float = option(
        0.6, "Mutation", "The chance that one of a child's conditions changes.", advanced=True, ge=0, le=1
    )


@record
class EvolvedRules(RuleList):
    fitness: dict[str, list[float]]
    """By generation, while the first rule evolved."""

    def explain(self, space: Workspace) -> Explanation:
        rules = super().explain(space)
        caption = "Fitness is how far a rule's precision, discounted for few rows, exceeds its class's share."
        chart = curve_chart("How the first rule evolved", self.fitness, "Generation", "Fitness", caption)
        return replace(rules, sections=(*rules.sections, chart))


class Genes:
    """Makes and changes rules. `seen` marks the values that any row has; the others follow their attribute."""

    def __init__(self, attributes: list[Attribute], seen: Bools) -> None:
        self.attributes, self.seen = attributes, seen
        self.owner, self.code = every_item(attributes).T
        self.firsts = np.flatnonzero(self.code == 0)
        self.ordered = np.array([attribute.ordered for attribute in attributes])

    def conditions(self, rules: Bools) -> Bools:
        """Which attributes each rule tests."""
        return np.logical_or.reduceat(~rules & self.seen, self.firsts, axis=1)

    def mutated(self, rules: Bools, chance: float, random: np.random.Generator) -> Bools:
        """Gives a rule a fresh condition, or drops one that it has, or turns one of that condition's bits."""
        tested, count = self.conditions(rules), len(rules)
        change = np.where(tested.any(axis=1), random.integers(4, size=count), 0)
        fresh, drop = change < 2, change == 2
        attribute = (random.random(tested.shape) + tested * ~fresh[:, None]).argmax(axis=1)
        own = self.owner == attribute[:, None]
        bit = (random.random(own.shape) + (own & self.seen) * 2).argmax(axis=1)
        code, heads = self.code[bit, None], random.random((count, 1)) < 0.5
        beyond = (self.code > 0) & np.where(heads, self.code >= code, self.code <= code)
        single = (self.code == code) ^ (random.random((count, 1)) < 0.25)
        new = np.where(self.ordered[attribute, None] & (code > 0), beyond, single)
        new = np.where(fresh[:, None], new, drop[:, None] | (rules ^ (self.code == code)))
        return self._sound(np.where(own & (random.random((count, 1)) < chance), new, rules))

    def crossed(self, mothers: Bools, fathers: Bools, chance: float, random: np.random.Generator) -> Bools:
        """Uniform crossover of whole conditions."""
        paternal = (random.random((len(mothers), len(self.firsts))) < 0.5) & (random.random((len(mothers), 1)) < chance)
        return np.where(paternal[:, self.owner], fathers, mothers)

    def as_rule(self, rule: Bools) -> Rule:
        tested = np.flatnonzero(self.conditions(rule[None])[0]).tolist()
        return [(a, sum(1 << code for code in self.code[rule & (self.owner == a)].tolist())) for a in tested]

    def _sound(self, rules: Bools) -> Bools:
        """Closes any hole in a range of numbers, and frees the attributes that are not tested."""
        known = rules & (self.code > 0)
        low = np.minimum.reduceat(np.where(known, self.code, 2**16), self.firsts, axis=1)[:, self.owner]
        high = np.maximum.reduceat(np.where(known, self.code, -1), self.firsts, axis=1)[:, self.owner]
        rules = (rules & self.seen) | (self.ordered[self.owner] & (low <= self.code) & (self.code <= high))
        sound: Bools = rules | ~self.conditions(rules)[:, self.owner]
        return sound


@step
def count_rules(space: Workspace, bitmaps: Bitmaps, rules: Bools, in_turn: int) -> Floats:
    owners, forbidden = np.nonzero(~rules)
    starts = np.searchsorted(owners, np.arange(len(rules) + 1))
    return bitmaps.count(space, starts, np.ascontiguousarray(forbidden), forbid=True, in_turn=in_turn)


def fitness(counts: Floats, remaining: Floats, conditions: Ints) -> Floats:
    """The m-estimate of precision for a rule's most frequent class, less that class's share and a cost for length."""
    weight, shares = math.sqrt(remaining.sum()), (remaining / remaining.sum())[counts.argmax(axis=1)]
    precision = (counts.max(axis=1) + weight * shares) / (counts.sum(axis=1) + weight)
    scores: Floats = precision - shares - _CONDITION_COST * conditions
    return np.where(counts.any(axis=1), scores, -1.0)


def evolve(
    runner: Runner, partitions: list[Bitmaps], genes: Genes, earlier: Bools, remaining: Floats, params: GeneticParams
) -> tuple[Bools, Floats, dict[str, list[float]]]:
    """The fittest rule for the rows that the earlier ones leave, its rows of each class, and the course it took."""
    random = random_for(params.seed, len(earlier))
    rules = genes.mutated(np.ones((params.population, len(genes.code)), bool), 1, random)
    course: dict[str, list[float]] = {"Best": [], "Median": []}
    while True:
        counts = runner.fold(count_rules, np.add, partitions, np.vstack([earlier, rules]), len(earlier))[len(earlier) :]
        scores = fitness(counts, remaining, genes.conditions(rules).sum(axis=1))
        best = int(scores.argmax())
        course["Best"].append(float(scores[best]))
        course["Median"].append(float(np.median(scores)))
        if len(course["Best"]) >= params.generations or course["Best"][-_PATIENCE - 1 : -_PATIENCE] == [scores[best]]:
            return rules[best], counts[best], course
        rivals = random.integers(len(rules), size=(2, len(rules) - 1, _TOURNAMENT))
        mothers, fathers = rules[np.take_along_axis(rivals, scores[rivals].argmax(axis=2)[..., None], 2)[..., 0]]
        children = genes.mutated(genes.crossed(mothers, fathers, params.crossover, random), params.mutation, random)
        rules = np.vstack([rules[best], children])


@whole_fit
def learn(runner: Runner, training: Training, params: GeneticParams) -> EvolvedRules:
    preparation, attributes, coded = in_ranges(runner, training, params)
    partitions = runner.map(make_bitmaps, coded, every_item(attributes))
    genes = Genes(attributes, runner.fold(count_items, np.add, coded, attributes) > 0)
    remaining = class_totals(coded)
    rules, counts, courses = np.ones((0, len(genes.code)), bool), list[Floats](), list[dict[str, list[float]]]()
    while len(rules) < params.max_rules and (not courses or np.count_nonzero(remaining) > 1):
        rule, covered, course = evolve(runner, partitions, genes, rules, remaining, params)
        courses.append(course)
        if not _significant(covered, remaining, len(genes.as_rule(rule))):
            break
        rules, counts, remaining = np.vstack([rules, rule]), [*counts, covered], remaining - covered
        runner.advance(len(rules) / params.max_rules)
    # Last rules that agree with the default change no answer.
    while counts and counts[-1].argmax() == remaining.argmax():
        rules, remaining = rules[:-1], remaining + counts.pop()
    listed = [*map(genes.as_rule, rules), []]
    return EvolvedRules(preparation, training.target, attributes, listed, np.array([*counts, remaining]), courses[0])


def _significant(covered: Floats, remaining: Floats, conditions: int) -> bool:
    """A likelihood-ratio test of the rule's rows against the others, with a bar that rises with each condition."""
    before, *after = bits(np.array([remaining, covered, remaining - covered]))
    return bool(before - sum(after) > max(1, conditions) * math.log2(remaining.sum()) / 2 + 1e-9)


METHOD = Method(
    "genetic_rules",
    "Genetic rules",
    "For a short list of rules, found by a search that tries whole combinations of conditions at once.",
    "Holland (1975); bit strings as in De Jong, Spears and Gordon (1993); one rule at a time as in Venturini (1993)",
    GeneticParams,
    learn,
)
ALGORITHM = METHOD.algorithm()
