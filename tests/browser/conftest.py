"""One server and one Chromium for all of these tests. An error in the console, or a call to another site, fails."""

import pytest
from playwright.sync_api import expect

from pithead.service.samples import SAMPLES
from tests.browser.chromium import EXECUTABLE, chromium
from tests.server import Server

# A family's first job waits for its kernels to compile.
TIMEOUT_MS = 240_000
PASSWORD = "a long password"


@pytest.fixture(scope="package")
def browser():
    if EXECUTABLE is None:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), plugins="tests.plugins") as running:
        yield running


@pytest.fixture(scope="package")
def owner(browser, server):
    """The owner's browser window, which keeps its cache from test to test."""
    context = browser.new_context(base_url=server.url, timezone_id="Europe/Berlin")
    context.request.get(server.sign_in_link())
    return context


@pytest.fixture
def open_page(server):
    pages, faults = [], []

    def note(message):
        # Chromium logs the status with which a form is refused.
        if message.type == "error" and "status of 4" not in message.text:
            faults.append(message.text)

    def opened(context):
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("response", lambda r: r.status >= 400 and r.request.method == "GET" and faults.append(r.url))
        page.on("request", lambda r: r.url.startswith((server.url, "file:", "blob:")) or faults.append(r.url))
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(owner, open_page):
    return open_page(owner)


@pytest.fixture
def viewers_page(browser, server, open_page):
    server.client.post("/users", name="reader", role="viewer", password=PASSWORD)
    page = open_page(browser.new_context(base_url=server.url))
    page.goto("/")
    page.get_by_label("Name").fill("reader")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("/")
    return page


@pytest.fixture(scope="package")
def customers(server):
    return server.upload(SAMPLES["customers"].as_csv(), "customers")


@pytest.fixture(scope="package")
def segments(server, customers):
    return server.client.run("kmeans", customers, k=4)
