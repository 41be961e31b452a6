"""Making a question of a turn's messages: pictures fetched, voices written down, quotations found.

What cannot be had is described to the companion. These words are for it, not for a person.
All that is added gives way to what the visitor wrote, so the question stays within its length.
"""

from bisect import bisect_right
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import structlog

from bridge.children import ChildFailed, Children
from bridge.companions.errors import CompanionError, Unavailable
from bridge.companions.protocol import Question
from bridge.core.context import build_context
from bridge.core.conversations import Waiting, from_visitor
from bridge.core.events import Echo, Message
from bridge.core.ids import EventId
from bridge.core.imitations import quoted
from bridge.core.limits import clip, utf16_length
from bridge.core.media import Attachment, File, Medium, PictureLimits
from bridge.core.tokens import Keys, scrub
from bridge.core.turns import FIXED_REPLIES, Turn
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, MatrixError
from bridge.relay.knowledge import Knowledge
from bridge.relay.turns.briefings import with_notes
from bridge.relay.turns.downloads import Downloads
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
_SOME_UNSEEN = " [You cannot see {} of these pictures.]"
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
    def __init__(
        self, database: Database, keys: Keys, knowledge: Knowledge, transcribe: Transcribe | None
    ) -> None:
        self._database = database
        self._knowledge = knowledge
        self._keys = keys
        self._transcribe = transcribe
        self._decoders = Children(at_once=1, megabytes=200, cpu_seconds=5)
        self._pictures, self._sounds = Downloads(places=2), Downloads(places=8)

    async def prepare(self, account: Account, ask: Ask) -> Question | None:
        """None if a note has been taken back meanwhile, or the turn has ended."""
        conversation, abilities = ask.conversation, ask.companion.abilities
        messages = from_visitor(conversation.messages)
        context = build_context(
            ask.transcript,
            ask.turn.server or "",
            with_recap=conversation.rules.recap,
            history_length=abilities.history_length,
        )
        texts = [message.text for message in messages]
        if utf16_length(context.question(texts)) > abilities.max_question_length:
            context = replace(context, preface="")
        space = _Space(abilities.max_question_length - utf16_length(context.question(texts)))
        texts, pictures = await self._with_media(account, ask, abilities.pictures, space)
        # Quotations come last, since what is said now matters more than what was said before.
        quotations, left = [""] * len(messages), MOST_QUOTATIONS
        for at, message in enumerate(messages):
            if (event := message.extras.quotes) and (left := left - 1) >= 0:
                quotations[at] = await self._quotation(account, ask, event, space)
        text, history, briefing = context.question(texts, quotations), context.history, ask.briefing
        if conversation.notes:
            briefing = await with_notes(self._knowledge, briefing, conversation, texts, history)
            async with self._database.transaction() as tx:
                await tx.locks.rooms(ask.turn.room)
                if not await tx.turns.record_notes(ask.turn.room, briefing.notes):
                    return None
        return Question(
            ask.turn.id,
            text,
            ask.is_repeat,
            pictures,
            history=history,
            briefing=briefing,
            is_withdrawn=partial(self._is_withdrawn, ask.turn),
        )

    async def _is_withdrawn(self, turn: Turn) -> bool:
        async with self._database.transaction() as tx:
            current = await tx.turns.open_in(turn.room)
        return current is None or current.id != turn.id or current.is_redacted

    async def _with_media(
        self, account: Account, ask: Ask, limits: PictureLimits | None, space: _Space
    ) -> tuple[list[str], list[File]]:
        pictures: list[File] = []
        texts: list[str] = []
        pictures_left, sounds_left = limits.per_turn if limits else 0, MOST_SOUNDS
        for message in from_visitor(ask.conversation.messages):
            text, sound, sent = message.text, message.extras.attachment, message.extras.pictures
            if sound and sound.medium is Medium.SOUND:
                sounds_left -= 1
                wanted = sound if sounds_left >= 0 else None
                text = await self._heard(account, ask, message, wanted, space)
            unseen = len(sent)
            for picture in sent[:pictures_left]:
                pictures_left -= 1
                if limits and (jpeg := await self._seen(account, ask, picture, limits)):
                    pictures.append(jpeg)
                    unseen -= 1
            if unseen:
                text += space.take(_UNSEEN if len(sent) == 1 else _SOME_UNSEEN.format(unseen))
            texts.append(text)
        return texts, pictures

    async def _seen(
        self, account: Account, ask: Ask, picture: Attachment, limits: PictureLimits
    ) -> File | None:
        for version in filter(None, [picture, picture.thumbnail]):
            if jpeg := await _patiently(ask.turn, self._as_jpeg(account, ask, version, limits)):
                return jpeg
        return None

    async def _as_jpeg(
        self, account: Account, ask: Ask, picture: Attachment, limits: PictureLimits
    ) -> File:
        async with self._pictures.opened(account, ask.chat.owner, picture) as data:
            return await self._decoders.run(to_jpeg, data, limits)

    async def _as_words(
        self, account: Account, ask: Ask, sound: Attachment, transcribe: Transcribe
    ) -> str:
        async with self._sounds.opened(account, ask.chat.owner, sound) as data:
            return await transcribe(File("voice", sound.mime, data)) if data else ""

    async def _heard(
        self,
        account: Account,
        ask: Ask,
        message: Waiting,
        wanted: Attachment | None,
        space: _Space,
    ) -> str:
        """What comes of it is stored: for the digest and a draft, and so as not to pay again."""
        if not (self._transcribe and wanted and wanted.url):
            return message.text + space.take(_UNHEARD)
        words = await _patiently(ask.turn, self._as_words(account, ask, wanted, self._transcribe))
        words = scrub(clip(words or "", _LONGEST_TRANSCRIPT))
        text = message.text + space.take_clipped(" [It says:] {}".format, words)
        extras = replace(message.extras, attachment=None if words else replace(wanted, url=""))
        async with self._database.transaction() as tx:
            await tx.locks.rooms(ask.turn.room)
            await tx.inbox.save_heard(replace(message, text=text, extras=extras), message)
        return text if words else text + space.take(_UNHEARD)

    async def _quotation(self, account: Account, ask: Ask, event: EventId, space: _Space) -> str:
        room, with_recap = ask.conversation.room, ask.conversation.rules.recap
        author = ""
        text: str | None = None
        match await _patiently(ask.turn, account.look_up(room.id, event)):
            case Message(sender=sender) as message if sender in (room.visitor, room.person):
                author = "their own" if sender == room.visitor else _OWNERS
                async with self._database.transaction() as tx:  # It may have been edited.
                    if not await tx.opt_outs.covers(room.person, sender, message.sent_at):
                        kept = await tx.transcripts.text_of(room.key, event)
                        text = message.text if kept is None else kept
            case Echo(part=part):
                async with self._database.transaction() as tx:
                    turn = await tx.turns.of_part(part)
                # A meeting's topic may repeat a note, and no removal marks a fixed reply.
                is_withheld = turn and (turn.is_redacted or turn.cause in FIXED_REPLIES)
                if turn and turn.room == room.key and not is_withheld:
                    author = _OWNERS if turn.own_text else "your"
                    text = turn.own_text or turn.reply
        if not (author and text) or (author == _OWNERS and not with_recap):
            return space.take(_UNREAD)

        def frame(words: str) -> str:
            return f"[In reply to {author} message: {quoted(words)}]\n"

        owner = ask.conversation.owner
        clean = self._keys.with_own(*(owner.secrets if owner else ())).scrub(text)
        return space.take_clipped(frame, clip(clean, _LONGEST_QUOTATION))


async def _patiently(turn: Turn, fetch: Awaitable[Fetched]) -> Fetched | None:
    """A passing failure fails the attempt, but only so often: the words still deserve an answer."""
    try:
        return await fetch
    except (MatrixError, CompanionError, ChildFailed) as error:
        log.warning("part of a message cannot be had", cause=str(error))
        may_pass = isinstance(error, MatrixError | Unavailable) and not isinstance(error, Denied)
        if may_pass and turn.failures + 1 < _ATTEMPTS:
            raise Unavailable(f"an attachment: {error}") from None
        return None
