import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import PATIENCE_SECONDS

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")


# Not for the whole session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, (os.environ.get("CHROMIUM", ""), *BROWSERS))), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
        give_up("the workbench's tests need a browser: install Chromium, or set CHROMIUM to its path")
    expect.set_options(timeout=PATIENCE_SECONDS * 250)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--no-first-run", "--disable-gpu"])


@pytest.fixture
def page(browser, server):
    """Fails its test if a script throws, or if anything is asked of another host or breaks the content policy."""
    faults = []
    with browser.new_context(base_url=server.url, viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: server.url in asked.url or asked.url[:5] == "data:" or faults.append(asked))
        yield page
    assert not faults
