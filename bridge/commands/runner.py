"""A person's worker: it greets them, and runs what they say in order."""

from datetime import datetime, timedelta
from difflib import get_close_matches

import structlog

from bridge.commands.drafts import reply_to_draft
from bridge.commands.registry import COMMANDS, SYNONYMS
from bridge.commands.request import Command, Refusal, Request, Services
from bridge.core.clock import Clock
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.limits import MINUTE
from bridge.core.rooms import Presence, Role, Room, Roster
from bridge.core.syntax import command_for_thumb
from bridge.core.tokens import find_token
from bridge.core.work import Converse
from bridge.matrix.errors import Denied
from bridge.store import StoreUnavailable, Transaction
from bridge.texts import Phrase, lines

log = structlog.get_logger()

GREETING_DELAY = timedelta(seconds=1.5)
"""A room made with two invitations gets them one by one, and the visitor's may be the second."""
_LONGEST_NAME = 30


class Runner:
    def __init__(self, services: Services, clock: Clock) -> None:
        self._services = services
        self._clock = clock

    async def step(self, person: UserId) -> datetime | None:
        services = self._services
        await services.bot.caught_up()
        async with services.database.transaction() as tx:
            said = await tx.commands.next(person)
            room = await tx.rooms.get(said.room) if said else None
            owner = await tx.owners.get(person)
            language = await services.notices.language(tx, person)
        if said is None or room is None:
            return await self._greet_if_new(person, owner)

        roster = await services.bot.rosters.get(room.id) if room.role is Role.CONTROL else Roster()
        request = Request(
            said, room, roster.name_of(person), language, owner, services, self._clock()
        )
        remarks = await self._delete_secret(request)
        try:
            await self._run(_command_for(request), request, remarks)
        except Refusal as refusal:
            await self._run(_saying(refusal.phrase), request, remarks)
        except StoreUnavailable:
            raise  # The command stays queued, and runs when the database is back.
        except Exception:
            log.exception("command failed")
            await self._run(_saying(Phrase("command.failed")), request, remarks)
        return self._clock()

    async def _run(self, command: Command | None, request: Request, remarks: list[Phrase]) -> None:
        notices, sender, room = self._services.notices, request.sender, request.room
        async with request:
            answer = await (command or self._small_talk)(request)
            tx = await request.transaction()
            await tx.commands.finish(request.said, request.now)
            # Small talk is greeted sparingly, since it may come from another bot.
            if answer and (
                command or await notices.is_news(tx, sender, f"hello:{room.key}", MINUTE)
            ):
                where = room.key if room.role is Role.CONTROL else None
                await notices.answer(tx, sender, where, lines(answer, *remarks), request.language)
            for conversation in await tx.inbox.waiting_for(sender):
                tx.wake(Converse(conversation))

    async def _small_talk(self, request: Request) -> Phrase:
        tx = await request.transaction()
        if await tx.turns.pending_drafts(request.sender):
            return Phrase("greeting.drafts")
        return await self._greeting(tx, request.sender, request.enrolment)

    async def _delete_secret(self, request: Request) -> list[Phrase]:
        """Redact a message with a token before anything else, whatever becomes of the command."""
        backends = [name.lower() for name in self._services.companions]
        is_login = request.invocation.name == "login" and any(
            word.lower() not in backends for word in request.words
        )
        if request.room.role is Role.CONVERSATION or not (
            is_login or find_token(request.said.text)
        ):
            return []
        try:
            await self._services.bot.redact(request.room.id, request.said.event)
        except Denied:
            return [Phrase("command.token_undeleted")]
        return [Phrase("command.token_deleted")]

    async def _greet_if_new(self, person: UserId, owner: Owner | None) -> datetime | None:
        """Make a control room of a quiet new room, for a person who has none.

        For one who has, it stays undecided: they are more likely about to invite a visitor.
        """
        services = self._services
        async with services.database.transaction() as tx:
            rooms = await tx.rooms.of(person, Role.UNDECIDED, Role.CONTROL)
        if any([await self._is_usable(room) for room in rooms if room.role is Role.CONTROL]):
            return None
        for room in rooms:
            if room.role is Role.CONTROL or room.presence is not Presence.PRESENT:
                continue
            if self._clock() < room.changed_at + GREETING_DELAY:
                return room.changed_at + GREETING_DELAY
            if (await services.bot.rosters.get(room.id)).is_private(room):
                async with services.database.transaction() as tx:
                    if await tx.rooms.get(room.key) == room:
                        await tx.rooms.change(room, role=Role.CONTROL)
                        greeting = await self._greeting(tx, person, owner)
                        await services.notices.answer(tx, person, room.key, greeting)
                return None
        return None

    async def _is_usable(self, room: Room) -> bool:
        bot = self._services.bot
        return await bot.can_be_read_by(room.person, await bot.rosters.get(room.id))

    async def _greeting(self, tx: Transaction, person: UserId, owner: Owner | None) -> Phrase:
        backends = self._services.config.backends_for(person)
        if not backends:
            return Phrase("greeting.outsider")
        if owner is None:
            needs_token = self._services.companions[backends[0]].abilities.needs_token
            start = (
                Phrase("greeting.with_token") if needs_token else Phrase("greeting.without_token")
            )
            return Phrase("greeting.newcomer", start=start)
        if await tx.accounts.is_linked(person):
            return Phrase("greeting.linked")
        return Phrase("greeting.owner", bot=self._services.bot.user)


def _command_for(request: Request) -> Command | None:
    """None for small talk."""
    name = request.invocation.name[:_LONGEST_NAME]
    if name in COMMANDS:
        return COMMANDS[name]
    if name and (nearest := get_close_matches(name, [*COMMANDS, *SYNONYMS], n=1)):
        meant = SYNONYMS.get(nearest[0], nearest[0])
        return _saying(Phrase("command.did_you_mean", name=name, nearest=meant))
    if name:
        return _saying(Phrase("command.unknown", name=name))
    if request.said.draft:
        thumb = command_for_thumb(request.said.text)
        return COMMANDS[thumb.removeprefix("!")] if thumb else reply_to_draft
    return _saying(Phrase("command.bare_token")) if find_token(request.said.text) else None


def _saying(phrase: Phrase) -> Command:
    async def say(_: Request) -> Phrase:
        return phrase

    return say
