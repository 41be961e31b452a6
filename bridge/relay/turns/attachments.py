"""Making a question of a turn's messages: pictures fetched, voices written down, quotations found.

What cannot be had is described to the companion. These words are for it, not for a person.
All that is added gives way to what the visitor wrote, so the question stays within its length.
"""

import asyncio
import json
from bisect import bisect_right
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

import structlog

from bridge.companions.errors import CompanionError, Unavailable
from bridge.companions.protocol import Question
from bridge.core.conversations import Exchange, Waiting
from bridge.core.decide import question_text
from bridge.core.events import Echo, Message
from bridge.core.ids import EventId
from bridge.core.limits import utf16_length
from bridge.core.media import Attachment, File, Medium, PictureLimits
from bridge.core.recap import clip
from bridge.core.tokens import Keys, scrub
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, MatrixError
from bridge.relay.turns.pictures import to_jpeg
from bridge.relay.turns.plan import Ask
from bridge.store import Database

log = structlog.get_logger()

Transcribe = Callable[[File], Awaitable[str]]
Fetched = TypeVar("Fetched")

MOST_QUOTATIONS = 5
MOST_SOUNDS = 5
_LONGEST_QUOTATION = 1000
_LONGEST_TRANSCRIPT = 4000
_ATTEMPTS = 3
_UNSEEN = " [You cannot see this picture.]"
_UNREAD = "[In reply to an earlier message that you cannot see.]\n"
_OWNERS = "the owner's"
_UNHEARD = " [You cannot hear this.]"


class _Space:
    """What the visitor's words leave of a question's length, in UTF-16 code units."""

    def __init__(self, left: int) -> None:
        self._left = left

    def take(self, note: str) -> str:
        """The note, or nothing if it does not fit."""
        if utf16_length(note) > self._left:
            return ""
        self._left -= utf16_length(note)
        return note

    def take_clipped(self, frame: Callable[[str], str], words: str) -> str:
        """As many of the words as fit. The frame stays whole, since it says whose they are."""
        length = bisect_right(
            range(1, len(words) + 1),
            self._left,
            key=lambda length: utf16_length(frame(clip(words, length))),
        )
        return self.take(frame(clip(words, length))) if length else ""


class Questions:
    def __init__(self, database: Database, keys: Keys, transcribe: Transcribe | None) -> None:
        self._database = database
        self._keys = keys
        self._transcribe = transcribe
        self._decoders = asyncio.Semaphore(2)  # An open picture can take a quarter of a gigabyte.

    async def prepare(self, account: Account, ask: Ask) -> Question:
        exchange, abilities = ask.exchange, ask.companion.abilities
        space = _Space(abilities.max_question_length - utf16_length(ask.question.text))
        messages, pictures = await self._with_media(account, exchange, abilities.pictures, space)
        # Quotations come last, since what is said now matters more than what was said before.
        quotations = MOST_QUOTATIONS
        for at, message in enumerate(messages):
            if (quoted := message.extras.quotes) and (quotations := quotations - 1) >= 0:
                quotation = await self._quotation(account, ask, quoted, space)
                messages[at] = replace(message, text=quotation + message.text)
        return replace(ask.question, text=question_text(messages, ask.recap), pictures=pictures)

    async def _with_media(
        self, account: Account, exchange: Exchange, limits: PictureLimits | None, space: _Space
    ) -> tuple[list[Waiting], list[File]]:
        pictures: list[File] = []
        messages: list[Waiting] = []
        fetches = {Medium.PICTURE: limits.per_turn if limits else 0, Medium.SOUND: MOST_SOUNDS}
        new = [each for each in exchange.messages if not each.was_asked] or exchange.messages
        for message in new:
            text = message.text
            if attachment := message.extras.attachment:
                fetches[attachment.medium] -= 1
                wanted = attachment if fetches[attachment.medium] >= 0 else None
                if attachment.medium is Medium.SOUND:
                    text = await self._heard(account, exchange, message, wanted, space)
                elif limits and (picture := await self._seen(account, exchange, wanted, limits)):
                    pictures.append(picture)
                else:
                    text += space.take(_UNSEEN)
            messages.append(replace(message, text=text))
        return messages, pictures

    async def _seen(
        self, account: Account, exchange: Exchange, wanted: Attachment | None, limits: PictureLimits
    ) -> File | None:
        data = await _patiently(exchange, account.download(wanted)) if wanted else None
        if data is None:
            return None
        async with self._decoders:
            return await asyncio.to_thread(to_jpeg, data, limits)

    async def _heard(
        self,
        account: Account,
        exchange: Exchange,
        message: Waiting,
        wanted: Attachment | None,
        space: _Space,
    ) -> str:
        transcript = None
        if (
            self._transcribe
            and wanted
            and (data := await _patiently(exchange, account.download(wanted)))
        ):
            transcript = await _patiently(
                exchange, self._transcribe(File("voice", wanted.mime, data))
            )
        if not transcript:
            return message.text + space.take(_UNHEARD)
        words = scrub(clip(transcript, _LONGEST_TRANSCRIPT))
        text = message.text + space.take_clipped(" [It says:] {}".format, words)
        async with self._database.transaction() as tx:  # For the digest, a draft and a retry.
            await tx.inbox.transcribed(message, text)
        return text

    async def _quotation(self, account: Account, ask: Ask, quoted: EventId, space: _Space) -> str:
        exchange, room = ask.exchange, ask.exchange.conversation.room
        author = ""
        text: str | None = None
        match await _patiently(exchange, account.look_up(room.id, quoted)):
            case Message(sender=sender) as message if sender in (room.visitor, room.person):
                author = "their own" if sender == room.visitor else _OWNERS
                text = message.text
            case Echo(part=part):
                async with self._database.transaction() as tx:
                    turn = await tx.turns.of_part(part)
                if turn and turn.room == room.key:
                    author = _OWNERS if turn.own_text else "your"
                    text = turn.own_text or turn.reply
        if not (author and text) or (author == _OWNERS and not exchange.conversation.rules.recap):
            return space.take(_UNREAD)

        def frame(words: str) -> str:
            return f"[In reply to {author} message: {json.dumps(words, ensure_ascii=False)}]\n"

        clean = self._keys.with_own(ask.seat.token).scrub(text)
        return space.take_clipped(frame, clip(clean, _LONGEST_QUOTATION))


async def _patiently(exchange: Exchange, fetch: Awaitable[Fetched]) -> Fetched | None:
    """A passing failure fails the attempt, but only so often: the words still deserve an answer."""
    try:
        return await fetch
    except (MatrixError, CompanionError) as error:
        log.warning("part of a message cannot be had", cause=str(error))
        may_pass = isinstance(error, MatrixError | Unavailable) and not isinstance(error, Denied)
        if may_pass and exchange.turn.failures + 1 < _ATTEMPTS:
            raise Unavailable(f"an attachment: {error}") from None
        return None
