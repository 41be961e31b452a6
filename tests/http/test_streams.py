import gc
import gzip
import weakref

import httpx
import pytest

from bridge import http


async def test_no_cookie_passes_from_one_request_to_the_next(plain):
    async with http.streaming_client() as client:
        await client.get(f"{plain}/")
        assert "Cookie" not in (await client.get(f"{plain}/")).json()["headers"]


async def test_a_closed_response_is_freed_without_a_collection_unlike_one_of_httpx(plain):
    gc.disable()
    try:
        async with http.streaming_client() as client:
            async with client.stream("GET", f"{plain}/") as response:
                theirs = weakref.ref(response)
            async with http.stream(client, "GET", f"{plain}/", silence=30) as response:
                ours = weakref.ref(response)
        del response
        assert ours() is None
        assert theirs() is not None  # Once this fails, the workaround in `stream` can go.
    finally:
        gc.enable()


def test_a_compressed_event_stream_is_refused_since_its_events_cannot_be_measured():
    headers = {"Content-Type": "text/event-stream", "Content-Encoding": "gzip"}
    response = httpx.Response(200, headers=headers, content=gzip.compress(b"data: x\n\n"))
    with pytest.raises(httpx.DecodingError):
        http.read_small_events(response, 100)


@pytest.mark.parametrize("chunk", [1, 7, 700, 10_000])
@pytest.mark.parametrize("form", ["id: 4\nevent: big\n{}\n\n", "{}\r\nevent: big\r\nid: 4\r\n\r\n"])
async def test_an_oversized_event_keeps_its_name_and_id_and_costs_no_other(form, chunk):
    body = (form.format("data: " + "id: 9 " * 400) + "data: small\n\n").encode()

    async def chunks():
        for start in range(0, len(body), chunk):
            yield body[start : start + chunk]

    response = httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=chunks())
    big, small = [event async for event in http.read_small_events(response, 1000)]
    assert (big.event, big.id, big.data, small.data) == ("big", "4", http.OVERSIZED, "small")
