import pandas as pd
from playwright.sync_api import expect

from pithead.service.samples import SAMPLES
from tests.browser.chromium import button, link


def test_columns_are_renamed_and_the_first_download_is_my_rows(page, server):
    dataset = server.upload(SAMPLES["customers"].as_csv(), "Kunden für Köln")
    page.goto(f"/datasets/{dataset.id}")
    button(page, "More actions").click()
    button(page, "Rename columns").click()
    page.get_by_label("order_value", exact=True).fill("orders_a_year")
    button(page, "Rename").click()
    expect(page.locator("dialog .problem")).to_contain_text("taken")
    page.get_by_label("order_value", exact=True).fill("basket")
    button(page, "Rename").click()
    expect(page.locator("table.preview")).to_contain_text("basket")

    job = server.client.submit("kmeans", dataset, k=2, name="Kölner Segmente").wait(60)
    page.goto(f"/jobs/{job.id}")
    button(page, "Download").click()
    with page.expect_download() as download:
        link(page, "Your rows as CSV").click()
    assert download.value.suggested_filename == "Kölner-Segmente-labelled.csv"
    assert {"basket", "segment"} <= set(pd.read_csv(download.value.path()))
