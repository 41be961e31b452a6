"""A person's worker: it runs what they say, in order."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import structlog

from bridge.commands import pausing, verdicts
from bridge.commands.after_restore import tell_of_restore
from bridge.commands.calendar import holds_an_address
from bridge.commands.enrolment import login_holds_a_key
from bridge.commands.greetings import greet_if_new, renew_small_talk, small_talk
from bridge.commands.helping import usage
from bridge.commands.registry import COMMANDS
from bridge.commands.request import Command, Deferred, Refusal, Request, Services
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.lanes import ConversationLane
from bridge.core.languages import language_shown_by
from bridge.core.rooms import Role, Roster
from bridge.core.stops import asks_to_stop, is_bare_stop
from bridge.core.syntax import (
    STOPS,
    command_for_thumb,
    is_conversation_command,
    mistyped_chinese_name,
)
from bridge.core.vocabulary import COMMAND_CALLED, name_in, nearest_command
from bridge.matrix.crypto.reading import KEY_WAIT
from bridge.matrix.errors import Denied
from bridge.relay import notices
from bridge.relay.accounts.admission import as_admitted
from bridge.relay.intake.linked_roles import accept_strangers
from bridge.relay.notices import visitor_link
from bridge.store import StoreUnavailable, Transaction
from bridge.texts import Phrase, lines

log = structlog.get_logger()

_LONGEST_NAME = 30
_TAKE_A_KEY = ("login", "pair", "calendar")
_TAKE_NOTHING = ("on", "link", "unlink", "logout")
"""With more words, as in `!logout bob`, something less than all this was meant."""
_NOT_RUN_AS_A_QUESTION = (*_TAKE_NOTHING, "resume", "send", "drop", "forget")
_ASKS_FOR_HELP = ("help", "--help", "?", "帮助", "怎么用", "是什么", "是什么意思")
_MAY_UNDO_A_NO = (
    "on",
    "resume",
    "mode",
    "allow",
    "unlist",
    "audience",
    "hours",
    "away",
    "recap",
    "strangers",
    "bridged",
    "circle",
    "calendar",
)
"""These are not run after something that was said later, as happens when a key comes late."""
_SAME_TIME = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class CommandWorker:
    services: Services
    is_slow: bool = False
    """It serves the lane of commands that wait for a model."""

    async def step(self, person: UserId) -> datetime | None:
        services, clock = self.services, self.services.database.clock
        await services.bot.caught_up()
        async with services.database.transaction() as tx:
            said = await tx.commands.next(person, is_slow=self.is_slow)
            if said is None and self.is_slow:
                return None
            owner = await tx.owners.get(person)
            room = await tx.rooms.get(said.room) if said else None
            restored_at = await tx.generation.restored_at()
            language = await tx.language_of(person)
            is_late = said and await tx.commands.has_run_later(said, said.sent_at + _SAME_TIME)
            if said is None:
                await _wake_chats(tx, person)
                await accept_strangers(tx, owner)
        is_untold = owner and owner.is_restored
        if restored_at and (is_untold or (said and said.sent_at <= restored_at)):
            await tell_of_restore(services, person, restored_at, clock())
            return clock()
        if said is None or room is None:
            return await greet_if_new(services, person, owner)
        if not said.text and clock() < room.changed_at + KEY_WAIT:
            return room.changed_at + KEY_WAIT

        await services.restores.advance()  # A backup from before this command is now an old one.
        roster = await services.bot.rosters.get(room.id) if room.role is Role.CONTROL else Roster()
        owner = as_admitted(owner, services.config) or owner
        request = Request(said, room, roster.name_of(person), language, owner, services, clock())
        has_key = _holds_a_key(request)
        remarks = [await self._delete(request)] if has_key else []
        await self._follow_language(request)
        command = _command_for(request, has_key=has_key)
        if is_late and request.invocation.name in _MAY_UNDO_A_NO:
            command = _saying(Phrase("command.late", name=request.command_name))
        try:
            await self._run(command, request, remarks)
        except Refusal as refusal:
            await self._run(_saying(refusal.phrase), request, remarks)
        except Deferred:
            async with services.database.transaction() as tx:
                await tx.commands.mark_slow(said)
        except StoreUnavailable:
            raise  # The command stays queued, and runs when the database is back.
        except Exception:
            log.exception("command failed")
            await self._run(_saying(Phrase("command.failed")), request, remarks)
        return clock()

    async def _run(self, command: Command, request: Request, remarks: list[Phrase]) -> None:
        sender, room = request.sender, request.room
        async with request:
            answer = await command(request)
            tx = await request.transaction()
            await tx.commands.finish(request.said, request.now)
            await _keep_past(tx, request.enrolment, request.said.sent_at)
            if request.invocation.name in COMMANDS:
                await renew_small_talk(tx, sender)
            if answer:
                where = room.key if room.role is Role.CONTROL else None
                await notices.answer(tx, sender, where, lines(answer, *remarks), request.language)

    async def _follow_language(self, request: Request) -> None:
        if request.said.card and not request.invocation.name:
            return  # A reply to a draft is in the visitor's language.
        shown = language_shown_by(request.said.text)
        if shown and shown != request.language:
            async with self.services.database.transaction() as tx:
                await tx.owners.follow_language(request.sender, shown)
                request.language = await tx.language_of(request.sender)

    async def _delete(self, request: Request) -> Phrase:
        """Redact a message with a key before anything else, whatever becomes of the command."""
        try:
            await self.services.bot.redact(request.room.id, request.said.event)
        except Denied:
            return Phrase("command.token_undeleted")
        return Phrase("command.token_deleted")


async def _wake_chats(tx: Transaction, person: UserId) -> None:
    """They wait while any command of their owner's does."""
    for conversation in await tx.inbox.waiting_for(person):
        tx.wake(ConversationLane(conversation))


