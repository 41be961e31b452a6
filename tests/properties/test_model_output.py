"""However a model's text is cut into chunks, a visitor sees only its answer."""

import asyncio
from functools import partial
from itertools import accumulate

from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.companions.output import OutputFilter, filtered, parse_output
from bridge.companions.protocol import Question, Reply
from tests.companions.openai.rig import BOB
from tests.companions.output.samples import CALLS, REASONING, UNCLOSED_CALLS, UNOPENED_REASONING
from tests.properties.strategies import seeded

SECRET = "§§ §"
sizes = st.lists(st.integers(1, 12), min_size=1, max_size=5)


class Backend:
    """Streams its question back, in chunks of the given sizes. It is its own host."""

    def __init__(self, sizes):
        self.sizes, self.calls = sizes, []

    async def ask(self, chat_info, question):
        for end in accumulate(self.sizes * len(question.text)):
            question.on_progress(question.text[:end])
            if end >= len(question.text):
                break
        return Reply(question.text)

    async def use_tool(self, chat_info, call):
        self.calls.append(call)


def streamed(text, sizes, *, is_first_reply=False):
    """The previews, the reply and the calls."""
    backend, shown = Backend(sizes), []
    ask = partial(OutputFilter(backend).ask, backend)
    if not is_first_reply:
        asyncio.run(ask(BOB, Question("earlier", "Hello", on_progress=[].append)))
    reply = asyncio.run(ask(BOB, Question("turn", text, on_progress=shown.append)))
    return shown, reply.text, backend.calls


@settings(seeded, max_examples=300)
@given(
    st.sampled_from(["", *REASONING, *UNOPENED_REASONING]),
    st.sampled_from(["", *CALLS, *UNCLOSED_CALLS]),
    sizes,
)
def test_no_preview_and_no_reply_holds_private_words(reasoning, call, sizes):
    text = f"{reasoning}She is busy.\n{call}".replace("$", SECRET)
    shown, reply, calls = streamed(text, sizes, is_first_reply=reasoning in UNOPENED_REASONING)
    assert reply.strip() == "She is busy."
    assert "§" not in "".join(shown)
    assert [SECRET in "".join(each.arguments.values()) for each in calls] == [True] * bool(call)


@settings(seeded, max_examples=300)
@given(st.lists(st.sampled_from(REASONING + CALLS + UNCLOSED_CALLS), max_size=4), st.data())
def test_damaged_markers_raise_nothing_and_add_nothing(forms, data):
    text = "".join(form[data.draw(st.slices(len(form)))] for form in forms)
    rest = iter(text)
    assert all(character in rest for character in parse_output(text, BOB.tools).answer)


def test_the_work_for_a_stream_grows_in_line_with_its_length(monkeypatch):
    lengths = []

    def measured(raw, tools):
        lengths.append(len(raw))
        return parse_output(raw, tools)

    monkeypatch.setattr(filtered, "parse_output", measured)
    streamed("word " * 4000, [4])
    assert sum(lengths) < 20 * 20_000
