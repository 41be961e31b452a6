"""Files in the homeserver's media repository, plain and encrypted."""

import asyncio
import base64
import re
from typing import Any

from nio.crypto.attachments import decrypt_attachment, encrypt_attachment
from nio.exceptions import EncryptionError

from bridge.core.media import MAX_FILE_BYTES, Attachment, File
from bridge.core.names import tidy_name
from bridge.core.wire import Json
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied

_PAYLOAD = "dailiao.payload"
"""This key holds the file while it is in the outbox. It is uploaded when the event is sent."""
_MXC = re.compile(r"mxc://([A-Za-z0-9\[][A-Za-z0-9.:\[\]-]*/[A-Za-z0-9_-]+)")
_MIME = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,100}", re.ASCII)
_SHOWN_INLINE = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BYTES = "application/octet-stream"


async def download(client: Client, attachment: Attachment) -> bytes:
    """Raises `Denied` for a file that is missing, too large or tampered with."""
    address = _MXC.fullmatch(attachment.url)
    if address is None:
        raise Denied("not a media address")
    data = await client.download(address[1], MAX_FILE_BYTES)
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
    voice = {"org.matrix.msc1767.audio": length, "org.matrix.msc3245.voice": {}}
    kind = {"audio": "m.audio", "video": "m.video"}.get(mime.partition("/")[0], "m.file")
    return {
        "msgtype": "m.audio" if is_voice else "m.image" if mime in _SHOWN_INLINE else kind,
        "body": f"{label} {name}",
        "filename": name,
        "info": info | length,
        "m.mentions": {},
        _PAYLOAD: base64.b64encode(file.data).decode(),
        **(voice if is_voice else {}),
    }


async def with_upload(client: Client, content: Json, *, is_encrypted: bool) -> Json:
    """The content as it is sent: any payload has become an address."""
    if _PAYLOAD not in content:
        return content
    data = base64.b64decode(content[_PAYLOAD])
    content = {key: value for key, value in content.items() if key != _PAYLOAD}
    if not is_encrypted:
        return content | {"url": await upload(client, data, content["info"]["mimetype"])}
    encrypted, keys = await asyncio.to_thread(encrypt_attachment, data)
    return content | {"file": keys | {"url": await upload(client, encrypted, _BYTES)}}


def _tidy(mime: str) -> str:
    found = _MIME.match(mime)
    return found.group().lower() if found else _BYTES
