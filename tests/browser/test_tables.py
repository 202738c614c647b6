"""Finding rows in a result's tables, and taking them away."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from pithead.service.samples import SAMPLES
from tests.browser.chromium import button, link, wait_for_charts

PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def rules(server):
    return server.client.run("rules", server.upload(SAMPLES["baskets"].as_csv(), "orders to browse"))


def downloaded(page, within, name):
    button(within, "Download").click()
    with page.expect_download() as download:
        link(within, name).click()
    return pd.read_csv(download.value.path())


def offered(page):
    return page.locator("#completions option").first


def test_my_rows_are_found_by_their_segments_name_and_downloaded_as_shown(page, server, customers):
    job = server.client.run("kmeans", customers, k=2)
    server.client.post("/models", name="browsed", job=job.id)
    for name in "Keen", "Loyal":
        server.client.call("PATCH", "/models/browsed", json={"segment_names": {0: name, 1: "Disloyal"}})
        page.goto(f"/jobs/{job.id}/tables/labelled?sort=-age&where.age=>40")
        page.get_by_label("Filter by segment").press_sequentially(name[:3])
        expect(offered(page)).to_have_attribute("value", name)
    page.get_by_label("Filter by segment").fill("Loyal")
    page.keyboard.press("Enter")
    page.wait_for_url("**segment=Loyal*")
    mine = job.tables["labelled"].query("age > 40 and cluster == 0").sort_values("age", ascending=False, kind="stable")
    view = downloaded(page, page.locator("#table"), "CSV of this view")
    assert len(view) and view.customer_id.astype(str).tolist() == mine.customer_id.tolist()


def test_the_baskets_behind_a_rule_page_and_download(page, rules):
    page.goto(f"/jobs/{rules.id}/lookups/baskets")
    page.get_by_label("Left side").press_sequentially("diap")
    expect(offered(page)).to_have_attribute("value", "diapers")
    page.get_by_label("Left side").fill("diapers")
    page.get_by_label("Right side").fill("baby wipes")
    button(page, "Look up").click()
    exceptions = sum("diapers" in items and "baby wipes" not in items for items in rules.tables["baskets"]["items"])
    panel = page.locator("section.panel", has_text="Exceptions")
    assert len(downloaded(page, panel, "CSV")) == exceptions
    panel.get_by_role("link", name="Page through all").click()
    expect(page.locator(".pager")).to_contain_text(f"{exceptions:,} rows")


def test_a_phone_shows_a_rules_figures_and_a_legible_profile(page, rules, segments):
    page.set_viewport_size(PHONE)
    page.goto(f"/jobs/{rules.id}/tables/rules")
    lift = page.locator("tbody [data-label=Lift]").first.bounding_box()
    assert lift["x"] + lift["width"] < PHONE["width"]
    page.goto(f"/jobs/{segments.id}")
    wait_for_charts(page)
    profile = page.locator("figure", has_text="Profiles")
    expect(profile.locator(".scroller")).to_have_attribute("data-overflows", "")
    assert profile.locator(".heatmap-label text").first.bounding_box()["height"] >= 11
