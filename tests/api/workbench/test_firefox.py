"""The main paths, in a second engine."""

import pytest

from tests.support.browsers import address, firefox
from tests.support.workbench import LONG_SESSION

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def tab(running):
    running.goto("about:blank")
    running.faults.clear()
    yield running
    assert not running.faults


def test_from_the_overview_to_an_error_and_back(tab, server):
    tab.goto(server.url + address("overview"))
    tab.see("lake-chart svg")
    tab.click("a.rank", "Bash")
    tab.click(".ag-cell a", "deploy")
    tab.see(".cause", "quota exceeded")
    tab.value("history.back()")
    tab.see(".ag-cell", "deploy")


def test_typing_running_and_reloading(tab, server):
    tab.goto(server.url + address("sql", sql="SELECT 6 * 7 AS n"))
    tab.click(".cm-content")
    tab.press("End", "Enter", *"FROM sessions LIMIT 1", "Control+Enter")
    tab.see(".ag-cell", "42")
    tab.press("0")
    tab.value("document.body.hidden = true; location.reload()")
    tab.see(".cm-line", "FROM sessions LIMIT 10")


def test_from_a_search_into_a_long_session(tab, server):
    tab.goto(server.url + address("search"))
    tab.click("input[type=search]")
    tab.press(*'"note 7001"', "Enter")
    tab.click(".hit")
    tab.see(".target mark", "note 7001")
    tab.press("End")
    tab.see(".reply", f"note {LONG_SESSION - 3}.")
    tab.press("/", *"note 42.")
    tab.see("mark.current", "note 42.")
