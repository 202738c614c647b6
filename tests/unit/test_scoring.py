import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pithead.data.rows import Rows
from pithead.mining import scoring


@pytest.mark.parametrize(("algorithm", "params"), [("kmeans", {"k": 2}), ("tree", {"target": "y", "folds": 0})])
def test_a_file_scored_in_slices_answers_as_each_row_alone(bench, monkeypatch, algorithm, params):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=60), "b": random.normal(size=60), "kind": ["x", "z", "x"] * 20})
    model = bench.run(algorithm, bench.dataset(frame.assign(y=np.where(frame.a > 0, "up", "down"))), **params).model
    frame.loc[::2, "a"], frame.loc[::3, "b"], frame.loc[::5, "kind"], frame.loc[::7, "kind"] = None, None, "new", None
    bench.storage.save("model", model)
    monkeypatch.setattr(scoring, "_SLICE_ROWS", 7)
    names = {1: "Regulars"}
    scored = bench.arrow(scoring.score_dataset(bench.runner, bench.dataset(frame), "model", names), "predictions")
    alone = pa.concat_tables(
        scoring.predict(model, Rows.from_records([row]), names) for row in frame.to_dict("records")
    )
    exact = [name for name in ("label", "probabilities", "cluster", "segment", "problem") if name in alone.schema.names]
    assert scored.select(exact).to_pylist() == alone.select(exact).to_pylist()
    assert scored["problem"].to_pylist()[:4] == ["no usable value", None, "a is missing", "b is missing"]
    if algorithm == "tree":
        assert scored["problem"][10].as_py() == "a is missing; kind has an unseen category"
    else:
        assert scored["segment"].to_pylist() == [names.get(cluster) for cluster in scored["cluster"].to_pylist()]
