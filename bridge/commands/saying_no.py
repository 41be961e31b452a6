"""An owner's "no" stands: nothing that they said before it may take effect after it."""

from datetime import datetime

from bridge.commands.request import Request
from bridge.core.limits import DAY
from bridge.core.stops import asks_to_stop
from bridge.core.syntax import STOPS, parse_switch
from bridge.core.vocabulary import spellings

_SETTINGS = (
    *("on", "resume", "mode", "allow", "unlist", "audience", "hours", "away", "recap"),
    *("strangers", "bridged", "circle", "calendar", "calls"),
)
_TOPIC = "said no"
_REMEMBERED_FOR = DAY


def may_undo_a_no(request: Request) -> bool:
    """It is not run after something that was said later, as happens when a key comes late."""
    return request.invocation.name in _SETTINGS and not _takes_something_back(request)


async def remember_if_a_no(request: Request) -> None:
    """A message that cannot be read may have been one."""
    name, said = request.invocation.name, request.said
    if name:
        is_a_no = name in (*STOPS, "block", "unnote") or _takes_something_back(request)
    else:
        is_a_no = not said.text or asks_to_stop(said.text)
    if is_a_no and request.enrolment and not await has_said_no_since(request, said.sent_at):
        tx = await request.transaction()
        if await tx.owners.get(request.sender):
            await tx.told.remember(request.sender, _TOPIC, said.sent_at + _REMEMBERED_FOR)


async def has_said_no_since(request: Request, moment: datetime) -> bool:
    """The moment must lie within the last day."""
    until = await (await request.transaction()).told.until(request.sender, _TOPIC)
    return until is not None and until - _REMEMBERED_FOR > moment


def _takes_something_back(request: Request) -> bool:
    name, text = request.invocation.name, request.argument.lower()
    if name == "circle":  # Chinese may set no spaces, and a name may hold either word.
        words = text.split() if text.isascii() else text
        adds, removes = (any(it in words for it in spellings(verb)) for verb in ("add", "remove"))
        return removes and not adds
    is_off = parse_switch(request.words) is False
    return is_off and name in ("calendar", "calls", "recap", "strangers", "bridged")
