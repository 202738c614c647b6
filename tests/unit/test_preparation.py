import numpy as np
import pandas as pd
import pytest

from pithead.data.preparation import sample_rows
from pithead.data.rows import Rows
from pithead.engine.duck import duck
from pithead.engine.options import validate
from pithead.mining.tabular import EVERY_TYPE, TableParams, prepare
from tests.support import through_codec


def prepared(bench, frame, partition_rows=70, encoding="vectors", sparse=False, **params):
    data = bench.dataset(frame, partition_rows=partition_rows)
    options = {"types": EVERY_TYPE, "encoding": encoding, "sparse": sparse}
    preparation, blocks = prepare(bench.runner, data, validate(TableParams, params), **options)
    return through_codec(preparation), blocks, np.concatenate([block.matrix(bench.space) for block in blocks])


def customers(rows=200, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "customer_id": [f"c{n}" for n in range(rows)],
            "spend": random.lognormal(5, 1, rows),
            "region": random.choice(["north", "south", "o'west"], rows, p=[0.6, 0.3, 0.1]),
            "age": random.normal(40, 10, rows),
            "planet": "Earth",
        }
    )


SCALES = {
    "zscore": lambda x: (x - x.mean()) / x.std(),
    "mean_absolute": lambda x: (x - x.mean()) / np.abs(x - x.mean()).mean(),
    "modified_zscore": lambda x: (x - np.median(x)) / np.abs(x - np.median(x)).mean(),
    "minmax": lambda x: (x - x.min()) / np.ptp(x),
    "none": lambda x: x,
}


@pytest.mark.parametrize("scale", SCALES)
def test_scales_follow_their_definitions_and_can_be_undone(bench, scale):
    spend = customers(30_000)["spend"].to_numpy()
    preparation, _, matrix = prepared(bench, pd.DataFrame({"spend": spend}), 7000, scale=scale)
    np.testing.assert_allclose(matrix[:, 0], SCALES[scale](spend), atol=1e-12)
    np.testing.assert_allclose(preparation.to_original(matrix)[:, 0], spend)
    np.testing.assert_allclose(preparation.from_original(spend[:, None]), matrix)


@pytest.mark.parametrize("encoding", ["vectors", "codes", "bins"])
@pytest.mark.parametrize("extra", [{}, {"binned": ["age"], "binning": "kmeans", "max_categories": 2}, {"outliers": 9}])
def test_training_scoring_and_sql_agree(bench, encoding, extra):
    frame = customers()
    frame.loc[3, "age"] = frame.loc[5, "region"] = None
    params = {"log": ["spend"], "column_weights": {"region": 2, "spend": 0.5}} | extra
    preparation, _, matrix = prepared(bench, frame, encoding=encoding, **params)
    assert preparation.columns == ["spend", "region", "age"]
    np.testing.assert_array_equal(preparation.transform(Rows.from_records(frame.to_dict("records"))).matrix, matrix)
    with duck() as connection:
        connection.register("customers", frame)
        in_sql = connection.execute(f"SELECT {', '.join(preparation.sql())} FROM customers").fetchall()
    np.testing.assert_allclose(np.array(in_sql, float), matrix, atol=1e-12)


def test_scoring_names_each_problem(bench):
    preparation, *_ = prepared(bench, customers())
    sound = {"spend": 3, "region": "north", "age": 30}
    rows = [sound, sound | {"age": None}, sound | {"age": "old", "region": "moon"}, {}]
    scored = preparation.transform(Rows.from_records(rows))
    assert scored.problems.to_pylist() == [
        None,
        "age is missing",
        "region has an unseen category; age is not a number",
        "no usable value",
    ]
    assert scored.usable.tolist() == [True, True, True, False]
    assert np.isfinite(scored.matrix).all()
    assert preparation.transform(Rows.from_records([])).matrix.shape == (0, 5)


@pytest.mark.parametrize("sparse", [False, True])
def test_tfidf_matches_scikit_learn(bench, sparse):
    from sklearn.feature_extraction.text import TfidfVectorizer

    random = np.random.default_rng(0)
    notes = [" ".join(random.choice(["Tea", "jam", "rye", "café", "milk"], 4)) for _ in range(100)]
    frame = pd.DataFrame({"note": [f"<p class='x'>{note}&nbsp;</p>" for note in notes]})
    preparation, blocks, matrix = prepared(bench, frame, sparse=sparse, as_text=["note"])
    if sparse:
        matrix = np.concatenate([block.words(bench.space).toarray() for block in blocks])
    np.testing.assert_allclose(matrix, TfidfVectorizer().fit_transform(notes).toarray())
    assert preparation.transform(Rows.from_records([])).problems.to_pylist() == []
    assert preparation.transform(Rows.from_records([{}])).problems.to_pylist() == ["no usable value"]


def test_a_sample_keeps_rows_with_their_numbers(bench):
    frame = customers()
    frame.loc[::4, "age"] = None
    _, blocks, _ = prepared(bench, frame, columns=["age"], scale="none", missing="drop")
    sample, positions = sample_rows(bench.runner, blocks, 40, 1)
    assert len(set(positions)) == 40
    np.testing.assert_array_equal(sample[:, 0], frame["age"][positions])
    assert len(sample_rows(bench.runner, blocks, 999, 1)[0]) == 150
