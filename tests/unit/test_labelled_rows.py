import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pithead.mining.labelled import labelled_stream, with_labelled, with_names


@pytest.mark.parametrize(
    ("algorithm", "params"), [("kmeans", {"k": 2}), ("dbscan", {}), ("birch", {"k": 2}), ("clique", {})]
)
def test_each_row_has_its_own_cluster_though_some_were_left_out(bench, algorithm, params):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 2)) + 8 * random.integers(0, 2, (300, 1)), columns=["a", "b"])
    frame = frame.assign(kept=np.where((frame.index // 50 == 2) | (frame.index % 7 == 0), "no", "yes"), segment="007")
    data, filters = bench.dataset(frame, partition_rows=40), [{"column": "kept", "value": "yes"}]
    result = bench.run(algorithm, data, columns=["a", "b"], filters=filters, **params)
    stream = labelled_stream(bench.runner.space, data, with_labelled(result.tables, 300)["labelled"], {0: "Small"})
    labelled = pa.concat_tables(stream.read()).to_pydict()

    assigned = bench.table(result, "assignments").set_index("row")["cluster"].to_dict()
    clusters = [assigned.get(row) for row in range(300)]
    assert labelled.pop("cluster") == clusters and stream.rows == 300
    named = {None: None, -1: "Noise", 0: "Small"}
    assert labelled.pop("segment") == [named.get(number, f"Cluster {number}") for number in clusters]
    assert labelled == frame.rename(columns={"segment": "segment_input"}).to_dict("list")


def test_names_follow_each_column_of_cluster_numbers_and_no_other():
    moves = with_names(pa.table({"from_cluster": [0], "to_cluster": [1], "cluster": [0.0]}), {1: "Loyal"})
    assert moves.to_pylist() == [
        {"from_cluster": 0, "from_segment": "Cluster 0", "to_cluster": 1, "to_segment": "Loyal", "cluster": 0.0}
    ]
