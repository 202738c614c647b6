"""What logistic regression and the neural network share: text as counts, and a layer of weights."""

from typing import Any, Literal

import numpy as np

from pithead.engine.arrays import Floats
from pithead.engine.options import option
from pithead.mining.classification.parameters import ScaledParams
from pithead.mining.distances_kernels import fill_mixed


class GradientParams(ScaledParams):
    text: Literal["counts", "tfidf"] = option(
        "counts",
        "Text",
        "How words become numbers. Counts leave it to the fit to weigh them.",
        labels={"counts": "Word counts", "tfidf": "TF-IDF"},
        advanced=True,
    )


def weighted_sums(matrix: Floats, words: Any, layer: Floats) -> Floats:
    """`layer` has a row for each column, then each word, then the intercept. A row's sums are the same in any batch."""
    width = matrix.shape[1]
    sums = np.tile(layer[-1], (len(matrix), 1))
    fill_mixed(np.ascontiguousarray(matrix), np.zeros(width), np.ascontiguousarray(layer[:width]), sums)
    if words is not None:
        sums += words @ layer[width:-1]
    return sums
