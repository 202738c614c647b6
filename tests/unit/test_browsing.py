"""A job's tables and known values, in one process."""

import io
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from pithead.data.export import stored_stream
from pithead.mining.results import stored_table
from pithead.service import browsing, jobs
from pithead.service.kinds.score import submit_score
from pithead.service.paging import View
from tests.unit.test_service import api, site
from tests.unit.test_versions import baskets, fitted, ratings, settle, table, upload

__all__ = ["api", "site"]


def test_scored_rows_of_format_1_are_filtered_and_sorted_as_numbers(site, monkeypatch):
    upload(site, table(60))
    id = submit_score(site, "owner", fitted(site, k=2), "shop").id
    settle(site)
    job = jobs.get(site, id)
    as_text = pa.table({"row": range(4), "x": ["9", "1,200.5", "oops", "61"], "cluster": [0, 1, 0, 1]})
    predictions = stored_table(site.workspace(job.root), "Predictions", as_text)
    old = replace(site.result(job), precedent=None, tables={"predictions": predictions})
    monkeypatch.setattr(site, "result", lambda job: old)
    found = browsing.browser(site, job, "predictions").page(View(["-x"], filters={"x": ["> 60"]}))
    assert [row["x"] for row in found.items] == [1200.5, 61]


def test_the_api_downloads_a_view_of_the_rules(site, api):
    upload(site, baskets(200))
    job = fitted(site, "rules", min_support=0.1)
    whole = pa.concat_tables(stored_stream(site.storage, site.result(job).tables["rules"].parts).read()).to_pandas()
    address = f"/api/v1/jobs/{job.id}/tables/rules"
    query = {"where.antecedent": "tea", "where.support": "> 1", "sort": "+count"}
    view = pd.read_parquet(io.BytesIO(api.get(f"{address}.parquet", query_string=query).data))
    expected = whole[whole.antecedent.map(lambda items: "tea" in items)].sort_values("count", kind="stable")
    assert len(view) and view.map(str).values.tolist() == expected.map(str).values.tolist()
    assert len(
        pd.read_excel(io.BytesIO(api.get(f"{address}.xlsx", query_string=query).data), engine="calamine")
    ) == len(view)
    assert api.get(f"{address}.csv?where.count=many").status_code == 422


def test_a_recommenders_users_are_matched_whole_and_completed(site):
    upload(site, ratings(1500))
    job = fitted(site, "slope_one")
    found = browsing.browser(site, job, "recommendations").page(View(filters={"user": ["1"]}))
    assert {row["user"] for row in found.items} == {"1"}
    for name in "user", "item":
        assert browsing.input_completions(site, job, name, "3")[0]["value"] == "3"
