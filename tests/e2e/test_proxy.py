import sys

from tests.support.forward_proxy import ForwardProxy


async def test_the_homeserver_and_the_backend_are_reached_through_the_proxy(rig):
    proxy = await rig.stack.enter_async_context(ForwardProxy())
    environment = ["env", f"http_proxy={proxy.url}", "no_proxy="]
    rig.bridge.command = [*environment, sys.executable, "-m", "bridge"]
    chat = await rig.chat()

    await chat.ask("hi")

    seen = "".join(proxy.requests)
    assert f"PUT {rig.homeserver.url}/_matrix/client/v3/rooms/" in seen
    assert f"POST {rig.pouchy.url}/api/companion/session/" in seen
