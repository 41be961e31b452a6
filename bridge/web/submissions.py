"""Acting on a form of the link page, once, and storing what came of it."""

import asyncio
from datetime import timedelta

import structlog

from bridge.core.devices import Device
from bridge.core.ids import UserId
from bridge.core.tickets import Outcome, Result
from bridge.matrix.crypto.recovery import RecoveryError, RecoveryFault
from bridge.matrix.errors import Denied, MatrixError, RateLimited, Unreachable
from bridge.matrix.homeservers import Homeservers
from bridge.matrix.login import new_device
from bridge.relay.accounts.linking import Links
from bridge.store import Database
from bridge.web.forms import Field, Submission

log = structlog.get_logger()

_HOMESERVER_SECONDS = 15
_CHECKING = Result(Outcome.CHECKING, wait=timedelta(minutes=1))
_USUAL_WAIT_SECONDS = 30


class Submissions:
    def __init__(self, database: Database, homeservers: Homeservers, links: Links) -> None:
        self._database, self._homeservers, self._links = database, homeservers, links

    async def take(self, secret: str, submission: Submission) -> None:
        device = await self._begin(secret, submission)
        if device is None:
            return
        try:
            result = await self._try(device, submission)
        except (MatrixError, TimeoutError) as error:
            result = _trouble(error)
            log.warning("the link page got no answer", owner=device.user, cause=result.detail)
        # A form that was not judged may be sent again as it is.
        fingerprint = submission.fingerprint if result.outcome.costs_an_attempt else None
        async with self._database.transaction() as tx:
            await tx.tickets.record(secret, fingerprint, result, tx.now)

    async def _begin(self, secret: str, submission: Submission) -> Device | None:
        """Hold the ticket, and give the owner's device. None if the form is not to be acted on."""
        async with self._database.transaction() as tx:
            if ticket := await tx.tickets.find(secret, tx.now):
                await tx.locks.owner(ticket.owner)
                ticket = await tx.tickets.find(secret, tx.now)
            if not ticket or not ticket.is_valid or ticket.is_busy:
                return None
            is_linked = await tx.accounts.is_linked(ticket.owner)
            is_for_this_step = is_linked == (submission.kind is Field.RECOVERY_KEY)
            if submission.kind and not is_for_this_step:
                return None
            if submission.fingerprint == ticket.submission:
                return None
            await tx.tickets.record(secret, None, _CHECKING, tx.now)
            # The id is stored first: a sign-in whose answer is lost must leave no second device.
            device = await tx.accounts.device(ticket.owner)
            if device is None:
                await tx.accounts.save_device(device := new_device(ticket.owner))
            return device

    async def _try(self, device: Device, submission: Submission) -> Result:
        match submission.kind:
            case None:
                return Result(Outcome.TOO_LONG)
            case Field.RECOVERY_KEY:
                return await self._sign_device(device.user, submission.secret)
            case _:
                return await self._sign_in(device, submission)

    async def _sign_in(self, device: Device, submission: Submission) -> Result:
        owner, is_password = device.user, submission.kind is Field.PASSWORD
        async with asyncio.timeout(_HOMESERVER_SECONDS):
            login = await self._homeservers.find(owner)
            try:
                if is_password:
                    device = await login.by_password(device, submission.secret, expiring=True)
                else:
                    device = await login.by_login_token(device, submission.secret)
            except Denied as refusal:
                is_wrong = is_password and refusal.code == "M_FORBIDDEN"
                return Result(Outcome.WRONG_PASSWORD if is_wrong else Outcome.REFUSED, str(refusal))
            if device.user != owner:
                await login.sign_out(device)
                return Result(Outcome.SOMEONE_ELSE, device.user)
        await self._links.link(device)
        await self._links.first_sync(owner)
        return Result(Outcome.SIGNED_IN)

    async def _sign_device(self, owner: UserId, recovery_key: str) -> Result:
        identity = await self._links.identity(owner)
        try:
            async with asyncio.timeout(_HOMESERVER_SECONDS):
                await identity.sign_with_recovery_key(recovery_key)
        except RecoveryError as error:
            is_guess = error.fault is RecoveryFault.WRONG
            return Result(Outcome.WRONG_KEY if is_guess else Outcome.UNUSABLE_KEY, error.fault)
        return Result(Outcome.DEVICE_SIGNED)


def _trouble(error: MatrixError | TimeoutError) -> Result:
    seconds = error.wait if isinstance(error, Unreachable) else None
    outcome = Outcome.RATE_LIMITED if isinstance(error, RateLimited) else Outcome.UNREACHABLE
    wait = timedelta(seconds=seconds or _USUAL_WAIT_SECONDS)
    return Result(outcome, str(error) or type(error).__name__, wait)
