"""A person's worker: it runs what they say, in order."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog

from bridge.commands import first_run
from bridge.commands.after_restore import tell_of_restore
from bridge.commands.choosing import command_for, holds_a_key, saying
from bridge.commands.greetings import greet_if_new
from bridge.commands.registry import COMMANDS
from bridge.commands.request import Command, Deferred, Refusal, Request, Services
from bridge.commands.saying_no import may_undo_a_no, remember_if_a_no
from bridge.commands.small_talk import renew_small_talk
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.lanes import ConversationLane
from bridge.core.languages import language_shown_by
from bridge.core.rooms import Role, Roster
from bridge.matrix.crypto.reading import KEY_WAIT
from bridge.matrix.errors import Denied
from bridge.relay import notices
from bridge.relay.accounts.admission import as_admitted
from bridge.relay.intake.linked_roles import accept_strangers
from bridge.store import StoreUnavailable, Transaction
from bridge.texts import Phrase, Quotation, lines

log = structlog.get_logger()

_SAME_TIME = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class CommandWorker:
    services: Services
    is_slow: bool = False
    """It serves the lane of commands that wait for a model or a file."""

    async def step(self, person: UserId) -> datetime | None:
        services, clock = self.services, self.services.database.clock
        await services.bot.caught_up()
        async with services.database.transaction() as tx:
            said = await tx.commands.next(person, is_slow=self.is_slow)
            if said is None and self.is_slow:
                return None
            owner = await tx.owners.get(person)
            room = await tx.rooms.get(said.room) if said else None
            is_banned = await tx.bans.has(person) if said else False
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
        name = roster.name_of(person)
        request = Request(said, room, name, language, owner, services, clock(), is_banned)
        has_key = holds_a_key(request)
        remarks = [await self._delete(request)] if has_key else []
        await self._follow_language(request)
        command = command_for(request, has_key=has_key)
        if is_late and may_undo_a_no(request):
            command = saying(Phrase("command.late", name=request.command_name))
        try:
            await self._run(command, request, remarks)
        except Refusal as refusal:
            await self._run(saying(refusal.phrase), request, remarks)
        except Deferred:
            async with services.database.transaction() as tx:
                await tx.commands.mark_slow(said)
        except StoreUnavailable:
            raise  # The command stays queued, and runs when the database is back.
        except Exception:
            log.exception("command failed")
            await self._run(saying(Phrase("command.failed")), request, remarks)
        return clock()

    async def _run(self, command: Command, request: Request, remarks: list[Phrase]) -> None:
        sender, room = request.sender, request.room
        async with request:
            answer = await command(request)
            tx = await request.transaction()
            await tx.commands.finish(request.said, request.now)
            await _keep_past(tx, request.enrolment, request.said.sent_at)
            await remember_if_a_no(request)
            has_run = command is COMMANDS.get(request.invocation.name)
            if has_run or (request.said.is_typed and request.invocation.name in COMMANDS):
                await renew_small_talk(tx, sender)
            sequel = await (first_run.go_on(request) if has_run else _cancel_rest(request))
            if told := [*filter(None, [answer]), *remarks, *sequel]:
                where = room.key if room.role is Role.CONTROL else None
                await notices.answer(tx, sender, where, lines(*told), request.language)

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


async def _cancel_rest(request: Request) -> list[Phrase]:
    """Of commands that were queued together, a later one may be safe only after the earlier."""
    rest = await (await request.transaction()).commands.cancel_rest(request.said, request.now)
    return [Phrase("command.rest_cancelled", commands=Quotation("\n".join(rest)))] if rest else []


async def _wake_chats(tx: Transaction, person: UserId) -> None:
    """They wait while any command of their owner's does."""
    for conversation in await tx.inbox.waiting_for(person):
        tx.wake(ConversationLane(conversation))


async def _keep_past(tx: Transaction, before: Owner | None, until: datetime) -> None:
    after = await tx.owners.get(before.id) if before else None
    if before and after and (before.is_on, before.rules) != (after.is_on, after.rules):
        await tx.owners.keep_past(before, until)
