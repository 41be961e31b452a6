"""The shapes of Pouchy's errors and server-sent events."""

import json
from typing import Any

from aiohttp import web

from bridge.demo.pouchy.settings import Settings

Json = dict[str, Any]


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str = "", **details: object) -> None:
        super().__init__(code)
        self.status = status
        message = message or code.replace("_", " ")
        self.body = {"ok": False, "error": message, "code": code, **details}


def version_header(settings: Settings) -> dict[str, str]:
    return {} if settings.old_format else {"X-Pouchy-Api-Version": "1.1"}


def frame(event: str, data: Json, cursor: int | None = None) -> bytes:
    id_line = "" if cursor is None else f"id: {cursor}\n"
    return f"{id_line}event: {event}\ndata: {json.dumps(data)}\n\n".encode()


async def begin_events(request: web.Request, settings: Settings) -> web.StreamResponse:
    headers = {"Content-Type": "text/event-stream", **version_header(settings)}
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    return response


def cut(request: web.Request) -> None:
    if request.transport:
        request.transport.abort()
