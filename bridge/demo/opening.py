"""What the owner does before the demo begins, by the same commands as anyone."""

from bridge.core.ids import RoomId, UserId
from bridge.demo.client import Client
from bridge.demo.phrases import says
from bridge.demo.rooms import People, Rooms
from bridge.demo.scene import DemoError
from bridge.demo.source import Source

_COMMAND_SECONDS = 120
"""At `!login`, the bridge tries a silent backend three times before it answers."""


async def open_linked(people: People, source: Source) -> Rooms:
    """The bot is not in the chat: the bridge answers there as one of the owner's devices."""
    control = await _enrol(people, source)
    answer = await _command(people.owner, people.bot, control, "!link")
    if not says(answer, "link.done"):
        raise DemoError(f"The owner could not link. The bot said:\n{answer}")
    return Rooms(people, control, await _open_chat(people), answerer=people.owner.id)


async def open_invited(people: People, source: Source) -> Rooms:
    """The owner invites the bot into the chat, and it answers as itself."""
    control = await _enrol(people, source)
    chat = await _open_chat(people, people.bot)
    await people.owner.until(
        lambda: any(says(post.text, "room.answering") for post in people.owner.posts.values())
    )
    return Rooms(people, control, chat, answerer=people.bot)


async def _enrol(people: People, source: Source) -> RoomId:
    control = await people.owner.open_room(people.bot)
    login = f"!login {source.token or source.backend.type}"
    answer = await _command(people.owner, people.bot, control, login)
    if not says(answer, "login.done"):
        reason = answer.splitlines()[0]
        raise DemoError(
            f"The owner could not log in with {source.options}. The bot said:\n{reason}"
        )
    if source.persona:
        await _command(people.owner, people.bot, control, f"!persona {source.persona}")
    return control


async def _open_chat(people: People, *others: UserId) -> RoomId:
    chat = await people.owner.open_room(people.visitor.id, *others)
    await people.visitor.until(lambda: people.visitor.members(chat) >= {people.visitor.id, *others})
    return chat


async def _command(owner: Client, bot: UserId, control: RoomId, text: str) -> str:
    before = len(owner.heard(bot, control))
    await owner.say(control, text)

    def answers() -> list[str]:
        texts = [post.text for post in owner.heard(bot, control)[before:]]
        return [each for each in texts if not says(each, "greeting.newcomer", "greeting.owner")]

    return (await owner.until(answers, _COMMAND_SECONDS))[0]
