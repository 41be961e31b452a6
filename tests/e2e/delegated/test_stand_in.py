"""What the other tests here rely on: that the real Synapse follows the stand-in's word."""

import httpx

from tests.support.mas.oauth import DEVICE_CODE
from tests.support.person import Person


async def test_a_token_works_until_it_expires_and_its_session_until_it_is_revoked(homeserver, mas):
    user = homeserver.register("stand-in", "a password")
    async with (
        Person(homeserver.url, user, "a password") as person,
        httpx.AsyncClient(base_url=homeserver.url, timeout=60) as http,
    ):
        metadata = (await http.get("/_matrix/client/v1/auth_metadata")).json()
        client = {
            "client_uri": "https://example.org/",
            "grant_types": [DEVICE_CODE, "refresh_token"],
            "token_endpoint_auth_method": "none",
        }
        registered = (await http.post(metadata["registration_endpoint"], json=client)).json()

        async def post(endpoint, **form):
            form["client_id"] = registered["client_id"]
            answer = await http.post(metadata[f"{endpoint}_endpoint"], data=form)
            return answer.content and answer.json()

        async def whoami(tokens):
            headers = {"Authorization": f"Bearer {tokens['access_token']}"}
            return (await http.get("/_matrix/client/v3/account/whoami", headers=headers)).json()

        scope = "urn:matrix:client:api:* urn:matrix:client:device:TENLETTERS"
        code = await post("device_authorization", scope=scope)
        poll = {"grant_type": DEVICE_CODE, "device_code": code["device_code"]}
        assert await post("token", **poll) == {"error": "authorization_pending"}
        mas.approve(code["user_code"], user)
        first = await post("token", **poll)
        assert (await whoami(first))["device_id"] == "TENLETTERS"

        mas.expire_access_tokens(user)
        refusal = await whoami(first)
        assert (refusal["errcode"], refusal["soft_logout"]) == ("M_UNKNOWN_TOKEN", False)

        refresh = {"grant_type": "refresh_token", "refresh_token": first["refresh_token"]}
        lost, second = await post("token", **refresh), await post("token", **refresh)
        assert "errcode" in await whoami(lost)
        assert (await whoami(second))["user_id"] == user
        assert await post("token", **refresh) == {"error": "invalid_grant"}

        await post("revocation", token=second["refresh_token"])
        assert "errcode" in await whoami(second)
        assert [session.ended_by for session in mas.sessions(user)] == [None, "revocation"]
        assert len((await person.call("GET", "/devices"))["devices"]) == 1
