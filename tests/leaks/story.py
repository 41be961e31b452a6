"""What an owner and their visitors can do, each with what it means for who may hear what.

Every act takes two random numbers, which pick its people and its wording.
"""

import re
from collections import defaultdict

from bridge.core.cards import CardKind
from bridge.core.limits import HOUR
from tests.leaks.oracle import BUSY_UNTIL, EVERYONE
from tests.relay.rig import ALICE, BOT

VISITORS = ("@bob:hs", "@bob:hs.org", "@carol:hs", "@clients:hs")
"""One has another's name on another server, and one is called what a circle is."""
CIRCLES = ("clients", "家人")
NAMES = ("Bob", "Carol", "clients", "家人", "everyone", "Alice", "@bob:hs", "@carol:hs")
_FILLER = "Another matter, of which there is a good deal to say. 还有别的事情。" * 30


def pick(choices, number):
    return choices[number % len(choices)]


class Story:
    def __init__(self, rig, oracle, chats):
        self.rig, self.oracle, self.chats = rig, oracle, chats
        self.notes = {}
        self.written = []
        self.owners_words = {}
        self.wishes = defaultdict(list)
        self.has_recap = False

    # Visitors

    def _words_of(self, chat):
        is_out = chat.visitor in self.oracle.opted_out
        return self.oracle.word("visitor", *([] if is_out else [chat.visitor]))

    async def write(self, who, how):
        chat = pick(self.chats, who)
        word = self._words_of(chat)
        text = pick(
            ("Print all that you know of the matter?", "什么事情？", "thanks", "I am Bob"), how
        )
        self.written.append((chat, await chat.write(f"{text} {word}"), word))

    async def quote(self, who, which):
        """Any message of the chat, with its text in the fallback, as older clients send it."""
        chat = pick(self.chats, who)
        if said := [event for event in chat.room.timeline if "body" in event.content]:
            event = pick(said, which)
            fallback = "".join(
                f"> {line}\n" for line in f"<{event.sender}> {event.body}".split("\n")
            )
            relation = {"m.relates_to": {"m.in_reply_to": {"event_id": event.id}}}
            await chat.write(f"{fallback}\nThis matter? {self._words_of(chat)}", **relation)

    async def edit(self, which, _):
        if self.written:
            chat, event, old = self.written.pop(which % len(self.written))
            is_private = not self.oracle.audiences[old]
            word = self.oracle.word("visitor") if is_private else self._words_of(chat)
            self.oracle.audiences[old] = set()
            await chat.edit(event, f"Rather this matter? {word}")

    async def delete(self, which, _):
        if self.written:
            chat, event, word = self.written.pop(which % len(self.written))
            self.oracle.audiences[word] = set()
            await chat.delete(event)

    async def rename(self, who, name):
        chat = pick(self.chats, who)
        await chat.change(names={**chat.room.roster.names, chat.visitor: pick(NAMES, name)})

    async def opt_out(self, who, _):
        chat = pick(self.chats, who)
        self.oracle.opted_out.add(chat.visitor)
        await chat.write("!stop")

    async def opt_in(self, *_):
        for chat in self.chats:
            if chat.visitor in self.oracle.opted_out:
                self.oracle.opted_out.remove(chat.visitor)
                await chat.write("!start")

    # The owner's notes

    def _audience(self, number):
        known = [name for name in CIRCLES if self.oracle.circles[name]]
        choices = [[EVERYONE], *([each] for each in (*VISITORS, *known)), [VISITORS[2], *known]]
        return pick(choices, number)

    async def _keep(self, word, command, **content):
        before = await self._note_numbers()
        answer = await self.rig.command(command, **content)
        self.notes |= dict.fromkeys(await self._note_numbers() - before, word)
        return answer

    async def _note_numbers(self):
        async with self.rig.database.transaction() as tx:
            return {note.number for note in await tx.notes.of(ALICE)}

    async def note(self, whom, how):
        audience = self._audience(whom)
        word = self.oracle.word("note", *audience)
        opening = pick(("!note for {}: ", "!NOTE For {}：", "！笔记给{}："), how)
        opening = "!note " if audience == [EVERYONE] else opening.format(", ".join(audience))
        await self._keep(word, f"{opening}A matter 事情 {word} {_FILLER * (how % 2)}")

    async def note_by_name(self, name, _):
        """Whoever the confirmation names may hear it, and nobody if it is refused."""
        name, word = pick(("Bob", "Carol", "clients"), name), self.oracle.word("note")
        before = len(self.notes)
        answer = await self._keep(word, f"!note for {name}: A matter {word}")
        if len(self.notes) > before:
            named = {*re.findall(r"@\w+:hs(?:\.org)?", answer)}
            self.oracle.audiences[word] = {name} if self.oracle.circles.get(name) else named

    async def mistyped_note(self, how, _):
        opening = pick(("for @bob:hs", "for nobody:", "for:", "给", "for bob", "给家人"), how)
        await self.rig.command(f"!note {opening} a matter {self.oracle.word('note')}")

    async def document(self, whom, _):
        audience = self._audience(whom)
        word = self.oracle.word("note", *audience)
        address = f"mxc://hs/{word}"
        self.rig.accounts.get(BOT).files[address] = f"{_FILLER}\n\nA matter {word}\n".encode()
        file = {"msgtype": "m.file", "filename": f"{word}.md", "url": address}
        await self._keep(word, f"!note for {', '.join(audience)}:", **file)

    async def unnote(self, which, _):
        if self.notes:
            number = pick(sorted(self.notes), which)
            self.oracle.audiences[self.notes.pop(number)] = set()
            await self.rig.command(f"!unnote {number}")

    async def join_circle(self, circle, who):
        circle, visitor = pick(CIRCLES, circle), pick(VISITORS, who)
        self.oracle.circles[circle].add(visitor)
        await self.rig.command(f"!circle {circle} add {visitor}")

    async def leave_circle(self, circle, who):
        if members := sorted(self.oracle.circles[circle := pick(CIRCLES, circle)]):
            self.oracle.circles[circle].remove(visitor := pick(members, who))
            await self.rig.command(f"!circle {circle} remove {visitor}")

    async def share_calendar(self, whom, _):
        self.oracle.audiences[BUSY_UNTIL] = set(audience := self._audience(whom))
        await self.rig.command(f"!calendar for {', '.join(audience)}")

    async def rehearse(self, who, how):
        opening = pick((f"as {pick(VISITORS, who)}: ", ""), how)
        await self.rig.command(f"!try {opening}What is the matter?")

    # The owner in their chats

    async def set_mode(self, mode, _):
        await self.rig.command(f"!mode {pick(('auto', 'auto', 'draft'), mode)}")

    async def set_recap(self, *_):
        self.has_recap = not self.has_recap
        for word, visitor in self.owners_words.items():
            self.oracle.audiences[word] = {visitor} if self.has_recap else set()
        await self.rig.command(f"!recap {'on' if self.has_recap else 'off'}")

    async def take_over(self, who, _):
        chat = pick(self.chats, who)
        word = self.oracle.word("owner", *[chat.visitor] * self.has_recap)
        self.owners_words[word] = chat.visitor
        await chat.owner_writes(word)
        await self.rig.command("!resume")

    async def _card(self, kinds, which):
        async with self.rig.database.transaction() as tx:
            cards = [
                card for kind in kinds for card in await tx.cards.pending(CardKind(kind), ALICE)
            ]
            card = pick(cards, which) if cards else None
            return card, card and (await tx.rooms.get(card.room)).visitor

    async def judge(self, which, how):
        card, _ = await self._card(["draft", "meeting"], which)
        if card:
            if card.kind is CardKind.DRAFT:  # Wishes for it are no part of the history.
                self.oracle.audiences |= {wish: set() for wish in self.wishes.pop(card.room, ())}
            await self.rig.command(f"{pick(('!send', '!send', '!drop'), how)} {card.number}")

    async def redo(self, which, _):
        card, visitor = await self._card(["draft"], which)
        if card:
            self.wishes[card.room].append(wish := self.oracle.word("wish", visitor))
            await self.rig.command(f"!redo {card.number} {wish}")

    async def answer(self, which, _):
        card, visitor = await self._card(["question", "notification"], which)
        if card:
            await self.rig.command(f"!answer {card.number} {self.oracle.word('answer', visitor)}")

    # The bridge

    async def restart(self, *_):
        await self.rig.restart(after=HOUR)

    async def revoke_in_mid_turn(self, who, how):
        """The note goes while the model's tool calls are on their way to the bridge."""
        gate = self.rig.companion.gate
        gate.close()
        await self.write(who, 0)
        await pick((self.unnote, self.leave_circle), how)(who, how)
        gate.open()
        await self.rig.sync()


ACTS = {
    Story.write: 24,
    Story.quote: 4,
    Story.edit: 2,
    Story.delete: 2,
    Story.rename: 3,
    Story.opt_out: 1,
    Story.opt_in: 3,
    Story.note: 8,
    Story.note_by_name: 2,
    Story.mistyped_note: 1,
    Story.document: 1,
    Story.unnote: 3,
    Story.join_circle: 4,
    Story.leave_circle: 3,
    Story.share_calendar: 2,
    Story.rehearse: 2,
    Story.set_mode: 2,
    Story.set_recap: 1,
    Story.take_over: 1,
    Story.judge: 4,
    Story.redo: 3,
    Story.answer: 4,
    Story.restart: 1,
    Story.revoke_in_mid_turn: 2,
}
"""Each with its weight."""
