"""What a command is, and what it has to work with."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from bridge.companions.protocol import Companion
from bridge.config import Config
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.rooms import Room
from bridge.core.rules import MAX_CONTACTS, Rules
from bridge.core.stops import asks_to_stop
from bridge.core.syntax import STOPS, Invocation, parse_command, parse_switch
from bridge.core.tokens import Keys
from bridge.core.vocabulary import name_in
from bridge.matrix.account import Account
from bridge.matrix.homeservers import Homeservers
from bridge.relay.accounts.admission import keys_of
from bridge.relay.accounts.linking import Links
from bridge.relay.accounts.restores import Restores
from bridge.relay.accounts.unlinking import Unlinking
from bridge.relay.knowledge import Knowledge
from bridge.relay.notes.revoking import revoke_by_rules
from bridge.store import Database, Transaction
from bridge.store.queries.commands import QueuedCommand
from bridge.texts import Phrase


@dataclass(frozen=True, slots=True)
class Services:
    config: Config
    database: Database
    homeservers: Homeservers
    bot: Account
    links: Links
    unlinking: Unlinking
    companions: Mapping[str, Companion]
    restores: Restores
    knowledge: Knowledge

    def keys(self, owner: Owner | None) -> Keys:
        return keys_of(self.config).with_own(*(owner.secrets if owner else ()))


class Refusal(Exception):
    """The command cannot be done as typed. Nothing is changed, and the sender is told why."""

    def __init__(self, phrase: Phrase) -> None:
        super().__init__(phrase.key)
        self.phrase = phrase


class Deferred(Exception):
    """The command is to run again from its start, in the lane of slow ones."""


@dataclass(slots=True)
class Request:
    said: QueuedCommand
    room: Room
    name: str
    """The sender's display name."""
    language: str
    enrolment: Owner | None
    services: Services
    now: datetime
    is_banned: bool = False
    _stack: AsyncExitStack = field(default_factory=AsyncExitStack)
    _transaction: Transaction | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: Any) -> None:
        self._transaction = None
        await self._stack.__aexit__(*exception)

    @property
    def sender(self) -> UserId:
        return self.said.sender

    @property
    def invocation(self) -> Invocation:
        return parse_command(self.said.text) or Invocation("")

    @property
    def command_name(self) -> str:
        """As the sender is shown it."""
        return name_in(self.language, self.invocation.name)

    @property
    def words(self) -> list[str]:
        return self.invocation.words

    @property
    def argument(self) -> str:
        """The words as one text."""
        return " ".join(self.words)

    @property
    def switch(self) -> bool:
        """The argument of a command that takes `on` or `off`."""
        is_on = parse_switch(self.words)
        if is_on is None:
            raise Refusal(Phrase("command.on_or_off", name=self.command_name))
        return is_on

    @property
    def is_admitted(self) -> bool:
        return not self.is_banned and self.services.config.may_enrol(self.sender)

    @property
    def shut_out(self) -> Refusal:
        key = "access.banned" if self.is_banned else "command.not_allowed"
        return Refusal(Phrase(key, user=self.sender))

    @property
    def owner(self) -> Owner:
        """The sender's enrolment. Asking for it is what makes a command an owner's."""
        # Someone who is shut out may be admitted again, and then their "no" has to stand.
        name = self.invocation.name
        is_a_no = self.enrolment and (name in STOPS if name else asks_to_stop(self.said.text))
        wants_own_data = self.enrolment and name == "export"
        if not (is_a_no or wants_own_data or self.is_admitted):
            raise self.shut_out
        if self.enrolment is None:
            raise Refusal(Phrase("command.needs_login"))
        return self.enrolment

    async def transaction(self) -> Transaction:
        """The command's one transaction, so finish with the network before asking for it.

        The answer and the command's own end commit with it, which makes a command happen once.
        """
        if self._transaction is None:
            opening = self.services.database.transaction()
            self._transaction = await self._stack.enter_async_context(opening)
            await self._transaction.locks.owner(self.sender)
        return self._transaction

    async def save(self, rules: Rules) -> None:
        if len(rules.contacts) > MAX_CONTACTS:
            raise Refusal(Phrase("people.too_many", most=MAX_CONTACTS))
        tx = await self.transaction()
        await revoke_by_rules(tx, self.owner, rules)
        await tx.owners.save_rules(self.owner.id, rules)


Command = Callable[[Request], Awaitable[Phrase | None]]
"""It returns its answer, if it has one."""
