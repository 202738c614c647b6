"""The HTTP API, as a program uses it."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import requests

RANDOM = np.random.default_rng(0)
CUSTOMERS = pd.DataFrame(
    {
        "customer_id": [f"{n:04}" for n in range(90)],
        "spend": np.repeat([10, 200, 900], 30) + RANDOM.normal(size=90).round(2),
        "visits": np.repeat([30, 2, 12], 30) + RANDOM.random(90).round(2),
    }
)


@pytest.fixture(scope="module")
def customers(server):
    return server.upload(CUSTOMERS.to_csv(index=False), name="customers")


@pytest.fixture(scope="module")
def segments(server, customers):
    return server.client.run("kmeans", customers, k=3)


def raw(server, method, path, **request):
    headers = {"Authorization": f"Bearer {server.token}"}
    return requests.request(method, f"{server.url}/api/v1{path}", headers=headers, **request)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"algorithm": "kmenas"}, "kmenas"),
        ({"dataset": "nowhere"}, "nowhere"),
        ({"priority": "urgent"}, "priority"),
        ({"colour": "red"}, "colour"),
        ({"params": {"clusterz": 3}}, "clusterz"),
        ({"params": {"k": 0}}, "k:"),
        ({"params": {"k": 3, "columns": ["spent"]}}, 'Did you mean "spend"'),
        ({"params": []}, "params"),
        ({"name": "a\0b"}, "NUL"),
        ({"algorithm": "rules", "params": {"min_support": 1.5}}, "min_support"),
    ],
)
def test_a_bad_job_is_refused_by_name(server, customers, body, named):
    reply = raw(server, "POST", "/jobs", json={"algorithm": "kmeans", "dataset": "customers"} | body)
    assert (reply.status_code, named in reply.json()["message"]) == (422, True), reply.text


@pytest.mark.parametrize(
    ("method", "path", "request_"),
    [
        ("POST", "/jobs", {"data": "{"}),
        ("POST", "/jobs", {"json": [1]}),
        ("POST", "/jobs", {}),
        ("POST", "/datasets", {}),
        ("POST", "/datasets", {"files": {"file": ("a.csv", "a")}, "data": {"options": "[1"}}),
        ("POST", "/datasets", {"files": {"file": ("a.csv", "a")}, "data": {"options": '{"colour": 1}'}}),
        ("GET", "/jobs?page=0", {}),
        ("GET", "/jobs?stats=failed", {}),
        ("GET", "/jobs/nothing", {}),
        ("GET", "/nothing", {}),
        ("PUT", "/jobs", {}),
        ("GET", "/schedules/preview?cron=0+0+31+2+*", {}),
        ("POST", "/models/nothing/promote", {"json": {"version": 10**30}}),
    ],
)
def test_a_bad_request_gets_a_message(server, method, path, request_):
    reply = raw(server, method, path, **request_)
    assert 400 <= reply.status_code < 500 and len(reply.json()["message"]) > 10


def test_the_specification_has_every_route_and_algorithm(server):
    spec = requests.get(f"{server.url}/openapi.json", headers={"Authorization": f"Bearer {server.token}"}).json()
    assert "multipart/form-data" in spec["paths"]["/api/v1/datasets"]["post"]["requestBody"]["content"]
    assert "min_confidence" in spec["components"]["schemas"]["params.rules"]["properties"]
    names = {reference.rpartition("/")[2] for reference in json.dumps(spec).split('"') if reference.startswith("#/")}
    assert names <= set(spec["components"]["schemas"])


def test_a_known_name_makes_a_new_version(server):
    first, second = (server.upload(f"width,height\n{n}.5,2.5\n", name="sizes/2026") for n in (1, 2))
    assert (first.version, second.version, server.client.dataset("sizes/2026").id) == (1, 2, second.id)
    assert server.client.submit("chain", "sizes/2026").dataset == second.id


def test_an_ambiguous_file_is_read_again_from_its_original(server):
    message = server.refusal(server.upload, "day,sold\n01/02/2024,1.5\n03/04/2024,2.5\n", name="ambiguous")
    failed = server.client.dataset("ambiguous")
    assert "01/02/2024" in message and failed.error_field == "date_order"
    server.client.post(f"{failed.path}/read", options={"date_order": "day_first"})
    assert (failed.refresh().wait(60).version, failed.columns[0]["type"]) == (1, "date")


def test_reading_a_used_version_again_makes_a_new_one(server):
    dataset = server.upload("width,height\n1.5,2.5\n3.5,4.5\n")
    server.client.run("chain", dataset)
    again = server.client.dataset(server.client.post(f"{dataset.path}/read", options={"header": False})["id"]).wait(60)
    dataset.delete()
    assert (again.version, again.rows) == (2, 3)
    assert server.client.dataset(server.client.post(f"{again.path}/read")["id"]).wait(60).rows == 2


def test_every_format_holds_the_whole_table(server, segments):
    def download(format):
        return io.BytesIO(raw(server, "GET", f"{segments.path}/tables/assignments.{format}").content)

    expected = segments.tables["assignments"].to_dict("records")
    assert [row["customer_id"] for row in expected] == list(CUSTOMERS["customer_id"])
    assert json.load(download("json"))["items"] == expected
    assert pd.read_csv(download("csv"), dtype={"customer_id": str}).to_dict("records") == expected
    assert pd.read_excel(download("xlsx"), engine="openpyxl", dtype={"customer_id": str}).to_dict("records") == expected


def test_rows_and_a_file_score_alike(server, customers, segments):
    labels = list(segments.tables["assignments"]["cluster"])
    assert [row["cluster"] for row in segments.predict(CUSTOMERS)] == labels
    assert list(segments.score(customers).wait(60).tables["predictions"]["cluster"]) == labels


def test_a_bad_row_does_not_sink_the_batch(server, segments):
    scored = segments.score(server.upload("spend,visits\n10.5,30.5\nlots,2.5\n900.5,12.5\n")).wait(60)
    assert scored.summary == {"rows": 3, "flagged": 1}
    assert "visits" in server.refusal(segments.score(server.upload("spend,x\n10.5,1.5\n")).wait, 60)
    assert "1,000" in server.refusal(server.client.post, f"{segments.path}/predict", rows=[{}] * 1001)


def test_labels_become_a_dataset_that_outlives_its_origin(server):
    origin = server.upload(CUSTOMERS)
    job = server.client.run("kmeans", origin, k=3)
    labelled = server.client.dataset(server.client.post(f"{job.path}/labels", name="labelled")["id"]).wait(60)
    job.delete()
    origin.delete()
    assert server.client.run("naive_bayes", labelled, target="cluster", folds=3).summary["accuracy"] == 1


def test_a_token_works_until_it_is_revoked(server):
    made = server.client.post("/tokens", name="nightly")

    def status():
        return requests.get(
            f"{server.url}/api/v1/jobs", headers={"Authorization": f"Bearer {made['token']}"}
        ).status_code

    assert status() == 200
    server.client.call("DELETE", f"/tokens/{made['id']}")
    assert status() == 401
