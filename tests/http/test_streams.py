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
