"""Finding another homeserver, and where its requests may go.

127.0.0.1 stands in for the internet, so even a broken guard reaches only the test's own servers.
"""

import socket
import ssl
from contextlib import AsyncExitStack

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from bridge.config import Config
from bridge.core.clock import system_clock
from bridge.core.devices import Device
from bridge.http import clients, routes
from bridge.matrix.credentials import BotCredentials, SignInError
from bridge.matrix.errors import BadAddress, Denied, Unreachable
from bridge.matrix.homeservers import open_homeservers
from bridge.matrix.login import new_device
from bridge.operating.check.database import StoredBot
from bridge.operating.check.findings import Verdict
from bridge.operating.check.homeserver import MatrixTrial, try_listed_server
from bridge.relay.accounts.unlinking import Unlinking
from tests.support.store import open_store

PUBLIC, PRIVATE = "127.0.0.1", "127.0.0.2"
ANN = "@ann:server.test"
WELL_KNOWN = "/.well-known/matrix/client"


class Site:
    """It answers a path with JSON or a response, and keeps every request."""

    def __init__(self):
        self.pages, self.requests = {}, []

    async def handle(self, request):
        self.requests.append((request.path, dict(request.headers), await request.text()))
        page = self.pages.get(request.path, web.Response(status=404))
        page = page() if callable(page) else page
        return web.json_response(page) if isinstance(page, dict) else page

    def names(self, address):
        self.pages[WELL_KNOWN] = {"m.homeserver": {"base_url": address}}

    def signs_in(self, user):
        self.pages["/_matrix/client/v3/login"] = {"access_token": "theirs", "user_id": ANN}
        self.pages["/_matrix/client/v3/account/whoami"] = {"user_id": user}


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def sites(stack, dns, tmp_path, monkeypatch):
    """A public site and a private one. The default port of https leads to the public one."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("server.test", "*.server.test", PRIVATE).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    clients._system_cas.cache_clear()
    stack.callback(clients._system_cas.cache_clear)
    monkeypatch.setattr(routes, "is_public", lambda address: str(address) == PUBLIC)
    public, private = Site(), Site()
    for site, host, name in ((public, PUBLIC, "cdn.server.test"), (private, PRIVATE, PRIVATE)):
        server = RawTestServer(site.handle, host=host)
        await server.start_server(ssl=tls)
        stack.push_async_callback(server.close)
        site.url = f"https://{name}:{server.port}"
    resolve, port = socket.getaddrinfo, URL(public.url).port
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, at, *_, **__: resolve(host, port if at == 443 else at)
    )
    return public, private


@pytest.fixture
def homeservers(stack, sites):
    """The bot's own homeserver is the private site."""

    def opened(*listed):
        matrix = {"homeserver": sites[1].url, "user_id": "@bot:own.test"}
        secrets = {"password": "canary", "appservice_token": "canary"}
        config = Config(matrix=matrix | secrets, link={"servers": listed})
        return stack.enter_async_context(open_homeservers(config))

    return opened


async def test_an_owner_signs_in_where_their_server_says_and_without_our_secrets(
    sites, homeservers
):
    public, _ = sites
    public.names(public.url + "/")
    public.signs_in(ANN)
    login = await (await homeservers()).find(ANN)
    device = await login.by_password(new_device(ANN), "her own", expiring=True)
    assert (device.user, device.homeserver) == (ANN, public.url)
    with pytest.raises(Denied):
        await login.by_appservice(device)
    assert "canary" not in str(public.requests)


async def test_a_server_that_names_no_address_is_tried_under_its_name(homeservers):
    assert (await (await homeservers()).find(ANN)).server.address == "https://server.test"


@pytest.mark.parametrize("user", ["@ann:own.test", "@bot:own.test", "", "ann"])
async def test_a_server_cannot_sign_in_anyone_of_another(sites, homeservers, user):
    sites[0].signs_in(user)
    login = await (await homeservers()).find(ANN)
    with pytest.raises(Denied):
        await login.by_password(new_device(ANN), "her own", expiring=True)


