"""A user's own rows on their way out: labelled, scored, or as they were read."""

import numpy as np
import pandas as pd
import pytest

NUMBERS = np.random.default_rng(0).normal(size=60).round(3)
SHOP = pd.DataFrame({"code": ["007", "010"] * 30, "x": NUMBERS, "y": np.where(NUMBERS > 0, "up", "down")})


def test_names_reach_every_table_and_follow_a_rename(server, tmp_path):
    dataset = server.client.upload(SHOP, "own rows")
    job = server.client.submit("kmeans", dataset, k=2, columns=["x"], name='Küste/"客户"').wait(60)
    model, scored = job.save_as("own segments"), job.score(dataset).wait(60)
    assert next(iter(job.tables)) == "labelled" and "segment" not in job.tables["centers"]
    assert job.tables["labelled"][list(SHOP)].to_dict("list") == SHOP.to_dict("list")
    for name in ("Small", "Tiny"):
        server.client.call("PATCH", model.path, json={"segment_names": {0: name}})
        for table in (*job.tables.values(), scored.tables["predictions"]):
            assert list(table["segment"]) == [{0: name, 1: "Cluster 1"}[number] for number in table["cluster"]]
    assert "Tiny" in scored.export("report.html")
    header = server.client.call("GET", f"{job.path}/tables/labelled.csv").headers["Content-Disposition"]
    assert header.endswith("\"Kuste-labelled.csv\"; filename*=UTF-8''K%C3%BCste-%E5%AE%A2%E6%88%B7-labelled.csv")

    dataset.delete()
    assert "labelled" not in job.refresh().tables and len(scored.tables["predictions"]) == 60
    assert "has been deleted" in server.refusal(job.download, "labelled", tmp_path / "rows.csv")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_a_downloaded_dataset_reads_back_the_same(server, tmp_path, suffix):
    server.upload(SHOP).download(path := tmp_path / f"shop.{suffix}")
    server.client.upload(path, f"downloaded {suffix}").download(again := tmp_path / "again.parquet")
    assert pd.read_parquet(again).to_dict("list") == SHOP.to_dict("list")


def test_a_rename_holds_for_later_versions_and_spares_earlier_jobs(server):
    client, params = (
        server.client,
        {"target": "y", "folds": 0, "filters": [{"column": "x", "operator": ">", "value": -9}]},
    )
    first = client.upload(SHOP, "renamed shop", types={"x": "number"})
    earlier = client.run("logistic", first, **params)
    schedule = client.schedule("renamed shop", "0 3 1 1 *", "logistic", "renamed shop", params=params)
    schedule.run().wait(60)
    assert "taken" in server.refusal(first.rename_columns, {"x": "Y"})
    assert "no column" in server.refusal(first.rename_columns, {"z": "size"})

    renamed = first.rename_columns({"x": "size", "y": "trend"})
    later = schedule.run().wait(60)
    assert later.params["target"] == "trend"
    assert client.model("renamed shop").current == 1, "callers still send the old names"
    again = renamed.rename_columns({"size": "length"})
    newer = [client.upload(frame, "renamed shop") for frame in (SHOP, SHOP.rename(columns={"x": "length"}))]
    for version in (again, *newer):
        assert [column["name"] for column in version.columns] == ["code", "length", "trend"]
    assert [column["name"] for column in first.refresh().columns] == list(SHOP)
    for job, dataset in [(earlier, again), (later, first), (later, newer[0])]:
        assert job.score(dataset).wait(60).summary["accuracy"] > 0.9
    schedule.delete()
