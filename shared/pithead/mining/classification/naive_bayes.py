"""Naive Bayes: a class's probability is its share, times the likelihood of each value, as if they were independent.

Workers count each partition in one pass, and the coordinator adds the counts. Categories use the m-estimate,
numbers a Gaussian for each class, and text a multinomial over words. A gap or an unseen value is no evidence.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Partition
from pithead.data.preparation import CategoryEncoder, NumberEncoder, Preparation
from pithead.data.preparation.encoders import Encoder
from pithead.data.preparation.statistics import add_by_name
from pithead.data.rows import Rows
from pithead.engine.arrays import Floats, read_only
from pithead.engine.codec import record
from pithead.engine.options import option
from pithead.engine.runner import Runner, step, whole_fit
from pithead.engine.workspace import Workspace
from pithead.mining.classification.evaluation import Method
from pithead.mining.classification.naive_bayes_kernels import add_gaussian, class_moments
from pithead.mining.classification.parameters import ClassifierParams
from pithead.mining.classification.predictor import (
    MODEL_TAB,
    Explanation,
    Predictor,
    Training,
    odds,
    training_rows,
)
from pithead.mining.classification.target import Target
from pithead.mining.results import Grid, Section, stored_table

_VARIANCE_FLOOR = 1e-9
"""As a share of the column's own variance, so that one column's unit cannot flatten another."""
_IMPOSSIBLE = 1e-300
"""Stands for a likelihood of zero, so that the class with the fewest of them still wins."""


class NaiveBayesParams(ClassifierParams):
    smoothing: float = option(
        1.0,
        "Smoothing",
        "Added to every count, so that a value never seen in a class does not rule the class out. "
        "It is the m-estimate with even priors, and m this many times the number of values.",
        ge=0,
        le=1e9,
    )


@record
class ClassMoments:
    """For each class, the count, mean and sum of squared differences of one column."""

    counts: Floats
    means: Floats
    squares: Floats

    def __add__(self, other: "ClassMoments") -> "ClassMoments":
        counts, shift = self.counts + other.counts, other.means - self.means
        share = other.counts / counts.clip(1)
        return ClassMoments(
            counts, self.means + shift * share, self.squares + other.squares + shift**2 * self.counts * share
        )


@record
class NaiveBayes(Predictor):
    shares: Floats
    tables: dict[str, Floats]
    """For numbers, a row of means and one of variances. Otherwise, the likelihood of each value or word, by class."""

    def votes(self, rows: Rows) -> Floats:
        scores = np.tile(np.log(self.shares), (len(rows), 1))
        for encoder in self.preparation.encoders:
            values, table = _read(encoder, rows), self.tables[encoder.name]
            if isinstance(encoder, NumberEncoder):
                add_gaussian(values, table[0], table[1], scores)
            elif isinstance(encoder, CategoryEncoder):
                scores += np.pad(np.log(table.clip(_IMPOSSIBLE)), [(0, 2), (0, 0)])[values]
            else:
                scores += values @ np.log(table.clip(_IMPOSSIBLE))
        return odds(scores)

    def explain(self, space: Workspace) -> Explanation:
        tables, sections = {}, list[Section]()
        if likelihoods := list(self._likelihoods()):
            table = pa.concat_tables(likelihoods)
            description = "How likely each value or word is in a class, and how many times likelier than in the others."
            tables["likelihoods"] = stored_table(
                space, "Likelihoods", table, description=description, order=("-ratio",)
            )
            # Ratios of tiny likelihoods are noise, so rank by the information that a value carries.
            information = table["likelihood"].to_numpy() * np.log(table["ratio"].fill_null(1e6).to_numpy().clip(1))
            ranked = np.argsort(-information, kind="stable")[:15]
            strongest = table.take(ranked[information[ranked] >= information.max() / 20])
            sections.append(Grid("The strongest evidence", strongest, description, ("likelihood",), tab=MODEL_TAB))
        if gaussians := list(self._gaussians()):
            table = pa.Table.from_pylist(gaussians)
            tables["gaussians"] = stored_table(space, "Numbers by class", table)
            sections.append(Grid("Numbers by class", table.slice(0, 30), tab=MODEL_TAB))
        return Explanation(tuple(sections), tables)

    def _likelihoods(self) -> Iterator[pa.Table]:
        classes = pa.array(self.target.classes)
        for encoder in self.preparation.encoders:
            if not isinstance(encoder, NumberEncoder):
                table = self.tables[encoder.name]
                values = pa.array(encoder.levels if isinstance(encoder, CategoryEncoder) else encoder.words)
                value, label = np.divmod(np.arange(table.size), len(classes))
                joint = table * self.shares
                with np.errstate(all="ignore"):
                    ratios = (table * (1 - self.shares) / (joint.sum(axis=1, keepdims=True) - joint)).ravel()
                columns = {"column": pa.repeat(encoder.name, table.size), "value": values.take(value)}
                figures = {"likelihood": table.ravel(), "ratio": pa.array(ratios, mask=~np.isfinite(ratios))}
                yield pa.table(columns | {"class": classes.take(label)} | figures)

    def _gaussians(self) -> Iterator[dict[str, Any]]:
        for encoder in self.preparation.encoders:
            if isinstance(encoder, NumberEncoder):
                for name, mean, variance in zip(self.target.classes, *self.tables[encoder.name].tolist(), strict=True):
                    yield {"column": encoder.name, "class": name, "mean": mean, "deviation": variance**0.5}


@step
def count_by_class(space: Workspace, partition: Partition, preparation: Preparation, target: Target) -> dict[str, Any]:
    rows = training_rows(space, partition, preparation)
    labels, classes = target.labels(rows), len(target.classes)
    sizes, by_class = np.bincount(labels, minlength=classes), labels.argsort(kind="stable").astype(np.uint32)
    found: dict[str, Any] = {target.name: sizes}
    for encoder in preparation.encoders:
        values = _read(encoder, rows)
        if isinstance(encoder, NumberEncoder):
            found[encoder.name] = ClassMoments(*class_moments(values, by_class, sizes))
        elif isinstance(encoder, CategoryEncoder):
            cells = (values * classes + labels)[values >= 0]
            found[encoder.name] = np.bincount(cells, minlength=len(encoder.levels) * classes).reshape(-1, classes)
        else:
            cells = values.indices.astype(np.int64) * classes + np.repeat(labels, np.diff(values.indptr))
            found[encoder.name] = np.bincount(cells, values.data, len(encoder.words) * classes).reshape(-1, classes)
    return found


@whole_fit
def learn(runner: Runner, training: Training, params: NaiveBayesParams) -> NaiveBayes:
    preparation = training.prepare(runner, params, "codes", sparse=True)
    found = runner.fold(count_by_class, add_by_name, training.data.partitions, preparation, training.target)
    tables = {}
    for encoder in preparation.encoders:
        if isinstance(encoder, NumberEncoder):
            tables[encoder.name] = _gaussian(found[encoder.name], encoder)
        else:
            counts = found[encoder.name] + params.smoothing
            counts[:, counts.sum(axis=0) == 0] = 1
            tables[encoder.name] = counts / counts.sum(axis=0)
    rows = found[training.target.name]
    return NaiveBayes(preparation, training.target, rows / rows.sum(), tables)


def _gaussian(moments: ClassMoments, encoder: NumberEncoder) -> Floats:
    """A class with no value here takes the column's mean, and one with fewer than two its variance."""
    overall = encoder.moments.deviation**2
    if overall == 0:
        return np.outer([encoder.moments.mean, 0.0], np.ones(len(moments.counts)))
    variances = (moments.squares / moments.counts.clip(1)).clip(overall * _VARIANCE_FLOOR)
    means = np.where(moments.counts > 0, moments.means, encoder.moments.mean)
    return np.array([means, np.where(moments.counts > 1, variances, overall)])


def _read(encoder: Encoder, rows: Rows) -> Any:
    values: Any = encoder.read(rows)
    if isinstance(encoder, NumberEncoder):
        values = read_only(values)
    elif isinstance(encoder, CategoryEncoder):
        values = values.astype(np.int64)
    return values


METHOD = Method(
    "naive_bayes",
    "Naive Bayes",
    "The quickest to fit, and the first choice for free text such as spam.",
    "Duda and Hart (1973); the m-estimate of Cestnik (1990); the multinomial model of McCallum and Nigam (1998)",
    NaiveBayesParams,
    learn,
)
ALGORITHM = METHOD.algorithm()
