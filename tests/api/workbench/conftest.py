import pytest
from playwright.sync_api import expect, sync_playwright

import agentlake
from tests.support.browsers import program
from tests.support.databases import run_script
from tests.support.servers import PATIENCE_SECONDS, serving
from tests.support.workbench import write_sessions

OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")


@pytest.fixture(scope="session")
def workbench_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workbench")
    write_sessions(folder / "projects")
    for name, column in (("shop", "customer"), ("depot", "carrier")):
        script = (
            f"""CREATE TABLE orders (id INTEGER, {column} TEXT, "group"); INSERT INTO orders VALUES (1, '{name}', 7)"""
        )
        run_script(folder / f"{name}.db", script)
    agentlake.sync([folder / "projects", folder / "shop.db", folder / "depot.db"], folder / "store")
    return folder / "store"


@pytest.fixture(scope="module")
def server(workbench_store):
    with serving(workbench_store) as server:
        yield server


# Not for the whole session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    path = program("CHROMIUM", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_SECONDS * 250)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--no-first-run", "--disable-gpu"])


@pytest.fixture
def page(browser, server):
    """Fails its test if a script throws, or if anything is asked of another host or breaks the content policy."""
    faults = []
    size = {"width": 1400, "height": 900}
    # Ten hours behind UTC, so the sessions' day begins the day before.
    with browser.new_context(base_url=server.url, viewport=size, timezone_id="Pacific/Honolulu") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: server.url in asked.url or asked.url[:5] == "data:" or faults.append(asked))
        yield page
    assert not faults
