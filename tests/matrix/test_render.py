import json
import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.matrix.render import render_reply
from bridge.matrix.split import split

LABEL = "[Ann's AI]"
SAFE_TAG = re.compile(
    r"</?(?:p|br|hr|h[1-6]|blockquote|pre|code|a|em|strong|s|ul|ol|li|table|thead|tbody|t[rhd])>"
    r'|<a href="(?i:https?://|mailto:)[^"]*">|<ol start="\d+">|<code class="language-[^"]*">'
)
PIECES = [
    *(
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "    ",
        "\t",
        "word",
        "好。",
        "👩🏽‍🚀",
        "\x00",
        "\ud800",
        "\\",
        "&",
    ),
    *("*", "**", "~~", "`", "```", "~~~", "> ", "- ", "1. ", "# ", "|a|b|\n", "|-|-|\n", "![", "["),
    *("](", ")", "<", ">", '"', "<script>", "<mx-reply>", "javascript:x", "https://example.org"),
]
markdown = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def html_of(text):
    [content] = render_reply(text, "AI:")
    return content["formatted_body"]


def parts_of(contents):
    """Each content's share of the text, once its label and its size have been checked."""
    for content in contents:
        assert content["body"].startswith(LABEL)
        assert unescape(content["formatted_body"]).removeprefix("<p>").startswith(LABEL)
        for escaped in (True, False):
            wire = json.dumps(content, separators=(",", ":"), ensure_ascii=escaped).encode()
            assert len(wire) <= 36_000
    return [content["body"][len(LABEL) + 1 :] for content in contents]


def test_a_reply_is_labelled_text_that_pings_nobody():
    assert render_reply("@room ask **@c:example.org**\n", "AI:") == [
        {
            "msgtype": "m.text",
            "body": "AI: @room ask **@c:example.org**\n",
            "format": "org.matrix.custom.html",
            "formatted_body": "AI: @room ask <strong>@c:example.org</strong>",
            "m.mentions": {},
        }
    ]


@pytest.mark.parametrize("text", ["# Title", "- item", "> quote", "```\ncode\n```"])
def test_block_markdown_starts_on_a_line_of_its_own(text):
    assert render_reply(text, "AI:")[0]["body"] == f"AI:\n{text}"


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("one\ntwo", "AI: one<br>two"),
        ("one\n\ntwo", "<p>AI: one</p>\n<p>two</p>"),
        ("*Yes*, **5 pm** (***sharp***).", "<em>Yes</em>, <strong>5 pm</strong> (<em><strong>"),
        ("这是**重点**内容，用`ls`看", "这是<strong>重点</strong>内容，用<code>ls</code>看"),
        (
            "**提醒：**她在**“老地方”**等你",
            "<strong>提醒：</strong>她在<strong>“老地方”</strong>等你",
        ),
        (
            "**注意：**Ann说**(别迟到)**哦",
            "<strong>注意：</strong>Ann说<strong>(别迟到)</strong>哦",
        ),
        ("**时间：**3点", "<strong>时间：</strong>3点"),
        ("これは**「大事」**です", "これは<strong>「大事」</strong>です"),
        ("**Total:** 2*3*4", "<strong>Total:</strong> 2*3*4"),
        ("*`a`* **[b](https://example.org/好)**", "<em><code>a</code></em> <strong><a href="),
        ("- 2 eggs\n- 3 figs", "<li>2 eggs</li>"),
        ("1. a\n   - b\n\n2. c", "<li>b</li>"),
        ("## 1. Plan\n\n---\n> Go\n> on", "<h2>1. Plan</h2>\n<hr>\n<blockquote>"),
        ("> 5\n\n**So**", "<p>AI: &gt; 5</p>\n<p><strong>So</strong></p>"),
        ("<https://example.org/a%20b>", '<a href="https://example.org/a%20b">'),
        ("[example.org](https://www.example.org/a)", '/a">example.org</a>'),
        ("~~no~~", "AI: <s>no</s>"),
        ("|a|\n|-:|\n|1|", "<td>1</td>"),
        ("3. c", '<ol start="3">'),
        ("```py\n1<2\n```", '<pre><code class="language-py">1&lt;2\n</code></pre>'),
        ("[a](mailto:a@example.org)", '<a href="mailto:a@example.org">a</a>'),
        ("![cat](https://example.org/c.png)", 'AI: <a href="https://example.org/c.png">cat</a>'),
    ],
)
def test_markdown_is_rendered(text, html):
    assert html in html_of(text)


@pytest.mark.parametrize(
    "text",
    [
        "<mx-reply><img src=x onerror=y></mx-reply>",
        "[a](javascript:x)",
        "[a](/relative)",
        "![a](mxc://example.org/x)",
        "[Cy](https://matrix.to/#/@c:example.org)",
        "[Cy](https://MATRIX%2Eto/#/%40c:example.org)",
        "[Cy](https://chat.example.org/#/user/@c:example.org)",
        "<matrix:u/c:example.org>",
        ">" * 200 + " too deep for the parser",
    ],
)
def test_what_is_not_allowed_stays_visible_as_text(text):
    assert "<" not in html_of(text)
    assert unescape(html_of(text)) == f"AI: {text}"


