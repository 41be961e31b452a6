"""The companion puts a meeting to its owner. Only their 👍 books it, in `commands/meetings.py`."""

from bridge.companions.protocol import Tool
from bridge.core.cards import CardKind
from bridge.core.conversations import from_visitor
from bridge.core.limits import DAY, HOUR
from bridge.core.names import tidy_name
from bridge.core.turns import ToolResult
from bridge.knowledge.calendars.intervals import Interval
from bridge.knowledge.calendars.proposals import Proposal, proposal_on
from bridge.relay import notices
from bridge.relay.calendars import HORIZON, may_learn_free_times, time_phrase, today
from bridge.relay.notices.drafts import quotation
from bridge.relay.tools.calling import card_for_owner
from bridge.relay.tools.definition import ToolDefinition, ToolRequest, parameters, text_in
from bridge.relay.tools.times import UNKNOWN, day_name, moment_in, zone_sentence
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation, lines

NAME = "propose_meeting"
LONGEST_MEETING = DAY
LONGEST_TOPIC = 200
_BUSY = ToolResult(
    ok=False, text="Not proposed: the owner is busy then. Use free_times, and offer another time."
)


async def check(request: ToolRequest) -> ToolResult:
    proposal, owner = _proposal(request), request.conversation.owner
    assert owner, "the tool is offered for an owner"
    if isinstance(proposal, ToolResult):
        return proposal
    busy = await request.knowledge.calendars.busy_times(owner)
    if busy is None:
        return UNKNOWN
    return _BUSY if any(map(proposal.time.overlaps, busy)) else ToolResult(ok=True, text="")


async def propose(tx: Transaction, request: ToolRequest) -> ToolResult:
    proposal, conversation = _proposal(request), request.conversation
    if isinstance(proposal, ToolResult):
        return proposal
    room, zone = conversation.room, conversation.rules.zone
    time = time_phrase(proposal.time, zone)
    proposed = ToolResult(
        ok=True,
        text=f"The owner has been asked about {time.plain()}. Nothing is agreed yet: tell the "
        "visitor so. They will get a message here once the owner has decided.",
    )
    waiting = map(proposal_on, await tx.cards.open_in(room.key, CardKind.MEETING))
    if any(each and each.time == proposal.time for each in waiting):
        return proposed
    card = await card_for_owner(tx, request, NAME, CardKind.MEETING, proposal.as_text(zone))
    if card is None:
        return ToolResult(ok=False, text="Not proposed: the owner was asked too often.")
    who, topic = notices.visitor_link(room), Quotation(proposal.topic)
    shown = Phrase("meeting.shown", who=who, time=time, topic=topic, number=card.number)
    # The model may have misread the time, so the owner sees what was really written.
    said = [quotation(room, messages)] if (messages := from_visitor(conversation.messages)) else []
    await notices.tell(tx, room.person, lines(*said, shown), card.id)
    return proposed


def _proposal(request: ToolRequest) -> Proposal | ToolResult:
    """A result, if the arguments will not do."""
    arguments, rules = request.arguments, request.conversation.rules
    zone, earliest = rules.zone, today(request.now, rules.zone)
    start = moment_in(arguments.get("start"), zone)
    end = start and moment_in(arguments.get("end"), zone, today(start, zone))
    topic = tidy_name(text_in({"topic": arguments.get("topic")}, "topic"), LONGEST_TOPIC).strip()
    if not (start and end):
        mend = (
            f"Give start and end as YYYY-MM-DD HH:MM. {zone_sentence(rules)} For another zone, or "
            "in an hour when the clocks change, add the offset, such as +02:00."
        )
    elif not start < end or end - start > LONGEST_MEETING:
        mend = f"The end must come after the start, by at most {LONGEST_MEETING // HOUR} hours."
    elif start < request.now or today(start, zone) > earliest + HORIZON:
        mend = (
            f"The start must be still to come, and no later than {earliest + HORIZON}. It is now "
            f"{day_name(earliest)} {request.now.astimezone(zone):%H:%M}."
        )
    elif not topic:
        mend = "Give a topic."
    else:
        return Proposal(Interval(start, end), topic)
    return ToolResult(ok=False, text=f"Not proposed. {mend}")


TOOL = ToolDefinition(
    Tool(
        NAME,
        "Ask the person you represent to confirm a meeting with the visitor, once the visitor has "
        "chosen a free time. It books nothing by itself.",
        parameters(
            start="As YYYY-MM-DD HH:MM, in the owner's time zone.",
            end="As YYYY-MM-DD HH:MM.",
            topic="A few words, in the visitor's language.",
        ),
    ),
    may_learn_free_times,
    read=check,
    act=propose,
)
