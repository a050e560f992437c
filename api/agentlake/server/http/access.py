"""Who may call the server. One middleware decides for every route, the workbench and its sockets included."""

import hashlib
import hmac
import ipaddress
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import parse_qs, urlsplit

from fastapi import APIRouter, Request
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentlake.server.errors import ForbiddenError, UnauthorizedError
from agentlake_engine.errors import Error
from agentlake_engine.settings import ALLOWED_HOSTS

_WITHOUT_TOKEN = ("/health", "/login", "/logout")
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"referrer-policy", b"same-origin"),
]
# The script leaves the page at its own address, so that a reload after a wrong token sends no form again.
_LOGIN_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>agentlake</title>
<meta name="color-scheme" content="light dark"><meta name="viewport" content="width=device-width">
<form method="post" action="/login" onsubmit="this.action += location.hash"
 style="font: 1rem system-ui; margin: 30vh auto; width: 20rem">
<h1>agentlake</h1><p role="status">{}</p>
<label>Token <input name="token" type="password" autofocus required></label> <button>Sign in</button></form>
<script>if (location.pathname == "/login") history.replaceState(null, "", "/" + location.hash)</script></html>"""

router = APIRouter(include_in_schema=False)


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=16)
def _address(text: str) -> tuple[str, int | None]:
    """The name and port in ``name[:port]``. The name is empty if the text is anything else."""
    try:
        parts = urlsplit(f"//{text}")
        return (parts.hostname or "", parts.port) if parts.netloc == text and "@" not in text else ("", None)
    except ValueError:
        return "", None


@dataclass(frozen=True)
class Access:
    token: str | None = None
    #: Names under which the server is reached, besides loopback and its own address. ``*`` is any.
    hosts: tuple[str, ...] = ()

    def check(self, request: HTTPConnection) -> None:
        host = request.headers.get("host", "")
        name, _ = _address(host)
        own = (request.scope.get("server") or ("",))[0]
        if not (name and (is_loopback(name) or name == own or "*" in self.hosts or self._lists(name))):
            raise ForbiddenError(
                f"the host {host[:100]!r} is not allowed", hint=f"Add it with --allowed-host or {ALLOWED_HOSTS.key}."
            )
        if (origin := request.headers.get("origin")) is not None and not self._is_own(origin, host):
            raise ForbiddenError(f"requests from the origin {origin[:100]!r} are not allowed")
        if self.token and request.scope["path"] not in _WITHOUT_TOKEN and not self._is_authorized(request):
            raise UnauthorizedError("Unauthorized", hint="Send the header Authorization: Bearer TOKEN.")

    def accepts(self, token: str) -> bool:
        return self.token is not None and hmac.compare_digest(token.encode(), self.token.encode())

    def cookie(self, request: HTTPConnection) -> tuple[str, str]:
        """Browsers share cookies among a host's ports, so the name has the port, and the value is not the token."""
        port = _address(request.headers.get("host", ""))[1]
        return f"agentlake-{port or ''}", hmac.new(str(self.token).encode(), b"browser", hashlib.sha256).hexdigest()

    def _lists(self, name: str) -> bool:
        return any(name in (listed.lower(), _address(listed)[0]) for listed in self.hosts)

    def _is_own(self, origin: str, host: str) -> bool:
        (name, port), (host_name, host_port) = _address(origin.partition("://")[2]), _address(host)
        same_name = name == host_name or (is_loopback(name) and is_loopback(host_name))
        return bool(name) and ((same_name and port == host_port) or self._lists(name))

    def _is_authorized(self, request: HTTPConnection) -> bool:
        if (header := request.headers.get("authorization", "")).startswith("Bearer "):
            return self.accepts(header.removeprefix("Bearer ").strip())
        name, value = self.cookie(request)
        return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())


class AccessMiddleware:
    def __init__(self, app: ASGIApp, access: Access, refuse: Callable[[str, Error], Response]) -> None:
        self._app = app
        self._access = access
        self._refuse = refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        app = self._app
        if scope["type"] != "lifespan":
            try:
                self._access.check(request := HTTPConnection(scope))
            except Error as error:
                if scope["type"] == "websocket":
                    return await send({"type": "websocket.close", "code": 1008})
                in_browser = isinstance(error, UnauthorizedError) and "text/html" in request.headers.get("accept", "")
                app = _login_page("This server needs its token.") if in_browser else self._refuse(scope["path"], error)
        return await app(scope, receive, send_with_headers)


@router.post("/login")
async def login(request: Request) -> Response:
    access: Access = request.app.state.access
    token = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0]
    if not access.accepts(token.strip()):
        return _login_page("That is not the token.")
    response = RedirectResponse("/", 303)
    # A strict cookie would not come with a link from another site. This one comes with nothing else from there.
    response.set_cookie(*access.cookie(request), httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return response


@router.get("/login")
async def login_address() -> Response:
    return RedirectResponse("/", 303)


@router.post("/logout")
async def logout(request: Request) -> Response:
    response = Response(status_code=204)
    response.delete_cookie(request.app.state.access.cookie(request)[0])
    return response


def _login_page(message: str) -> Response:
    return HTMLResponse(_LOGIN_PAGE.format(message), 401, {"www-authenticate": "Bearer"})