@pytest.mark.parametrize(
    "address", ["http://server.test", "https://a:b@server.test", "https://server.test/?", "x"]
)
async def test_an_address_must_be_plain_https(sites, homeservers, address):
    sites[0].names(address)
    with pytest.raises(BadAddress, match="https"):
        await (await homeservers()).find(ANN)


@pytest.mark.parametrize("page", [web.Response(status=502), web.Response(text=" " * 70_000)])
async def test_a_failed_lookup_is_no_reason_to_guess(sites, homeservers, page):
    sites[0].pages[WELL_KNOWN] = page
    with pytest.raises(Unreachable):
        await (await homeservers()).find(ANN)


async def test_no_step_leads_to_a_private_address_though_the_bot_is_there(sites, homeservers):
    public, private = sites
    servers = await homeservers({"name": "listed.test", "url": private.url})
    private.signs_in(ANN)
    await servers.own.flows()  # It leaves a connection open.
    private.requests.clear()

    def redirect():
        return web.Response(status=302, headers={"Location": private.url})

    public.pages[WELL_KNOWN] = redirect()
    public.pages["/_matrix/client/v1/media/download/a/b"] = redirect()
    with pytest.raises(BadAddress, match="public"):
        await servers.find(ANN)
    public.names(private.url)
    for request in (
        (await servers.find(ANN)).flows(),
        servers.of(Device(ANN, "D", homeserver=private.url)).flows(),
        servers.of(Device(ANN, "D", homeserver=public.url)).client("t").download("a/b", 9),
    ):
        with pytest.raises(BadAddress, match="public"):
            await request
    assert not private.requests


async def test_a_listed_server_may_be_private_and_is_not_looked_up(sites, homeservers):
    public, private = sites
    private.signs_in(ANN)
    servers = await homeservers({"name": "Server.Test", "url": private.url})
    device = await (await servers.find(ANN)).by_password(new_device(ANN), "x", expiring=True)
    assert not servers.of(device).has_appservice
    assert not public.requests


def offers_oauth(site, endpoint):
    names = ("token_endpoint", "registration_endpoint", "revocation_endpoint")
    names += ("device_authorization_endpoint",)
    site.pages["/_matrix/client/v1/auth_metadata"] = dict.fromkeys(names, f"{endpoint}/oauth")


@pytest.mark.parametrize("is_listed", [False, True])
async def test_no_oauth_endpoint_leads_to_a_private_address(sites, homeservers, is_listed):
    public, private = sites
    offers_oauth(public, private.url)
    servers = await homeservers(*[{"name": "server.test", "url": public.url}] * is_listed)
    device = Device(ANN, "D", "access", "refresh", homeserver=public.url, oauth_client="client")
    login = servers.of(device)
    oauth = await login.oauth()
    for request in (oauth.register("a", "b"), login.refresh(device), login.sign_out(device)):
        with pytest.raises(BadAddress, match="public"):
            await request
    assert not private.requests


@pytest.mark.parametrize("client", [None, "client"])
@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, '{"error": "invalid_grant", "errcode": "M_UNKNOWN_TOKEN"}', Denied),
        (500, '{"error": "server_error", "errcode": "M_UNKNOWN"}', Unreachable),
        (429, '{"error": "Too many requests"}', Unreachable),
        (403, "<h1>Blocked by a firewall</h1>", Unreachable),
        (404, "<h1>No such route</h1>", Unreachable),
        (200, "{}", Unreachable),
    ],
)
async def test_only_the_servers_own_no_ends_a_refresh(
    sites, homeservers, client, status, body, kind
):
    _, own = sites
    offers_oauth(own, own.url)
    path = "/oauth" if client else "/_matrix/client/v3/refresh"
    own.pages[path] = web.Response(status=status, text=body)
    with pytest.raises(kind):
        await (await homeservers()).own.refresh(Device(ANN, "D", "a", "r", oauth_client=client))
    assert own.requests[-1][0] == path


