"""A person's worker: it runs what they say, in order."""

from datetime import datetime
from difflib import get_close_matches

import structlog

from bridge.commands.drafts import reply_to_draft
from bridge.commands.greetings import Greeter
from bridge.commands.registry import COMMANDS, SYNONYMS
from bridge.commands.request import Command, Refusal, Request, Services
from bridge.core.clock import Clock
from bridge.core.ids import UserId
from bridge.core.limits import MINUTE
from bridge.core.rooms import Role, Roster
from bridge.core.syntax import command_for_thumb
from bridge.core.tokens import find_token
from bridge.core.work import Converse
from bridge.matrix.errors import Denied
from bridge.store import StoreUnavailable
from bridge.texts import Phrase, lines

log = structlog.get_logger()

_LONGEST_NAME = 30


class Runner:
    def __init__(self, services: Services, clock: Clock) -> None:
        self._services = services
        self._clock = clock
        self._greeter = Greeter(services, clock)

    async def step(self, person: UserId) -> datetime | None:
        services = self._services
        await services.bot.caught_up()
        async with services.database.transaction() as tx:
            said = await tx.commands.next(person)
            room = await tx.rooms.get(said.room) if said else None
            owner = await tx.owners.get(person)
            language = await services.notices.language(tx, person)
        if said is None or room is None:
            return await self._greeter.greet_if_new(person, owner)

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
            answer = await (command or self._greeter.small_talk)(request)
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