async def _keep_past(tx: Transaction, before: Owner | None, until: datetime) -> None:
    after = await tx.owners.get(before.id) if before else None
    if before and after and (before.is_on, before.rules) != (after.is_on, after.rules):
        await tx.owners.keep_past(before, until)


def _holds_a_key(request: Request) -> bool:
    """What was said in a chat has been scrubbed already."""
    if request.room.role is Role.CONVERSATION:
        return False
    if request.invocation.name == "login":
        return login_holds_a_key(request)
    if request.invocation.name == "calendar":
        return holds_an_address(request)
    return request.services.keys(request.enrolment).are_in(request.said.text)


def _command_for(request: Request, *, has_key: bool) -> Command:
    said, name = request.said, request.invocation.name[:_LONGEST_NAME]
    if not said.text:
        return pausing.stop_for_unreadable
    if request.room.role is Role.CONVERSATION:
        return _command_in_chat(request, name)
    if name and name not in COMMANDS:
        return _unknown(request, name)
    if has_key and name not in (*_TAKE_A_KEY, "off", "stop"):
        is_bare = not (name or said.card)
        return _saying(Phrase("command.bare_token") if is_bare else Phrase("command.has_key"))
    if name:
        return _named(request, name)
    if said.card and not is_bare_stop(said.text):
        thumb = command_for_thumb(said.text)
        return COMMANDS[thumb.removeprefix("!")] if thumb else verdicts.reply
    if request.enrolment and asks_to_stop(said.text):
        return pausing.stop
    slip = mistyped_chinese_name(said.text)
    answer = _unknown(request, slip) if slip else _without_its_sign(request)
    return partial(small_talk, answer_with=answer)


def _named(request: Request, name: str) -> Command:
    argument = request.argument.lower()
    if name in _NOT_RUN_AS_A_QUESTION and request.said.text.rstrip().endswith(("?", "？")):
        return _saying(usage(name))
    if name not in STOPS and (argument.rstrip("?") or argument) in _ASKS_FOR_HELP:
        return _saying(usage(name))
    if argument and name in _TAKE_NOTHING and request.enrolment:
        alone = Phrase("command.takes_nothing", name=request.command_name)
        return _saying(lines(alone, usage(name)))
    return COMMANDS[name]


def _unknown(request: Request, name: str) -> Command:
    if meant := nearest_command(name):
        nearest = name_in(request.language, meant)
        return _saying(Phrase("command.did_you_mean", name=name, nearest=nearest))
    return _saying(Phrase("command.unknown", name=name))


def _without_its_sign(request: Request) -> Command | None:
    """A command's name by itself. It is run if it only shows something, and else explained."""
    name = COMMAND_CALLED.get(request.said.text.lower().strip(" /.。!！?？") or "help")
    is_owner = request.enrolment and request.services.config.may_enrol(request.sender)
    if name == "help" or (name == "status" and is_owner):
        return COMMANDS[name]
    return _saying(usage(name)) if name else None


def _command_in_chat(request: Request, name: str) -> Command:
    if is_conversation_command(request.said.text, from_owner=request.sender == request.room.person):
        return COMMANDS["stop" if name == "off" else name]
    if not nearest_command(name):  # "!important" is talk.
        return _saying(None)
    shown = name_in(request.language, name)
    return _saying(Phrase("command.not_in_chat", name=shown, who=visitor_link(request.room)))


def _saying(phrase: Phrase | None) -> Command:
    async def say(_: Request) -> Phrase | None:
        return phrase

    return say
