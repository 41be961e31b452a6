"""What the link page says in each of its states."""

import math
from dataclasses import dataclass
from datetime import timedelta

from bridge.core.ids import server_of
from bridge.core.tickets import Outcome, Ticket
from bridge.texts import Phrase, lines
from bridge.texts.times import duration_phrase
from bridge.web.pages import Page, Problem


@dataclass(frozen=True, slots=True)
class Ways:
    """How a homeserver lets people sign in."""

    takes_password: bool
    sign_on_url: str | None
    host: str | None
    """Where it is, unless it is the bot's own."""


def sign_in(ticket: Ticket, ways: Ways | None) -> Page:
    """Without `ways` it offers the password, so that an outage does not take the form away."""
    name, problem = server_of(ticket.owner), _problem(ticket)
    server: Phrase | str = name
    if ways and ways.host not in (None, name):
        server = Phrase("page.server_at", name=name, host=ways.host or "")
    has_form = ways is None or ways.takes_password
    page = Page(Phrase("page.title"))
    if problem and not (has_form and problem.is_about_the_field):
        page.problem(problem)
        problem = None
    page.text(Phrase("page.purpose", owner=ticket.owner)).text(Phrase("link.access"), "note")
    if ways is None:
        page.text(Phrase("page.ways_unknown", server=server))
    elif ways.sign_on_url:
        page.button(Phrase("page.sso", server=name), ways.sign_on_url)
    elif not has_form:
        page.text(Phrase("page.no_way", server=server), "note")
    if has_form:
        page.password_form(ticket.owner, Phrase("page.password_note", server=server), problem)
    return page


def recovery_key(ticket: Ticket) -> Page:
    page = Page(Phrase("page.verify_title")).text(Phrase("page.verify"))
    return page.recovery_key_form(_problem(ticket))


def checking() -> Page:
    return Page(Phrase("page.checking_title"), refresh=1).text(Phrase("page.checking"))


def first_sync() -> Page:
    return Page(Phrase("page.first_sync_title"), refresh=2).text(Phrase("page.first_sync"))


def done(*, is_verified: bool) -> Page:
    text = Phrase("page.done_verified") if is_verified else Phrase("page.done")
    return Page(Phrase("page.done_title")).text(text)


def expired() -> Page:
    return Page(Phrase("page.expired_title"), 404).text(Phrase("page.expired"))


def used_up() -> Page:
    return Page(Phrase("page.expired_title")).problem(Problem(Phrase("page.used_up"), 404))


def needs_tls() -> Page:
    return Page(Phrase("page.needs_tls_title"), 403).text(Phrase("page.needs_tls"))


def unavailable() -> Page:
    return Page(Phrase("page.checking_title"), 503, refresh=5).text(Phrase("page.unavailable"))


def _problem(ticket: Ticket) -> Problem | None:
    if (result := ticket.result) is None:
        return None
    server, left = server_of(ticket.owner), Phrase("page.attempts_left", count=ticket.attempts_left)
    match result.outcome:
        case Outcome.WRONG_PASSWORD:
            return Problem(lines(Phrase("page.wrong_password"), left), 403)
        case Outcome.REFUSED:
            text = Phrase("page.refused", server=server, cause=result.detail)
            return Problem(lines(text, left), 403, is_about_the_field=False)
        case Outcome.SOMEONE_ELSE:
            text = Phrase("page.someone_else", who=result.detail, owner=ticket.owner)
            return Problem(lines(text, left), 403, is_about_the_field=False)
        case Outcome.WRONG_KEY:
            return Problem(lines(Phrase(f"recovery.{result.detail}"), left), 400)
        case Outcome.UNUSABLE_KEY:
            return Problem(Phrase(f"recovery.{result.detail}"), 400)
        case Outcome.TOO_LONG:
            return Problem(Phrase("page.too_long"), 400)
        case Outcome.RATE_LIMITED:
            return _outage(Phrase("page.rate_limited", server=server), result.wait)
        case Outcome.UNREACHABLE:
            text = Phrase("page.unreachable", server=server, cause=result.detail)
            return _outage(text, result.wait)
        case Outcome.CHECKING | Outcome.SIGNED_IN | Outcome.DEVICE_SIGNED:
            return None


def _outage(cause: Phrase, wait: timedelta) -> Problem:
    """The wait is rounded up, since a try that comes a moment early is refused again."""
    seconds = wait.total_seconds()
    step = 60 if seconds > 60 else 5
    rounded = duration_phrase(timedelta(seconds=math.ceil(seconds / step) * step))
    advice = Phrase("page.retry_in", wait=rounded) if seconds else Phrase("page.retry_now")
    return Problem(lines(cause, advice), 503)
