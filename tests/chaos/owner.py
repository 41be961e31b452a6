"""An owner during a run: they read their control room, judge drafts, answer, and say no."""

import asyncio
import random
import re
from itertools import cycle

from tests.chaos.orders import (
    DRAFT,
    OFF,
    PAUSE,
    QUESTION,
    RESTORED,
    SIGNED_OUT,
    TAKEOVER,
    UNREADABLE,
)
from tests.chaos.words import replies_in, word, words_in

PAUSE_ONE = "!pause of one chat"
NOES = (OFF, PAUSE, PAUSE_ONE, TAKEOVER)
_PATIENCE = 240
_GLANCE = 0.2


class Owner:
    def __init__(self, rig, person, control_room, token, place):
        self.person, self.control_room, self.token = person, control_room, token
        self.conversations = []
        self.recoveries = 0
        self.is_closing = False
        """They then send every draft, and answer no more questions."""
        self._rig, self._serials = rig, rig.script.serials
        self._dice = random.Random(f"{rig.script.seed} {place}")
        self._notices, self._questions = [], {}
        self._duties = set()
        self._one_duty, self._one_look = asyncio.Lock(), asyncio.Lock()
        self._tasks = self._manner = self._verdicts = None

    @property
    def is_idle(self):
        return not self._duties

    async def command(self, text, answer):
        """A restore may swallow it. Gives the notice that ended the wait."""
        since = len(self._notices)
        await self._say(text)
        return await self._hear(f"{answer}|{RESTORED}|{UNREADABLE}", since)

    async def link(self):
        since = len(self._notices)
        await self._say("!link")
        if code := re.search(r"enter the code (\S+)", await self._hear("code|Linked", since)):
            self._rig.servers.mas.approve(code[1], self.person.id)
        await self._hear(r"Linked\.", since)

    async def write_notes(self):
        """One for everyone, one for a circle of two, and one for each visitor."""
        visitors = [each.visitor for each in self.conversations]
        await self._say(f"!circle friends add {' '.join(visitors[:2])}")
        for audience in ("everyone", "friends", *visitors):
            await self._say(f"!note for {audience}: N{next(self._serials)}")

    async def catch_up(self):
        """Notices keep their order, so this one's coming shows that none is still due."""
        await self.command("!takeover", "^When you write in a chat")

    async def attend(self, manner):
        self._manner, self._verdicts = manner, cycle(manner.verdicts)
        async with asyncio.TaskGroup() as self._tasks:
            while True:
                await self._look()
                await asyncio.sleep(manner.glance)

    def say_no(self, kind, conversation):
        """And yes again, after a while. One who is busy with another no says nothing."""
        if not self._one_duty.locked():
            self._begin(self._keep_silent(kind, conversation))

    def _begin(self, duty):
        self._duties.add(task := self._tasks.create_task(duty))
        task.add_done_callback(self._duties.discard)

    async def _say(self, text, room=None):
        async with self.person.is_busy:
            await self.person.say(room or self.control_room, text)

    async def _hear(self, pattern, since):
        async with asyncio.timeout(_PATIENCE):
            while True:
                await self._look()
                if found := [each for each in self._notices[since:] if re.search(pattern, each)]:
                    return found[0]
                await asyncio.sleep(_GLANCE)

    async def _look(self):
        async with self._one_look:
            async with self.person.is_busy:
                news = await self.person.news()
            for post in news:
                if post.sender != self.person.id:
                    self._notices.append(post.text)
                    if self._tasks and (duty := self._duty_for(post)):
                        self._begin(duty)

    def _duty_for(self, post):
        text = post.text
        if draft := re.search(DRAFT, text):
            return self._judge(post, draft[1], text[draft.end() :].split("\n👍")[0])
        if question := re.search(QUESTION, text):
            self._questions[question[1]] = words_in(text, "U")[0][0]
            return self._answer(question[1])
        if unsent := re.search(r"(?s)your word on number (\d+):.*waiting again", text):
            return self._answer(unsent[1])
        if "Shall I keep this as a note" in text:
            return self._react(post, "👍")
        if RESTORED in text or SIGNED_OUT in text or UNREADABLE in text:
            self.person.discard_room_key(self.control_room)
            self.recoveries += 1
            return self._recover(must_link=SIGNED_OUT in text)
        return None

    async def _react(self, post, emoji):
        async with self.person.is_busy:
            await self.person.react(self.control_room, post.id, emoji)

    async def _judge(self, post, number, draft):
        verdict, serial = "!send" if self.is_closing else next(self._verdicts), next(self._serials)
        if not verdict.startswith("!"):
            return await self._react(post, verdict)
        conversation = (words_in(draft, "A") or words_in(draft, "W"))[0][0]
        rest = {
            "!say": " ".join(draft.replace(replies_in(draft)[0], f"R{serial}").split()),
            "!redo": word("V", conversation, serial),
        }
        return await self._say(f"{verdict} {number} {rest.get(verdict, '')}".strip())

    async def _answer(self, number):
        conversation = self._questions[number]
        await asyncio.sleep(self._dice.uniform(0, self._manner.longest_delay))
        if not self.is_closing:
            await self._say(f"!answer {number} {word('W', conversation, next(self._serials))}")

    async def _keep_silent(self, kind, conversation):
        whom = f" {conversation.visitor}" if kind in (PAUSE_ONE, TAKEOVER) else ""
        async with self._one_duty:
            if kind == TAKEOVER:
                own = word("O", conversation.number, next(self._serials))
                await self._say(own, conversation.room)
            else:
                await self._say("!off" if kind == OFF else f"!pause{whom}")
            await asyncio.sleep(self._manner.silence)
            if kind == OFF:
                await self.command("!on", "Answering is on")
            else:
                await self.command(f"!resume{whom}", "^Resumed")

    async def _recover(self, *, must_link):
        """As the notice asks. The backup may hold a pause, and a lost key may have caused one."""
        async with self._one_duty:
            if must_link:
                await self.link()
            await self._rig.sync_visitors(self)
            await self._say("!status")
            await self._say("!resume")
            await self.command("!on", "Answering is on")
