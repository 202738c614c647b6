import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Nobody sees the window's own controls, and drawing them takes a process for each.
FLAGS += [
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,InitialWebUI,PreloadTopChromeWebUI"
]
EXECUTABLE = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=EXECUTABLE, args=[*FLAGS, "--no-first-run"])


def button(within, name):
    """By its words, whatever icon stands before them."""
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def wait_for_charts(page):
    page.wait_for_load_state()
    for chart in page.locator("[data-chart]").all():
        chart.locator(".main-svg").first.wait_for()


def choose_file(within, name, content):
    content = content.encode() if isinstance(content, str) else content
    within.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
