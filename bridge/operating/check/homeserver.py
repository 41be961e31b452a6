"""Trying the homeserver, the bot's login, its cross-signing and the appservice token."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable

from bridge.config import Config
from bridge.core.devices import Device, Trust
from bridge.core.ids import UserId, matches, server_of
from bridge.matrix import inspection
from bridge.matrix.crypto.recovery import RecoveryError, RecoveryFault
from bridge.matrix.errors import BadAddress, Denied, MatrixError, Unreachable
from bridge.matrix.login import DEVICE_NAME, Login, new_device
from bridge.operating.check import findings
from bridge.operating.check.database import StoredBot
from bridge.operating.check.findings import Finding, Verdict, failed, note, ok, plainly, untried
from bridge.relay.accounts.grants import home_page

_MEND_ADDRESS = "Check that it runs, and that matrix.homeserver is the address of its client API."
_MEND_IDENTITY = (
    "Put the account's recovery key in matrix.recovery_key. If it has none, sign in as the bot in "
    "Element, reset its identity and set up recovery."
)
_RECOVERY_FAULTS = {
    RecoveryFault.NOT_A_KEY: "is mistyped: a key has 48 letters and digits",
    RecoveryFault.MISTYPED: "is mistyped",
    RecoveryFault.NO_STORAGE: "has nothing to open, since recovery is not set up",
    RecoveryFault.WRONG: "is not this account's",
    RecoveryFault.OUTDATED: "is that of an earlier identity",
}


class MatrixTrial:
    def __init__(self, config: Config, login: Login, bot: StoredBot) -> None:
        self._config, self._matrix, self._login, self._bot = config, config.matrix, login, bot
        self._flows: set[str] = set()
        self._session: Device | None = None
        """One that is signed in as the bot."""
        self._trial_device: Device | None = None

    async def run(self) -> AsyncIterator[tuple[str, Finding]]:
        homeserver = await _tried(self._homeserver())
        yield "homeserver", homeserver
        if homeserver.verdict is Verdict.FAILED:
            for subject in ("login", "cross-signing", "appservice"):
                yield subject, untried("the homeserver")
            return
        try:
            sign_in = self._by_token if self._matrix.access_token else self._by_password
            signed_in = await _tried(sign_in())
            signing = await _tried(self._cross_signing())
        finally:
            left_behind = self._trial_device and await self._sign_out(self._trial_device)
        yield "login", left_behind or signed_in
        yield "cross-signing", signing
        yield "appservice", await _tried(self._appservice())
        if self._config.http.public_url is None:
            yield "link page", note("It opens only on this machine, until http.public_url is set.")

    async def _homeserver(self) -> Finding:
        address = self._matrix.homeserver
        try:
            self._flows = await _offered_flows(self._login)
        except BadAddress as error:
            return failed(f"{error}.{await inspection.better_address(self._login)}")
        except MatrixError as error:
            mend = await inspection.better_address(self._login) or f" {_MEND_ADDRESS}"
            return failed(f"{address} does not answer as one ({plainly(error)}).{mend}")
        if not (self._flows or await self._login.oauth()):
            return failed(f"{address} offers no way to sign in. {_MEND_ADDRESS}")
        return ok(f"{address} answers.")

    async def _by_token(self) -> Finding:
        assert self._matrix.access_token
        mend = "Give the token of a new, unused sign-in, or a password."
        try:
            device = await self._login.by_access_token(self._matrix.access_token.get_secret_value())
        except Denied:
            return failed(f"The homeserver refuses matrix.access_token. {mend}")
        if device.user != self._matrix.user_id:
            return self._someone_else("access_token", device)
        if not device.id:
            return failed(f"matrix.access_token belongs to no device. {mend}")
        self._session = device
        if self._bot.is_known and (await self._key_status(device)).has_lost_keys:
            return failed(
                "matrix.access_token belongs to a device whose encryption keys are not in this "
                f"store. {mend}"
            )
        return ok(f"The access token is that of {device.user}, on the device {device.id}.")

    async def _by_password(self) -> Finding:
        """Never under the stored device's id, since signing out would delete that device."""
        assert self._matrix.password
        user, password = self._matrix.user_id, self._matrix.password.get_secret_value()
        self._session = stored = await self._stored_session()
        if not self._flows:
            return failed(f"{inspection.NO_LOGIN}{await inspection.better_address(self._login)}")
        if "m.login.password" not in self._flows:
            return failed("The homeserver takes no passwords. Give matrix.access_token instead.")
        try:
            device = await self._login.by_password(new_device(user), password, expiring=False)
        except Denied as error:
            return failed(
                f"The homeserver refuses to sign {user} in ({error}). "
                "Check that the account exists, and matrix.password."
            )
        except Unreachable as error:
            if error.wait is None:
                raise
            wait = f"The homeserver limits sign-ins; try again in {math.ceil(error.wait)} s."
            if stored:
                return note(f"{user} is signed in, but its password was not tried. {wait}")
            return failed(wait)
        self._trial_device = device
        if device.user != user:
            return self._someone_else("password", device)
        self._session = stored or device
        kept = f", and its device {stored.id} is signed in" if stored else ""
        return ok(f"The password of {user} is right{kept}.")

    async def _stored_session(self) -> Device | None:
        """An expired token is left so: renewing it is for the bridge."""
        device = self._bot.device
        if not (device and device.access_token):
            return None
        try:
            return await self._login.by_access_token(device.access_token)
        except Denied:
            return None

    async def _sign_out(self, device: Device) -> Finding | None:
        try:
            async with asyncio.timeout(findings.DEADLINE):
                await self._login.sign_out(device)
        except (MatrixError, TimeoutError):
            return failed(
                f"The device {device.id}, made to try the password, could not be signed out. "
                "Sign in as the bot and remove it."
            )
        return None

    def _someone_else(self, key: str, device: Device) -> Finding:
        return failed(
            f"matrix.{key} signs in as {device.user}, but matrix.user_id is "
            f"{self._matrix.user_id}. Make them agree."
        )

    async def _key_status(self, device: Device) -> inspection.KeyStatus:
        client = self._login.client(device.access_token)
        return await inspection.key_status(client, device, self._bot.vault)

    async def _cross_signing(self) -> Finding:
        session, stored = self._session, self._bot.device
        if session is None or not self._bot.is_known:
            return untried("the database" if session else "the login")
        keys = await self._key_status(session)
        if keys.trust is Trust.SIGNED:
            return ok("The bot's device is signed.")
        if keys.trust is Trust.NO_IDENTITY:
            if self._bot.has_synced and stored and stored.id == session.id:
                return failed(
                    "The bot has run, and its account still has no identity. Sign in as the bot "
                    "in Element, set up recovery, and put the key in matrix.recovery_key."
                )
            return ok("The first run gives the bot an identity.")
        if keys.can_sign_itself:
            return ok("The next run signs the bot's device, with the identity in the store.")
        if self._matrix.recovery_key is None and not self._bot.has_store:
            return failed(
                "The account has an identity, but no store was found. If the bridge has run "
                "before, point data_dir (as an absolute path) or database at its store. If not, "
                "put the account's recovery key in matrix.recovery_key."
            )
        if self._matrix.recovery_key is None:
            return failed(
                "The account has an identity that this store did not make, so strict clients "
                f"will not talk to the bot. {_MEND_IDENTITY}"
            )
        client = self._login.client(session.access_token, session.user)
        key = self._matrix.recovery_key.get_secret_value()
        try:
            await inspection.try_recovery_key(client, key, keys)
        except RecoveryError as error:
            return failed(f"The recovery key {_RECOVERY_FAULTS[error.fault]}. {_MEND_IDENTITY}")
        return ok("The next run signs the bot's device, with the recovery key.")

    async def _appservice(self) -> Finding:
        if self._matrix.appservice_token is None:
            return await self._without_appservice()
        token = self._matrix.appservice_token.get_secret_value()
        mend = (
            "Save the output of `dailiao registration` on the homeserver, list that file in its "
            "app_service_config_files, and restart it."
        )
        try:
            sender = await self._login.by_access_token(token)
        except Denied:
            return failed(f"The homeserver does not know matrix.appservice_token. {mend}")
        if sender.id:
            return failed(f"matrix.appservice_token is a person's access token. Replace it. {mend}")
        if self._config.access.owners is None:
            return note(
                "The token is known, but access.owners is not set, so its registration may cover "
                f"every account. List who may link there. {mend}"
            )
        client = self._login.client(token)
        for user in self._sample_of_owners():
            if not await inspection.may_act_as(client, user):
                return note(
                    f"The token is known, but cannot act as {user}. If that account exists, the "
                    f"registration is narrower than access.owners. {mend}"
                )
        bot = self._matrix.user_id
        if not self._config.may_enrol(bot) and await inspection.may_act_as(client, bot):
            return note(
                f"The token can act as {bot}, so its registration is wider than access.owners and "
                f"may cover every account. {mend}"
            )
        return ok("The homeserver knows the token, so `!link` needs no sign-in.")

    async def _without_appservice(self) -> Finding:
        asks = "No token is set, so `!link` asks owners to sign in"
        if (oauth := await self._login.oauth()) and oauth.has_device_grant:
            try:
                await oauth.register(DEVICE_NAME, home_page(self._config))
            except (Denied, BadAddress) as error:
                return note(
                    f"{asks}, since the authentication service gives no codes ({error}). It must "
                    "let clients register, and be in link.servers if its address is private."
                )
            return ok("No token is set, so `!link` gives a code to approve at the homeserver.")
        if "m.login.sso" in self._flows and not self._matrix.sign_on_url:
            return note(
                f"{asks}. Single sign-on is not offered over plain http: "
                "set matrix.public_url to the homeserver's https address."
            )
        return ok(f"{asks}.")

    def _sample_of_owners(self) -> list[UserId]:
        """Where the whole server may enrol, the bot is the one account known to be there."""
        server = server_of(self._matrix.user_id)
        if self._config.may_enrol(UserId(f"@:{server}")):
            return [self._matrix.user_id]
        named = map(UserId, self._config.access.owners or ())
        return [each for each in named if matches(f"*:{server}", each)][:10]


async def try_listed_server(login: Login) -> Finding:
    address = login.server.address
    mend = "Check that it runs, and that link.servers has the address of its client API."

    async def probe() -> Finding:
        try:
            await _offered_flows(login)
        except MatrixError as error:
            better = await inspection.better_address(login) or f" {mend}"
            return failed(f"{address} does not answer as a homeserver ({plainly(error)}).{better}")
        return ok(f"{address} answers.")

    return await findings.within(findings.DEADLINE, probe(), mend)


async def _offered_flows(login: Login) -> set[str]:
    """A homeserver that has OAuth need not have `/login` too."""
    try:
        return await login.flows()
    except Denied:
        if await login.oauth():
            return set()
        raise


async def _tried(probe: Awaitable[Finding]) -> Finding:
    try:
        return await findings.within(findings.DEADLINE, probe, _MEND_ADDRESS)
    except MatrixError as error:
        return failed(f"The homeserver fails ({plainly(error)}). Look in its log, and try again.")
