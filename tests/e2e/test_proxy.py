from tests.support.forward_proxy import ForwardProxy


async def test_the_homeserver_and_the_backend_are_reached_through_the_proxy(stage):
    proxy = await stage.stack.enter_async_context(ForwardProxy())
    stage.bridge.command[:0] = ["env", f"http_proxy={proxy.url}", "no_proxy="]
    chat = await stage.chat()

    await chat.ask("hi")

    seen = "".join(proxy.requests)
    assert f"PUT {stage.homeserver.url}/_matrix/client/v3/rooms/" in seen
    assert f"POST {stage.pouchy.url}/api/companion/session/" in seen
