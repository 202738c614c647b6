import re

import pytest

from tests.server import REPOSITORY, Server
from tools import reference

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run `make docs`"


def test_the_example_algorithm_is_shown_as_it_runs(tmp_path):
    assert (REPOSITORY / "tests/example_algorithm.py").read_text() in (REPOSITORY / "CONTRIBUTING.md").read_text()
    (tmp_path / "orders.csv").write_text("drink,price\ntea,1.5\ncoffee,2.5\ntea,1.5\n")
    command = Server(tmp_path, plugins="tests.example_algorithm").command
    assert command("run", "tally", tmp_path / "orders.csv", "--column", "drink", "--out", tmp_path).returncode == 0
    assert (tmp_path / "counts.csv").read_text("utf-8-sig").replace('"', "").split() == [
        "value,count",
        "tea,2",
        "coffee,1",
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
