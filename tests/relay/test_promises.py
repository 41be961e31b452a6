"""Whatever happens, in whatever order: visitors see only replies, and the owner wins."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from itertools import count

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from bridge.companions.errors import Moderated
from bridge.companions.protocol import ForOwner, ForOwnerKind
from bridge.core.events import ANSWERS, ON_BEHALF_OF
from bridge.core.limits import HOUR, MINUTE
from bridge.core.turns import ToolCall
from tests.relay.rig import ALICE, BOB, TOKEN, open_rig
from tests.support.replies import without_hint

LABEL = "🤖 Alice's AI companion: "
OWN_LABEL = "✍️ Alice: "
TAKEOVER = 30 * MINUTE
COMMANDS = ["!mode auto", "!mode draft", "!mode away 1m", "!resume", "!status", "!digest", "!oops"]


class Story:
    """Acts out the steps, and keeps its own account of what the visitor may be shown."""

    def __init__(self, rig, chat, outage):
        self.rig, self.chat = rig, chat
        self.permitted = set()
        self.drafted = {}
        self.resumed_at = []
        self._outage, self._is_down = outage, False
        self._numbers = count()
        rig.companion.script = self._reply

    def _reply(self, question):
        if "forbidden" in question:
            raise Moderated
        text = f"reply {next(self._numbers)}."
        self.permitted.add(LABEL + text)
        return text

    async def visitor(self, text):
        await self.chat.write(text)

    async def owner(self, text):
        await self.chat.owner_writes(text)
        self._note(text)

    async def command(self, text):
        await self.rig.command(text)
        self._note(text)

    def _note(self, text):
        if text == "!resume":
            self.resumed_at.append(self.rig.clock())

    async def judge(self, word):
        for draft in self.rig.drafts()[-1:]:
            self.drafted.setdefault(draft.id, word)
            if word in "👍👎":
                await self.rig.react(draft, word)
            else:
                self.permitted.add(OWN_LABEL + word)
                await self.rig.reply(draft, word)

    async def aside(self, _):
        if (chat_info := self.rig.companion.chat_info) and not self._is_down:
            name = str(next(self._numbers))
            await self.rig.host.use_tool(
                chat_info, ToolCall(name, "notify_owner", {"note": "psst"})
            )
            await self.rig.host.pass_to_owner(
                chat_info, ForOwner(name, ForOwnerKind.UNPROMPTED, "psst")
            )
            await self.rig.sync()

    async def backend(self, is_prompt):
        gate = self.rig.companion.gate
        gate.open() if is_prompt else gate.close()
        await self.rig.sync()

    async def homeserver(self, takes_replies):
        self.chat.room.sends_left = float("inf") if takes_replies else 0

    async def bridge(self, is_up):
        if is_up:
            await self._outage.aclose()
        elif not self._is_down:
            await self._outage.enter_async_context(self.rig.down())
        self._is_down = not is_up

    async def wait(self, duration):
        # A homeserver that stays down would be tried once a minute.
        await self.homeserver(takes_replies=True)
        await self.rig.advance(duration)

    def check_that_visitors_see_only_replies(self):
        shown = [without_hint(reply.body) for reply in self.chat.replies()]
        assert set(shown) <= self.permitted
        assert all(reply.content[ON_BEHALF_OF] == ALICE for reply in self.chat.replies())
        for draft in self.rig.drafts():
            if self.drafted.get(draft.id) != "👍":
                assert LABEL + draft.body.split("\n> ")[-1].split("\n")[0] not in shown

    def check_that_the_owner_wins(self):
        may_answer, wrote_at, answered = set(), None, []
        for event in self.chat.room.timeline:
            if ANSWERS in event.content:
                assert set(event.content[ANSWERS]) <= may_answer
                answered += event.content[ANSWERS]
            elif event.sender == BOB:
                if wrote_at is None or event.at >= wrote_at + TAKEOVER or self._resumed(wrote_at):
                    may_answer.add(event.id)
            elif not event.body.startswith("!"):
                may_answer, wrote_at = set(), event.at
        assert len(answered) == len(set(answered))

    def _resumed(self, since):
        return any(moment > since for moment in self.resumed_at)


def acts(act, *arguments):
    return [(act.__name__, argument) for argument in arguments]


# Whatever is listed more often happens more often.
steps = st.sampled_from(
    [
        *acts(Story.visitor, *["hello"] * 7, "forbidden", "!status", "!send"),
        *acts(Story.owner, *["I'm here"] * 3, "!resume"),
        *acts(Story.command, *COMMANDS),
        *acts(Story.judge, "👍", "👍", "👎", "my own words"),
        *acts(Story.aside, None),
        *acts(Story.backend, False, False, True),
        *acts(Story.homeserver, False),
        *acts(Story.bridge, False, True, True),
        *acts(Story.wait, 2 * MINUTE, HOUR, HOUR),
    ]
)


async def act_out(directory, is_linked, script):
    async with open_rig(directory) as rig, AsyncExitStack() as outage:
        await rig.command(f"!login {TOKEN}")
        story = Story(rig, await rig.chat(is_linked=is_linked), outage)
        for act, argument in [*script, ("bridge", True), ("backend", True), ("wait", HOUR)]:
            await getattr(story, act)(argument)
        story.check_that_visitors_see_only_replies()
        story.check_that_the_owner_wins()
        assert not rig.notices("Something went wrong")


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    phases=[Phase.generate],  # Shrinking a story takes minutes.
    suppress_health_check=[HealthCheck.too_slow],
)
@given(
    is_linked=st.booleans(),
    mode=st.sampled_from(["auto", "draft"]),
    script=st.lists(steps, min_size=15, max_size=25),
)
def test_visitors_see_only_replies_and_the_owner_wins(
    empty_store, tmp_path_factory, is_linked, mode, script
):
    directory = shutil.copytree(empty_store, tmp_path_factory.mktemp("story") / "data")
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(act_out(directory, is_linked, [("command", f"!mode {mode}"), *script]))
