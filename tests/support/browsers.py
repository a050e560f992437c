"""Finds the browsers, names the workbench's parts, and drives Firefox."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from itertools import count
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.support.servers import PATIENCE_SECONDS, eventually

_KEYS = {"Enter": "\ue007", "Tab": "\ue004", "Control": "\ue009", "End": "\ue010"}


def program(variable, *names):
    path = next(filter(None, map(shutil.which, (os.environ.get(variable, ""), *names))), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
        give_up(f"these tests of the workbench need a browser: install {names[0]}, or set {variable} to its path")
    return path


def address(view, **params):
    return f"/#/{view}?{urlencode(params)}"


def visit(page, view, **params):
    page.goto(address(view, **params))


def editor(page):
    return page.get_by_role("textbox", name="SQL")


def expect_statement(page, sql):
    expect(editor(page).locator(".cm-line")).to_have_text(sql.split("\n"))


def run(page, sql, **params):
    visit(page, "sql", sql=sql, **params)
    expect_statement(page, sql)
    editor(page).press("Control+Enter")


def cells(page, column=0):
    return page.locator(f".ag-cell[col-id='{column}']")


class Firefox:
    """One tab, over WebDriver BiDi. Playwright needs a Firefox of its own making, and this works with any."""

    def __init__(self, channel):
        self._socket, self._ids = channel, count()
        #: What the page's scripts threw, and the errors that they logged.
        self.faults = []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", context=self._tab, viewport={"width": 1400, "height": 900})

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def value(self, script):
        target = {"context": self._tab}
        answer = self._send("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return answer["result"].get("value")

    def see(self, selector, text=""):
        """Waits for such an element to be on the screen with nothing over it, and gives a point in it."""
        script = f"""JSON.stringify([...document.querySelectorAll({json.dumps(selector)})].flatMap((element) => {{
            const [box] = element.getClientRects();
            const point = box && [Math.round(box.left + box.width / 2), Math.round(box.top + box.height / 2)];
            const seen = point && element.contains(document.elementFromPoint(...point));
            return seen && element.textContent.includes({json.dumps(text)}) ? [point] : [];
        }}))"""
        return eventually(lambda: json.loads(self.value(script)), PATIENCE_SECONDS / 4)[0]

    def click(self, selector, text=""):
        x, y = self.see(selector, text)
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def press(self, *chords):
        """Each is a character, or names of keys such as ``Control+Enter``."""
        held = [[_KEYS.get(key, key) for key in (chord.split("+") if len(chord) > 1 else chord)] for chord in chords]
        moves = [(kind, key) for keys in held for kind in ("keyDown", "keyUp") for key in keys]
        self._perform("key", [{"type": kind, "value": key} for kind, key in moves])

    def _perform(self, device, actions):
        sources = [{"type": device, "id": device, "actions": actions}]
        self._send("input.performActions", context=self._tab, actions=sources)

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(PATIENCE_SECONDS)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def firefox(folder):
    path, log_file = program("FIREFOX", "firefox-esr", "firefox"), folder / "log"
    command = [path, "--headless", "--no-remote", "--profile", str(folder), "--remote-debugging-port", "0"]
    with ExitStack() as stack:
        # A new profile calls home. All but loopback goes to this proxy, which is bound and never listens.
        stack.enter_context(nowhere := socket.socket()).bind(("127.0.0.1", 0))
        proxy = {"type": 1, "socks": "127.0.0.1", "socks_port": nowhere.getsockname()[1], "failover_direct": False}
        lines = (f'user_pref("network.proxy.{name}", {json.dumps(value)});\n' for name, value in proxy.items())
        (folder / "user.js").write_text("".join(lines))
        log = stack.enter_context(log_file.open("wb"))
        process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(process.terminate)
        url = eventually(lambda: re.search(r"listening on (ws://\S+)\n", log_file.read_text()))[1]
        yield Firefox(stack.enter_context(connect(f"{url}/session", proxy=None, max_size=None)))
