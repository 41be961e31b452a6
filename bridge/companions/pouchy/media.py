"""Fetches what Pouchy's answers link to. A link that fails never costs the words beside it."""

import asyncio
from dataclasses import replace

import structlog

from bridge.companions.downloads import Downloader, DownloadFailed
from bridge.companions.pouchy.wire import Attachment, Avatar, Message
from bridge.companions.protocol import Checkpoint, Portrait, Reply
from bridge.core.media import MAX_FILES_PER_REPLY, File

log = structlog.get_logger()


async def fetch_reply(
    downloader: Downloader, message: Message, clip: str | None, checkpoint: Checkpoint
) -> Reply:
    wanted = message.attachments[:MAX_FILES_PER_REPLY]
    surplus = message.attachments[MAX_FILES_PER_REPLY:]
    speech, *files = await asyncio.gather(
        _fetch(downloader, Attachment("speech.mp3", "audio/mpeg", clip or "")),
        *(_fetch(downloader, attachment) for attachment in wanted),
    )
    failed = [attachment for attachment, file in zip(wanted, files, strict=True) if file is None]
    return Reply(
        message.text,
        checkpoint,
        files=tuple(file for file in files if file),
        speech=speech,
        lost_files=tuple(attachment.name for attachment in (*failed, *surplus)),
    )


async def fetch_portrait(downloader: Downloader, avatar: Avatar) -> Portrait:
    file = await _fetch(downloader, Attachment("portrait", "", avatar.link))
    return Portrait(avatar.name or None, file if file and file.mime.startswith("image/") else None)


async def _fetch(downloader: Downloader, attachment: Attachment) -> File | None:
    if not attachment.link:
        return None
    try:
        file = await downloader.fetch(attachment.link, attachment.name)
    except DownloadFailed as error:
        log.info("download failed", cause=str(error))
        return None
    return replace(file, mime=attachment.mime or file.mime)