@pytest.mark.parametrize(
    "text",
    [
        *("2*3*4 litres", "2**3**4", "(a+b)*(c+d)*2", "2 *3 + 4* 5", "长*宽*高", "f**k, s**t"),
        "边长**2加高**2",
        *("*.*", "src/*/a/*", "**/tests/**", "(*) and (*)", "***", "* * *", "___"),
        *("__init__.py", "call __init__ or _private_", "-_- and ^_^"),
        *("好的~~谢谢~~", "3~~5 or 6~~8", "~~~", "~~~ bye for now"),
        *(r"¯\_(ツ)_/¯", r"\\server\share\.git", r"\(x\) \*a\*", "C:\\\nD:\\"),
        *("&amp; &lt; &#49; &copy;", "it`s Bob`s", "(´・ω・`) hi (´・ω・`)"),
        *("2024.", "42)", "007. Bond", "1. a\n1. b", "3. c\n2. b\n1. a", "1999. a\n2024. b"),
        *("-5", "- 5 degrees", "+ tax", "* 3", "-", "- 20\n- 30"),
        *("> 5", ">5 people", "> $20", ">= 3", ">_<", ">:(", ">"),
        *("# 1", "# of guests: 4", "#", "## Press #", "5\n==="),
        *("|a|\n|-|\n|1|2|", "|a|\n|-|\n|1|-|", "```sh only on Monday\nls\n```", "```500\nx\n```"),
        *('[a](https://example.org "not b")', "[](https://example.org)", "[nowhere]()"),
        *("[https://bank.example](https://evil.example)", "![a.example](https://evil.example)"),
        *("[go to **a.example**](https://evil.example)", "[a.example](https://a.example.org)"),
        *("[a.example](https://a.example@evil.example)", "[a@a.example](mailto:b@evil.example)"),
    ],
)
def test_a_mark_that_may_mean_something_is_shown(text):
    assert unescape(html_of(text).replace("<br>", "\n")) == f"AI: {text}"
    assert render_reply(text, "AI:")[0]["body"] == f"AI: {text}"


def test_the_label_stays_text():
    [content] = render_reply("hi*", "*<b>Ann</b></p>")
    assert content["formatted_body"] == "*&lt;b&gt;Ann&lt;/b&gt;&lt;/p&gt; hi*"


def test_an_endless_label_leaves_room_for_the_reply():
    assert parts_of(render_reply("hi", LABEL + "😀" * 50_000))[0].endswith(" hi")


def test_what_cannot_be_sent_is_replaced():
    assert render_reply("a\x00b\ud800", "\udc00")[0]["body"] == "� a�b�"


def test_no_part_is_blank():
    parts = parts_of(render_reply("a" + "\n" * 60_000 + "b", LABEL))
    assert [part.strip() for part in parts] == ["a", "b"]


@pytest.mark.parametrize(
    "unit",
    [
        "A line. Or two.\nAnd a paragraph.\n\n",
        "A line. Or two.\r\n",
        "A whole sentence. ",
        "他说：“今天，天气很好。”",
        "word ",
        "好",
        "👨‍👩‍👧‍👦",
        "👍🏽",
        "🇨🇳",
        "1️⃣",
        "e\u0301\u0323",
    ],
)
def test_a_long_reply_is_cut_at_its_most_natural_ends(unit):
    text = unit * (24_000 // len(unit))
    parts = parts_of(render_reply(text, LABEL))
    assert len(parts) > 1
    assert "".join(parts) == text
    assert all(part.replace(unit, "") == "" for part in parts)


@pytest.mark.parametrize(
    ("before", "margin", "marker"),
    [("", "", "```"), ("", "", "~~~~"), ("", "> ", "```"), ("1. a\n   - b\n", "     ", "```")],
)
def test_a_long_code_block_is_code_in_every_part(before, margin, marker):
    code = [f"line_{number} = '*x*'" for number in range(2000)]
    block = "".join(f"{margin}{line}\n" for line in [f"{marker}py", *code, marker])
    contents = render_reply(f"{before}{block}\n**Done**", LABEL)
    assert [part.count(marker) for part in parts_of(contents)] == [2] * len(contents)
    html = "".join(content["formatted_body"] for content in contents)
    assert "".join(re.findall(r'(?s)"language-py">(.*?)</code>', html)).splitlines() == code
    assert html.endswith("<p><strong>Done</strong></p>")


def test_a_short_code_block_moves_to_the_next_part_whole():
    prose, block = "word " * 14 + "\n", "```\na\n\nb\n" + "c\n" * 20 + "```"
    assert list(split(prose + block, lambda part: len(part) <= 100)) == [prose, block]


@pytest.mark.parametrize(
    "text",
    [
        *(unit * (20_000 // len(unit)) for unit in ("[", "![a](", "*a ", ">", "`", "\u0301", "\1")),
        "[a]: https://example.org/" + "x" * 9000 + "\n\n" + "[a] " * 3000,
        "|a" * 500 + "\n" + "|-" * 500 + "\n" + "x\n" * 5000,
    ],
    ids=lambda text: ascii(text[:5]),
)
def test_pathological_markdown_arrives_whole_in_a_few_parts(text):
    parts = parts_of(render_reply(text, LABEL))
    assert "".join(parts) == text
    assert len(parts) < 12


def test_the_work_grows_in_line_with_the_text():
    measured = []

    def fits(part):
        measured.append(len(part))
        return len(part) <= 2000

    text = "word " * 100_000
    assert "".join(split(text, fits)) == text
    assert sum(measured) < 15 * len(text)


@seeded
@given(markdown)
def test_any_markdown_gives_only_safe_html(text):
    [content] = render_reply(text, LABEL)
    assert "<" not in SAFE_TAG.sub("", content["formatted_body"])
    if text.strip():
        assert parts_of([content]) == [re.sub("[\x00\ud800]", "�", text)]


@seeded
@given(markdown, st.integers(250, 400))
def test_any_markdown_is_split_to_fit_with_nothing_lost(text, limit):
    parts = list(split(text * 10, lambda part: len(part) <= limit))
    assert all(len(part) <= limit for part in parts)
    sent = iter("".join(parts))
    assert all(character in sent for character in text * 10)
    if "```" not in text * 10 and "~~~" not in text * 10:
        assert "".join(parts) == text * 10
