"""Files in the homeserver's media repository, plain and encrypted."""

import asyncio
import base64
import re
from typing import Any

from nio.crypto.attachments import decrypt_attachment, encrypt_attachment
from nio.exceptions import EncryptionError

from bridge.core.media import Attachment, File
from bridge.core.names import tidy_name
from bridge.core.wire import Json
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied

PAYLOAD = "dailiao.payload"
"""This key holds the file while it is in the outbox. It is uploaded when the event is sent."""
_SLICE = 12 * 2**14
"""Base64 stops all other threads while it works. It can be cut at any multiple of 3 and of 4."""
_MXC = re.compile(r"mxc://([A-Za-z0-9\[][A-Za-z0-9.:\[\]-]*/[A-Za-z0-9_-]+)")
_MIME = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,100}", re.ASCII)
_SHOWN_INLINE = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BYTES = "application/octet-stream"


async def download(client: Client, attachment: Attachment, limit: int) -> bytes:
    """Raises `Denied` for a file that is missing, too large or tampered with."""
    address = _MXC.fullmatch(attachment.url)
    if address is None:
        raise Denied("not a media address")
    data = await client.download(address[1], limit)
    if attachment.secret is None:
        return data
    try:
        plain: bytes = await asyncio.to_thread(decrypt_attachment, data, *attachment.secret)
    except (EncryptionError, ValueError):
        raise Denied("the file does not decrypt") from None
    return plain


async def upload(client: Client, data: bytes, mime: str) -> str:
    return await client.upload(data, _tidy(mime))


def file_content(file: File, label: str, *, is_voice: bool = False) -> dict[str, Any]:
    """A file's message, with the label as its caption."""
    name, mime = tidy_name(file.name, 120) or "file", _tidy(file.mime)
    info: Json = {"mimetype": mime, "size": len(file.data)}
    length = {} if file.seconds is None else {"duration": round(file.seconds * 1000)}
    # Element X cannot parse a voice message that has no duration.
    voice = {"org.matrix.msc1767.audio": {"duration": 0} | length, "org.matrix.msc3245.voice": {}}
    kind = {"audio": "m.audio", "video": "m.video"}.get(mime.partition("/")[0], "m.file")
    return {
        "msgtype": "m.audio" if is_voice else "m.image" if mime in _SHOWN_INLINE else kind,
        "body": f"{label} {name}",
        "filename": name,
        "info": info | length,
        "m.mentions": {},
        PAYLOAD: _encoded(file.data),
        **(voice if is_voice else {}),
    }


async def with_upload(client: Client, content: Json, *, is_encrypted: bool) -> Json:
    """The content as it is sent: any payload has become an address."""
    if PAYLOAD not in content:
        return content
    data = await asyncio.to_thread(_decoded, content[PAYLOAD])
    content = {key: value for key, value in content.items() if key != PAYLOAD}
    if not is_encrypted:
        return content | {"url": await upload(client, data, content["info"]["mimetype"])}
    encrypted, keys = await asyncio.to_thread(encrypt_attachment, data)
    return content | {"file": keys | {"url": await upload(client, encrypted, _BYTES)}}


def _encoded(data: bytes) -> str:
    slices = (data[at : at + _SLICE] for at in range(0, len(data), _SLICE))
    return "".join(base64.b64encode(each).decode() for each in slices)


def _decoded(text: str) -> bytes:
    slices = (text[at : at + _SLICE] for at in range(0, len(text), _SLICE))
    return b"".join(base64.b64decode(each) for each in slices)


def _tidy(mime: str) -> str:
    found = _MIME.match(mime)
    return found.group().lower() if found else _BYTES
