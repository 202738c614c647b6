"""What holds for all pages alike."""

import re
from html import unescape
from urllib.parse import urljoin

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.chromium import wait_for_charts

MARKUP = "<a href='#'><img src=x id=planted>"


@pytest.fixture(scope="module")
def marked_up(server):
    """A scheduled job with markup for the name of all that can be named, and in its cells."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({f"{MARKUP}{n}": random.normal(np.arange(60) % 2 * 9) for n in range(2)})
    frame[MARKUP] = [f"{MARKUP}{n % 2}" for n in range(60)]
    server.upload(frame, MARKUP)
    job = server.client.schedule(MARKUP, "0 3 1 1 *", "kmeans", MARKUP, params={"k": 2}).run().wait()
    server.client.call("PATCH", server.client.model(MARKUP).path, json={"segment_names": {0: MARKUP}})
    return job


def crawl(page, *starts):
    """Follows links to one page of each kind, and yields its address and HTML."""
    waiting, seen = list(starts), set()
    while waiting:
        address = waiting.pop(0)
        kind = re.sub(r"\b[0-9a-f]{12}\b|(?<!tab)=[^&]*", "", address)
        if kind in seen:
            continue
        seen.add(kind)
        reply = page.request.get(address)
        assert reply.ok, address
        if reply.headers["content-type"].startswith("text/html") and "/exports/" not in address:
            yield address, (html := reply.text())
            found = [urljoin(address, unescape(target)) for target in re.findall(r'<a [^>]*href="([/?].*?)"', html)]
            waiting += found


def test_every_link_works_and_users_text_stays_text(page, marked_up):
    pages = dict(crawl(page, f"/jobs/{marked_up.id}", f"/datasets/{marked_up.dataset}"))
    assert len(pages) > 40
    for address, html in pages.items():
        assert "<img src=x" not in html, address
        assert not re.search(r"<script(?![^>]* src=)", html), address


def test_markup_in_a_chart_stays_text(page, marked_up):
    page.goto(f"/jobs/{marked_up.id}")
    wait_for_charts(page)
    expect(page.locator(".legendtext").first).to_have_text(MARKUP)
    assert page.locator("#planted, svg a").count() == 0


def test_a_viewer_is_shown_nothing_that_they_cannot_use(viewers_page, marked_up):
    posts = {
        re.sub(r"[0-9a-f]{12}", "*", target)
        for _, html in crawl(viewers_page, f"/jobs/{marked_up.id}")
        for target in re.findall(r'action="(.*?)"', html)
    }
    assert posts == {"/sign-out", "/account/password", "/account/tokens", "/jobs/*/predict"}


def test_pages_fit_a_phone_in_the_dark_and_name_their_controls(page, server, marked_up, segments):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    job, data = f"/jobs/{segments.id}", f"/datasets/{segments.dataset}"
    for address in [
        *("/", "/new", "/datasets", "/jobs", "/queue", "/schedules", "/models", "/account", "/users", "/connections"),
        "/audit",
        *(data + view for view in ("", "?tab=columns", "?tab=reading", "?tab=history", "/new/rules")),
        *(job + view for view in ("/tables/centers", "/use", "/run", "/schedule")),
        f"/schedules/{marked_up.schedule}",
        server.client.model(MARKUP).path,
        job,
    ]:
        page.goto(address)
        wait_for_charts(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        unnamed = page.evaluate(UNNAMED_CONTROLS)
        assert unnamed == [], address
    expect(page.locator(".main-svg").first).to_have_css("background-color", "rgb(27, 32, 40)")


UNNAMED_CONTROLS = """[...document.querySelectorAll("input, select, textarea, button, a")]
    .filter((control) => control.checkVisibility() && !control.closest(".chart"))
    .filter((control) => !control.labels?.length && !control.ariaLabel)
    .filter((control) => !(control.matches("a, button") && control.innerText))
    .map((control) => control.outerHTML)"""


def test_the_report_opens_offline(browser, open_page, marked_up, tmp_path):
    (tmp_path / "report.html").write_text(marked_up.export("report.html"))
    page = open_page(browser.new_context(offline=True))
    page.goto((tmp_path / "report.html").as_uri())
    wait_for_charts(page)
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".legendtext").first).to_have_text(MARKUP)
    assert page.locator("#planted, a").count() == 0


def test_a_job_with_no_model_has_a_report_too(server, customers):
    assert "Done." in server.client.run("chain", customers).export("report.html")


def test_the_api_reference_lists_the_routes_and_follows_the_theme(page):
    page.goto("/reference")
    expect(page.locator("#reference")).to_contain_text("Submit a job")
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".swagger-ui").first).to_have_css("color", "rgb(228, 230, 230)")
