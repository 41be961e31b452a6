"""The file that a `!note` is about: finding it, fetching it and having it read.

Each of these uses the network, so call it outside the transaction.
"""

from dataclasses import dataclass

from bridge.children import ChildFailed, Children
from bridge.commands.request import Refusal, Request
from bridge.core.events import Edit, Event, Locked, Message
from bridge.core.ids import EventId
from bridge.core.media import Attachment, File
from bridge.knowledge import documents
from bridge.knowledge.documents import Document, Flaw
from bridge.matrix.errors import Denied, MatrixError
from bridge.relay.intake.control_rooms import could_be_forged
from bridge.store.queries.note_pieces import PIECE_LENGTH
from bridge.texts import Phrase, lines

_READERS = Children(
    at_once=2, megabytes=documents.MAX_MEGABYTES, cpu_seconds=documents.MAX_CPU_SECONDS
)


@dataclass(frozen=True, slots=True)
class Source:
    origin: EventId
    """The message with the command, before any edit."""
    attached: Message | None = None
    """The attachment whose caption it is, or to which it replies."""


async def source_of(request: Request) -> Source:
    said = request.said
    if said.about is None or said.card:
        return Source(said.event)
    own = await _look_up(request, said.event)
    about = own if said.about == said.event else await _look_up(request, said.about)
    attached = about if isinstance(about, Message) and about.is_attachment else None
    return Source(own.target if isinstance(own, Edit) else said.event, attached)


async def document_in(request: Request, message: Message) -> Attachment:
    roster = await request.services.bot.rosters.get(request.room.id)
    if message.sender != request.sender or could_be_forged(message, roster):
        raise _refusal(Phrase("document.not_yours"))
    if message.document is None:
        raise _refusal(Phrase("document.no_file"))
    return message.document


async def read(request: Request, attachment: Attachment) -> Document:
    try:
        data = await request.services.bot.download(attachment, documents.MAX_BYTES)
    except MatrixError as error:
        if isinstance(error, Denied) and "too large" in str(error):
            raise _refusal(Phrase("document.too_large", most=documents.MAX_BYTES >> 20)) from None
        raise _refusal(Phrase("document.unfetched")) from None
    file, keys = File(attachment.name, attachment.mime, data), request.services.keys(request.owner)
    try:
        found = await _READERS.run(documents.read_in_background, file, keys, PIECE_LENGTH)
    except ChildFailed:
        raise _refusal(Phrase("document.too_costly")) from None
    if isinstance(found, Flaw):
        pages, characters = f"{documents.MAX_PAGES:,}", f"{documents.MAX_CHARACTERS:,}"
        raise _refusal(Phrase(f"document.flaw.{found}", pages=pages, characters=characters))
    return found


async def _look_up(request: Request, event: EventId) -> Event | None:
    try:
        found = await request.services.bot.look_up(request.room.id, event)
    except MatrixError:
        raise Refusal(Phrase("note.unfetched")) from None
    if isinstance(found, Locked):
        raise Refusal(Phrase("note.unfetched"))
    return found


def _refusal(cause: Phrase) -> Refusal:
    return Refusal(lines(cause, Phrase("document.nothing_kept")))
