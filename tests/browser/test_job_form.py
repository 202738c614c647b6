"""The job form loses nothing that was entered, and says all that is wrong at once."""

import pytest
from playwright.sync_api import expect

from pithead.errors import InputError
from tests.browser.chromium import button


def field(page, name):
    return page.locator(f"[data-field='{name}']")


def add_filter(page, column, value):
    page.locator("#advanced > summary").click()
    field(page, "filters").get_by_role("button", name="Add").click()
    page.locator("[name='filters.column']").select_option(column)
    page.locator("[name='filters.value']").fill(value)


def another_method(page, algorithm):
    button(page, "Another method").click()
    page.locator(f"a[href$='/new/{algorithm}']").click()
    page.wait_for_url(f"**/new/{algorithm}")


def test_all_refusals_come_at_once(page, customers):
    page.goto(f"/datasets/{customers.id}/new/kmeans")
    page.get_by_label("Clusters (k)").fill("9999")
    add_filter(page, "", "3")
    page.get_by_label("Restarts").fill("many")
    page.locator("[name='job.name']").fill("n" * 300)
    button(page, "Run").click()
    expect(field(page, "filters").locator(".problem")).to_contain_text("Entry 1 has no column")
    expect(field(page, "restarts").locator(".problem")).to_have_text('Give a whole number, not "many".')
    expect(field(page, "k").locator(".problem")).to_contain_text("the data has only")
    expect(field(page, "job.name").locator(".problem")).to_be_visible()
    expect(page.get_by_label("Clusters (k)")).to_be_focused()


def test_what_was_entered_survives_back_and_another_method(page, customers):
    def expect_kept():
        expect(page.locator("[name='filters.value']")).to_be_visible()
        expect(page.locator("[name='filters.value']")).to_have_value("c1")
        expect(page.locator("[name='filters.column']")).to_have_value("customer_id")
        expect(page.locator("[name='job.name']")).to_have_value("Mine")

    page.goto(f"/datasets/{customers.id}/new/kmeans")
    page.get_by_label("Clusters (k)").fill("5")
    page.locator("[name='job.name']").fill("Mine")
    add_filter(page, "customer_id", "c1")
    page.goto("/")
    page.go_back()
    expect_kept()
    another_method(page, "dbscan")
    expect_kept()
    another_method(page, "birch")
    expect_kept()
    expect(page.get_by_label("Clusters (k)")).to_have_value("5")
    page.goto(f"/datasets/{customers.id}/new/kmeans")
    expect(page.get_by_label("Clusters (k)")).to_have_value("")


def test_copied_settings_go_to_another_method(page, customers, segments):
    page.goto(f"/datasets/{customers.id}/new/kmeans?like={segments.id}")
    another_method(page, "birch")
    expect(page.get_by_label("Clusters (k)")).to_have_value("4")


def test_two_segments_cannot_share_a_name(page, server, customers):
    job = server.client.run("kmeans", customers, k=3)
    page.goto(f"/jobs/{job.id}")
    page.locator("#segments").evaluate("dialog => dialog.showModal()")
    page.locator("[name='segment.0']").fill("Loyal")
    page.locator("[name='segment.2']").fill("loyal")
    button(page, "Save the names").click()
    expect(field(page, "segment.2").locator(".problem")).to_contain_text("is the name of cluster 0")
    path = job.save_as("Named once").path
    server.client.call("PATCH", path, json={"segment_names": {0: "Loyal"}})
    with pytest.raises(InputError, match="is the name of cluster 0"):
        server.client.call("PATCH", path, json={"segment_names": {1: "LOYAL"}})
    with pytest.raises(InputError, match='give a whole number, not "first"'):
        server.client.call("PATCH", path, json={"segment_names": {"first": "New"}})