async def test_another_server_cannot_keep_a_link_by_failing(sites, homeservers, tmp_path):
    public, _ = sites
    public.pages["/_matrix/client/v3/logout"] = web.Response(status=502)
    async with open_store(tmp_path) as database:
        async with database.transaction() as tx:
            await tx.accounts.save_device(Device(ANN, "D", "token", homeserver=public.url))
        assert await Unlinking(database, await homeservers()).sign_out(ANN) == "D"


async def test_a_web_site_is_told_from_the_homeserver_that_it_names(sites, homeservers):
    public, site = sites
    site.names(public.url)
    site.pages["/_matrix/client/v3/login"] = lambda: web.Response(
        status=301, headers={"Location": "https://server.test/"}
    )
    servers = await homeservers({"name": "listed.test", "url": site.url})
    matrix = {"homeserver": site.url, "user_id": "@bot:own.test", "password": "x"}
    config = Config(matrix=matrix)

    with pytest.raises(SignInError) as at_the_start:
        await BotCredentials(config.matrix, servers.own, None).device(None)
    own = dict([each async for each in MatrixTrial(config, servers.own, StoredBot()).run()])
    findings = [own["homeserver"], await try_listed_server(servers.listed["listed.test"])]

    assert {each.verdict for each in findings} == {Verdict.FAILED}
    for said in (str(at_the_start.value), *(each.text for each in findings)):
        assert "redirects to a page at https://server.test" in said
        assert f"the right address is {public.url}." in said


@pytest.mark.parametrize(
    ("status", "body", "left"),
    [
        (401, '{"errcode": "M_UNKNOWN_TOKEN"}', None),
        (403, "<h1>Blocked by a firewall</h1>", "D"),
        (404, '{"errcode": "M_UNRECOGNIZED"}', "D"),
    ],
)
async def test_a_refused_sign_out_is_not_taken_for_done(
    sites, homeservers, tmp_path, status, body, left
):
    sites[1].pages["/_matrix/client/v3/logout"] = web.Response(status=status, text=body)
    async with open_store(tmp_path) as database:
        async with database.transaction() as tx:
            await tx.accounts.save_device(Device("@ann:own.test", "D", "token"))
        assert await Unlinking(database, await homeservers()).sign_out("@ann:own.test") == left


async def test_owners_tokens_do_not_follow_the_bot_to_another_server(sites, homeservers):
    old, new = sites
    old.pages["/_matrix/client/v3/logout"] = new.pages["/_matrix/client/v3/logout"] = {}
    linked_at_home = Device(ANN, "D", "her token")
    await (await homeservers()).of(linked_at_home).sign_out(linked_at_home)
    assert not new.requests


async def test_the_name_the_api_and_the_sign_in_may_each_have_a_host(sites, homeservers, dns):
    """So it is at matrix.org."""
    public, _ = sites
    dns["account.server.test"] = [PUBLIC]
    public.names(public.url)
    public.signs_in(ANN)
    offers_oauth(public, "https://account.server.test")
    code = {"device_code": "d", "user_code": "U", "verification_uri": "https://account.server.test"}
    public.pages["/oauth"] = code | {"client_id": "c", "access_token": "a", "refresh_token": "r"}
    servers = await homeservers()
    login = await servers.find(ANN)
    oauth = await login.oauth()
    grant = await oauth.begin(await oauth.register("a", "b"), "D", system_clock())
    device = await login.identified(await login.by_grant(Device(ANN, "D"), grant))
    await servers.of(device).refresh(device)

    assert {(path.split("/")[1], headers["Host"]) for path, headers, _ in public.requests} == {
        (".well-known", "server.test"),
        ("_matrix", URL(public.url).authority),
        ("oauth", "account.server.test"),
    }
