"""Fetches what Pouchy's answers link to. A link that fails does not fail the reply."""

import asyncio

import structlog

from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.wire import Attachment, Avatar, Message
from bridge.companions.protocol import Checkpoint, Portrait, Reply
from bridge.core.media import MAX_FILES_PER_REPLY, File
from bridge.http import DownloadFailed

log = structlog.get_logger()


async def fetch_reply(
    api: Api, message: Message, clip: str | None, checkpoint: Checkpoint
) -> Reply:
    wanted = message.attachments[:MAX_FILES_PER_REPLY]
    surplus = message.attachments[MAX_FILES_PER_REPLY:]
    speech, *files = await asyncio.gather(
        _fetch(api, Attachment("speech.mp3", "audio/mpeg", clip or "")),
        *(_fetch(api, attachment) for attachment in wanted),
    )
    failed = [attachment for attachment, file in zip(wanted, files, strict=True) if file is None]
    return Reply(
        message.text,
        checkpoint,
        files=tuple(file for file in files if file),
        speech=speech,
        lost_files=tuple(attachment.name for attachment in (*failed, *surplus)),
    )


async def fetch_portrait(api: Api, avatar: Avatar) -> Portrait:
    file = await _fetch(api, Attachment("portrait", "", avatar.link))
    return Portrait(avatar.name or None, file if file and file.mime.startswith("image/") else None)


async def _fetch(api: Api, attachment: Attachment) -> File | None:
    if not attachment.link:
        return None
    try:
        response = await api.download(attachment.link)
    except DownloadFailed as error:
        log.info("download failed", cause=str(error))
        return None
    return File(attachment.name, attachment.mime or response.content_type, response.body)
