"""What `bridge/http/tls.py` works around, and that it does no harm."""

import asyncio
import ssl
import tracemalloc

import trustme
import uvloop

from bridge.http.tls import lean_context

BODY = bytes(range(256)) * 4096


async def download():
    """The body, and the largest block that was allocated for the connection."""
    authority, serving, client = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        lean_context(),
    )
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(client)

    async def answer(reader, writer):
        await reader.readline()
        writer.write(BODY)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=serving) as server:
        tracemalloc.start()
        try:
            address = server.sockets[0].getsockname()
            reader, writer = await asyncio.open_connection(*address, ssl=client)
            largest = max(each.size for each in tracemalloc.take_snapshot().traces)
        finally:
            tracemalloc.stop()
        writer.write(b"\n")
        body = await reader.read()
        writer.close()
        await writer.wait_closed()
    return body, largest


def test_a_body_of_many_records_arrives_whole():
    assert uvloop.run(download())[0] == BODY


def test_uvloop_still_gives_each_connection_a_large_buffer():
    assert uvloop.run(download())[1] == 256 * 1024
