"""Monthly limits: a backend's budget, and an owner's own. Where none is set, nothing is read."""

from dataclasses import dataclass

from bridge.config import Config, NekoBackend, OpenAiBackend
from bridge.core.ids import UserId
from bridge.core.limits import DAY, MOST_STARTING_AT_ONCE
from bridge.core.reasons import Reason
from bridge.core.spending import Measure, Payer, Spender, month_of
from bridge.relay import notices
from bridge.relay.accounts.admission import as_admitted
from bridge.store import Transaction
from bridge.texts import Phrase

WARNING_PERCENT = 80
LONGER_THAN_A_MONTH = 32 * DAY


@dataclass(frozen=True, slots=True)
class Spending:
    backend: str
    """Whose budget it is. Empty for an owner's own limit, which spans all backends."""
    measure: str
    month: str
    used: int
    limit: int

    @property
    def is_reached(self) -> bool:
        return self.used >= self.limit

    @property
    def is_near(self) -> bool:
        return self.used * 100 >= self.limit * WARNING_PERCENT

    @property
    def topic(self) -> str:
        """For telling of it once. It has the limit, so one that has been raised is news again."""
        return f"limit:{self.backend}:{self.measure}:{self.month}:{self.limit}:{self.is_reached}"

    @property
    def reason(self) -> Reason:
        return Reason.BUDGET_SPENT if self.backend else Reason.OWNER_MONTHLY_LIMIT


def spender_for(config: Config, owner: UserId, backend: str, own_key: str) -> Spender:
    match config.backends[backend]:
        case _ if own_key:
            payer = Payer.OWNER
        case OpenAiBackend() as model if model.api_key or model.headers:
            payer = Payer.OPERATOR
        case NekoBackend() as neko if neko.access_key:
            payer = Payer.OPERATOR
        case _:
            payer = Payer.NONE
    return Spender(owner, backend, payer)


async def budgets(tx: Transaction, config: Config) -> list[Spending]:
    """Each measure of each backend's budget, in this month. It changes nothing."""
    return [each for name in config.backends for each in await _budget(tx, config, name)]


async def limits_on(tx: Transaction, config: Config, spender: Spender) -> list[Spending]:
    """The owner's own, and then the backend's budget, if they draw on it."""
    month, found = month_of(tx.now), []
    if caps := config.limits.of(spender.owner).monthly:
        totals = await tx.ledger.of_owner(month, spender.owner)
        found = [Spending("", each, month, totals.used(each), caps[each]) for each in caps]
    if _draws_on_budget(config, spender):
        found += await _budget(tx, config, spender.backend)
    return found


def first_reached(limits: list[Spending], *, for_call: bool = False) -> Spending | None:
    """Having no call minutes left stops nothing but calls."""
    reached = (each for each in limits if each.is_reached)
    return next((it for it in reached if for_call or it.measure != Measure.CALL_MINUTES), None)


async def what_stops_a_turn(tx: Transaction, config: Config, spender: Spender) -> Spending | None:
    """Near a limit on turns it locks that count, so that two cannot both take the last one."""
    limits = await limits_on(tx, config, spender)
    counts = [
        each.backend or spender.owner
        for each in limits
        if each.measure == Measure.TURNS and 0 < each.limit - each.used <= MOST_STARTING_AT_ONCE
    ]
    for name in counts:
        await tx.locks.count(name)
    return first_reached(await limits_on(tx, config, spender) if counts else limits)


async def tell_of_limits(tx: Transaction, config: Config, spender: Spender) -> None:
    """Once when a limit is near, and once when it is reached. Take no lock after it."""
    for each in await limits_on(tx, config, spender):
        topic = each.topic
        if each.is_near and not await tx.told.until(spender.owner, topic):
            others = await _owners_drawing_on(tx, config, each.backend) if each.backend else []
            for owner in sorted({spender.owner, *others}):  # One order, or two tellers deadlock.
                await notices.tell_once(tx, owner, topic, _news(each), LONGER_THAN_A_MONTH)


def describe_limit(limit: Spending) -> Phrase:
    amount = Phrase(f"measure.{limit.measure}", used=f"{limit.used:,}", limit=f"{limit.limit:,}")
    if limit.backend:
        return Phrase("usage.budget", backend=limit.backend, amount=amount)
    return Phrase("usage.own_limit", amount=amount)


def _news(limit: Spending) -> Phrase:
    state = describe_limit(limit)
    is_of_calls = limit.measure == Measure.CALL_MINUTES
    stop = Phrase("usage.calls_stop") if is_of_calls else Phrase("usage.answers_stop")
    if limit.is_reached:
        return Phrase("usage.reached", state=state, stop=stop)
    return Phrase("usage.near", state=state, stop=stop)


async def _budget(tx: Transaction, config: Config, backend: str) -> list[Spending]:
    month, budget = month_of(tx.now), config.backends[backend].budget
    if not (caps := budget.monthly):
        return []
    totals = await tx.ledger.of_backend(
        month, backend, with_own_keys=_counts_own_keys(config, backend)
    )
    return [Spending(backend, each, month, totals.used(each), caps[each]) for each in caps]


def _draws_on_budget(config: Config, spender: Spender) -> bool:
    return spender.payer is not Payer.OWNER or _counts_own_keys(config, spender.backend)


def _counts_own_keys(config: Config, name: str) -> bool:
    """Unless an own key takes the place of the operator's, any word would do to escape a budget."""
    backend = config.backends[name]
    replaces_ours = isinstance(backend, OpenAiBackend) and backend.api_key and not backend.headers
    return backend.budget.includes_own_keys or not replaces_ours


async def _owners_drawing_on(tx: Transaction, config: Config, backend: str) -> list[UserId]:
    return [
        owner.id
        for owner in await tx.owners.all()
        if owner.backend == backend
        and as_admitted(owner, config)
        and _draws_on_budget(config, spender_for(config, owner.id, backend, owner.token))
    ]
