"""What the owner does before the demo begins, by the same commands as anyone."""

from bridge.core.ids import RoomId
from bridge.demo.rooms import People, Rooms
from bridge.demo.scene import DemoError, says
from bridge.demo.source import Source

_COMMAND_SECONDS = 120
"""At `!login`, the bridge tries a silent backend three times before it answers."""


async def open_rooms(people: People, source: Source, *, is_linked: bool) -> Rooms:
    """The bridge answers in the chat as one of the owner's devices, or else as the invited bot."""
    owner, visitor = people.owner, people.visitor
    control = await _enrol(people, source)
    if is_linked and not says(answer := await _command(people, control, "!link"), "link.done"):
        raise DemoError(f"The owner could not link. The bot said:\n{answer}")
    invited = [visitor.id] if is_linked else [visitor.id, people.bot]
    chat = await owner.open_room(*invited)
    await visitor.until(lambda: visitor.members(chat) >= set(invited))
    if not is_linked:
        posts = owner.posts.values()
        await owner.until(lambda: any(says(it.text, "room.answering") for it in posts))
    return Rooms(people, control, chat, answerer=owner.id if is_linked else people.bot)


async def _enrol(people: People, source: Source) -> RoomId:
    control = await people.owner.open_room(people.bot)
    login = f"!login {source.token or source.backend.type}"
    answer = await _command(people, control, login)
    if not says(answer, "login.done"):
        reason = answer.splitlines()[0]
        raise DemoError(
            f"The owner could not log in with {source.options}. The bot said:\n{reason}"
        )
    if source.persona:
        await _command(people, control, f"!persona {source.persona}")
    return control


async def _command(people: People, control: RoomId, text: str) -> str:
    owner, bot = people.owner, people.bot
    before = len(owner.heard(bot, control))
    await owner.say(control, text)

    def answers() -> list[str]:
        texts = [post.text for post in owner.heard(bot, control)[before:]]
        return [each for each in texts if not says(each, "greeting.newcomer", "greeting.owner")]

    return (await owner.until(answers, _COMMAND_SECONDS))[0]
