"""What the registry, SQL and Streams' workers share: listeners, a login, TLS and forwarding."""

import contextlib
import ssl

import httpx2
import pytest
import trio
import trustme
from starlette.responses import JSONResponse
from starlette.routing import Route

from kafkalite.net.security_settings import BadSetting
from kafkalite.system.metric_families import gauge
from kafkalite.web.api_server import ApiServer
from kafkalite.web.app import json_response
from kafkalite.web.errors import HttpError
from kafkalite.web.peers import Peers, was_forwarded
from kafkalite.web.server import MAX_BODY_BYTES
from kafkalite.web.settings import HttpSettings

ANN = ("ann", "pä:ss")


@pytest.fixture
def users(tmp_path):
    path = tmp_path / "users"
    path.write_text("\ufeff# people\r\nann: pä:ss, admin\r\nbob=word,guest\r\n", encoding="utf-8")
    return {"authentication.users.file": str(path)}


@pytest.fixture
def tls(tmp_path):
    """A server's settings, and a client's context."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "key")
    return {
        "listeners": "https://127.0.0.1:0",
        "ssl.keystore.location": str(tmp_path / "key"),
        "ssl.truststore.location": str(tmp_path / "ca.pem"),
    }, ssl.create_default_context(cafile=tmp_path / "ca.pem")


@contextlib.asynccontextmanager
async def serving(values=(), forward_to=None, verify=True, **options):
    """Gives a client of the server."""

    async def echo(request):
        if forward_to:
            return await peers.forward(request, forward_to)
        body = (await request.body()).decode()
        seen = [request.path_params["name"], request.url.query, body, was_forwarded(request)]
        return json_response(seen, 201)

    settings = HttpSettings(dict(values), default_port=0)
    routes = [Route("/echo/{name}", echo, methods=["GET", "POST"])]
    with ApiServer("example", settings) as server:
        client = httpx2.AsyncClient(base_url=server.urls[0], verify=verify, trust_env=False)
        async with Peers(settings) as peers, client, trio.open_nursery() as nursery:
            nursery.start_soon(lambda: server.serve(routes, **options))
            yield client
            nursery.cancel_scope.cancel()


async def test_loopback_needs_no_login_but_refuses_foreign_pages():
    async with serving() as client:
        reply = await client.post("/echo/a%2Fb%252F", content="x")
        assert reply.json() == ["a/b%2F", "", "x", False]
        for header in {"Host": "evil.example"}, {"Origin": "http://evil.example"}:
            assert (await client.post("/echo/a", headers=header)).status_code == 403


async def test_a_login_guards_everything_but_health(users):
    async with serving(users | {"authentication.roles": "admin"}) as client:
        for path in "/echo/a", "/metrics", "/nothing":
            for login in None, ("ann", "word"), ("bob", "word"), ("", ""):
                reply = await client.get(path, auth=login)
                assert reply.status_code == 401
                assert reply.headers["www-authenticate"].startswith("Basic realm=")
        assert (
            await client.get("/echo/a", headers={"Authorization": "Basic %"})
        ).status_code == 401
        assert (await client.get("/echo/a", auth=ANN, headers={"Host": "proxy"})).status_code == 201
        assert (await client.get("/health/live")).text == "live\n"


async def test_health_metrics_and_the_servers_own_form_of_errors():
    obstacles = ["Still reading."]
    async with serving(
        obstacles=lambda: obstacles,
        metrics=lambda: [gauge("things", "Things.", 3)],
        error_reply=lambda error: JSONResponse({"error_code": error.status}, error.status),
    ) as client:
        reply = await client.get("/health/ready")
        assert (reply.status_code, reply.text) == (503, "Still reading.\n")
        obstacles.clear()
        assert (await client.get("/health/ready")).status_code == 200
        assert (await client.get("/nothing")).json() == {"error_code": 404}
        large = bytes(MAX_BODY_BYTES + 1)
        assert (await client.post("/echo/a", content=large)).json() == {"error_code": 413}
        await client.get("/echo/a")
        lines = (await client.get("/metrics")).text.splitlines()
    assert "kafkalite_things 3.0" in lines
    assert 'kafkalite_http_requests_total{route="/echo/{name}",status="201"} 1.0' in lines


async def test_a_request_is_forwarded_whole_with_its_login_over_tls(users, tls):
    values, context = users | tls[0], tls[1]
    async with contextlib.AsyncExitStack() as stack:
        owner = await stack.enter_async_context(serving(values, verify=context))
        client = await stack.enter_async_context(serving(values, str(owner.base_url), context))
        reply = await client.post("/echo/a%2Fb?x=1&x=%26", content="body", auth=ANN)
    assert (reply.status_code, reply.json()) == (201, ["a/b", "x=1&x=%26", "body", True])


async def test_a_peer_that_has_gone_is_named():
    async with serving() as owner:
        url = str(owner.base_url)
    async with serving(forward_to=url) as client:
        reply = await client.get("/echo/a")
    assert (reply.status_code, f"{url} does not answer" in reply.text) == (503, True)


async def test_a_certificate_can_be_the_login(tls):
    values, context = tls
    values["ssl.client.authentication"] = "REQUIRED"
    async with serving(values, verify=context) as client:
        with pytest.raises(httpx2.TransportError):
            await client.get("/echo/a")
        context.load_cert_chain(values["ssl.keystore.location"])
        assert (await client.get("/echo/a")).status_code == 201
    assert HttpSettings(values | {"listeners": "https://:1"}, 0).has_login("https")
    with pytest.raises(BadSetting, match="needs a login"):
        HttpSettings(values | {"listeners": "https://:1, http://:2"}, 0)


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("listeners", "http://0.0.0.0:8081", "needs a login"),
        ("listeners", "http://localhost:1, http://[::]:2", "needs a login"),
        ("listeners", "localhost:8081", "must look like"),
        ("listeners", "http://localhost", "must look like"),
        ("listeners", "https://localhost:1", "ssl.keystore.location"),
        ("authentication.method", "BASIC", "authentication.users.file"),
        ("authentication.users.file", "/no/such/file", "Cannot read"),
        ("authentication.users.file", "/dev/null", "no users"),
        ("ssl.keystore.type", "JKS", "Only PEM"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(name, text, problem):
    with pytest.raises(BadSetting, match=problem):
        HttpSettings({name: text}, 8081)


def test_a_taken_port_names_the_setting():
    with (
        ApiServer("first", HttpSettings({}, 0)) as first,
        pytest.raises(HttpError, match="Choose another with listeners"),
    ):
        ApiServer("second", HttpSettings({"listeners": first.advertised_url}, 0))
