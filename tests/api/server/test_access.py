import httpx
import pytest

from agentlake.server.http.access import Access
from agentlake.server.http.listening import listen
from agentlake_engine.errors import UsageError
from tests.support.servers import serving

TOKEN = "FAKE-TOKEN-0123456789"
PATHS = ["/", "/api/sql", "/api/db-query", "/api/config", "/v1/search", "/mcp", "/metrics", "/openapi.json", "/nope"]


@pytest.fixture(scope="module")
def guarded(store):
    with serving(store, "--allowed-host", "Lake.example", AGENTLAKE_TOKEN=TOKEN, AGENTLAKE_MAX_WORKERS="1") as server:
        yield server


@pytest.fixture
def stranger(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as client:
        yield client


@pytest.mark.parametrize("path", [*PATHS, "/health", "/login"])
@pytest.mark.parametrize("header", [{"host": "rebound.example"}, {"origin": "https://elsewhere.example"}])
def test_every_route_checks_host_and_origin(guarded, path, header):
    assert {guarded.http.request(method, path, headers=header).status_code for method in ("GET", "POST")} == {403}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1234"}, 200),
        ({"host": "[::1]:1234", "origin": "http://localhost:1234"}, 200),
        ({"host": "lake.example", "origin": "https://lake.example"}, 200),
        ({"origin": "https://lake.example"}, 200),
        ({"host": "localhost:1234", "origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost.example"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"host": "example@localhost"}, 403),
        ({"host": "localhost:x"}, 403),
        ({"host": ""}, 403),
    ],
)
def test_hosts_and_origins(guarded, headers, status):
    assert guarded.http.get("/health", headers=headers).status_code == status


@pytest.mark.parametrize("path", PATHS)
def test_every_route_but_health_needs_the_token(stranger, path):
    for header in ("", TOKEN, f"bearer {TOKEN}", f"Bearer {TOKEN}x", "Bearer é".encode()):
        response = stranger.post(path, headers={"authorization": header})
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert stranger.get("/health").status_code == 200


def test_the_token_opens_http_and_mcp(guarded, stranger):
    assert stranger.post("/api/db-query", json={"sql": "SELECT 1"}).json() == {"error": "Unauthorized"}
    assert guarded.sql("SELECT 1").json()["rows"] == [[1]]
    assert guarded.call("db-query", sql="SELECT 1").structured_content["rows"] == [[1]]
    assert TOKEN not in guarded.log()


def test_a_browser_signs_in_once(stranger):
    assert 'action="/login"' in stranger.get("/", headers={"accept": "text/html"}).text
    assert stranger.post("/login", data={"token": "wrong"}).status_code == 401
    cookie = stranger.post("/login", data={"token": TOKEN}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    assert stranger.post("/api/sql", json={"sql": "SELECT 1"}).status_code == 200
    stranger.post("/logout")
    assert stranger.post("/api/sql", json={"sql": "SELECT 1"}).status_code == 401


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_listens_on_loopback_alone_without_a_token(host):
    with pytest.raises(UsageError, match="needs a token"):
        listen(host, 0, Access())
