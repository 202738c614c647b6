"""New versions, test rows and files to score follow earlier data, and results tell what reading changed."""

import pandas as pd
import pytest
import requests

from tests.unit.reading.files import workbook
from tests.unit.test_precedent import DAYS, PEOPLE

AMBIGUOUS = "day,half\n02/11/2024,late\n11/02/2024,early\n"


def labels(job):
    return list(job.wait(60).tables["predictions"]["label"])


def preview(dataset):
    return dataset.client.get(f"{dataset.path}/preview")["items"]


@pytest.fixture(scope="module")
def days(server):
    return server.upload(DAYS + "day,half\n31/12/2024,late\n")


@pytest.fixture(scope="module")
def tree(server, days):
    return server.client.run("tree", days, target="half", folds=0)


def test_each_version_passes_on_its_options(server):
    book = workbook({"Orders": [("a", "b"), (1, 1.5), (2, 2.5)], "People": [("name", "age"), ("Ada", 31), ("Bo", 45)]})
    server.upload(book, "shop", sheet="People", types={"age": "category"})
    for _ in range(2):
        later = server.upload(book, "shop")
        assert preview(later)[0] == {"name": "Ada", "age": "31"}
        assert later.options == {"sheet": "People", "types": {"age": "category"}}


def test_a_correction_can_undo_an_option(server):
    data = server.upload(PEOPLE, types={"age": "category"})
    server.client.post(f"{data.path}/read", options={})
    assert preview(data.refresh().wait())[0] == {"name": "Ada", "age": 31}


def test_a_source_skips_lines_only_while_they_are_there(server, tmp_path):
    def refreshed(text):
        (tmp_path / "people.csv").write_text(text)
        job = server.client.job(server.client.post("/sources/people/refresh")["job_id"]).wait(60)
        return server.client.dataset(job.dataset)

    titled = "old,n\nAl,1\n" + PEOPLE
    (tmp_path / "people.csv").write_text(titled)
    server.client.post("/connections", name="staff", kind="folder", location=str(tmp_path))
    server.client.post("/sources", name="people", connection="staff", selector="*.csv", options={"skip_lines": 2})
    assert server.client.dataset("people").wait(60).rows == 4
    assert [(data.version, data.rows) for data in map(refreshed, [PEOPLE, PEOPLE, titled])] == [(2, 4), (2, 4), (3, 4)]


def test_a_file_that_is_ambiguous_by_itself_is_scored_and_tested(server, days, tree):
    refused = server.upload(AMBIGUOUS, wait=False)
    assert labels(tree.score(refused)) == ["late", "early"]
    assert "ambiguous" in server.refusal(refused.refresh().wait)
    assert labels(tree.score(refused)) == ["late", "early"]
    assert server.client.run("tree", days, target="half", folds=0, test=refused).summary["test_accuracy"] == 1
    assert "could not be read" in server.refusal(server.client.submit, "tree", refused, target="half")


def test_a_model_remembers_after_its_data_is_deleted(server):
    data = server.upload("shop;weight;size\n" + "a;0,5;small\nb;1,25;small\nc;900;large\nd;2.000,5;large\n" * 10)
    job = server.client.run("tree", data, target="size", columns=["weight"], folds=0)
    data.delete()
    by_itself = server.upload("weight\tshop\n1.500\ta\n1\tb\n")
    assert preview(by_itself)[0]["weight"] == 1.5
    assert labels(job.score(by_itself)) == ["large", "small"]


def test_the_command_line_scores_an_ambiguous_file(server, tree, tmp_path):
    (tmp_path / "new.csv").write_text(AMBIGUOUS + "day,half\n03/10/2024,late\n")
    done = server.command("models", "score", tree.id, tmp_path / "new.csv", "--out", tmp_path)
    assert "header" in done.stderr
    assert list(pd.read_csv(tmp_path / "predictions.csv")["label"]) == ["late", "early", "late"]


def test_a_result_tells_what_reading_changed(server, days, tree):
    [note] = server.client.get(f"{days.path}/profile")["receipt"]
    assert tree.receipt[0] == tree.score(days).wait(60).receipt[0] == note | {"reading": "data"}
    with requests.Session() as browser:
        browser.get(server.sign_in_link())
        assert note["reason"] in browser.get(server.client.url + tree.path).text
    assert note["reason"] in tree.export("report.html")


def test_the_preview_shows_a_correction(server):
    data = server.upload(
        "day;sum\n02/11/2024;1,500\n03/11/2024;NA\n04/11/2024;2\n", decimal=",", date_order="day_first"
    )
    assert preview(data)[:2] == [{"day": "2024-11-02", "sum": 1.5}, {"day": "2024-11-03", "sum": None}]
    server.client.post(f"{data.path}/read", options={"decimal": ".", "date_order": "month_first"})
    assert preview(data.refresh().wait())[0] == {"day": "2024-02-11", "sum": 1500}
