"""How each family of models marks its reasoning and its tool calls.

Every repetition in these patterns is bounded, so that a search takes linear time.
"""

import re
from dataclasses import dataclass

NEVER = "(?!)"


@dataclass(frozen=True, slots=True)
class Markers:
    """Patterns for the two ends of a private block."""

    opening: str
    closing: str = NEVER
    """Counts without an opening too, since a chat template may put that in the prompt."""
    ending: str = NEVER
    """Ends an open block, but is no sign of one by itself."""


def _element(names: str) -> Markers:
    """An XML element, perhaps with a namespace: `<think>`, `<seed:think>`, `<｜DSML｜invoke …>`."""
    name = rf"(?:\w{{1,12}}:|[｜|]{{1,2}}DSML[｜|]{{1,2}} ?)?(?i:{names})(?::\w{{1,20}})?"
    attributes = r"(?:=|\s{1,4}\w{1,20}=)[^<>\n]{1,120}"
    return Markers(rf"<[ |]?{name}(?:{attributes})?[ |]?>", rf"<[ |]?/ ?{name}[ |]?>")


def _tokens(opening: str, closing: str) -> Markers:
    return Markers(re.escape(opening), re.escape(closing))


_START = r"\A\s{0,20}"
# A server that drops gpt-oss's special tokens leaves the words between them: `assistantfinal`.
HARMONY_CALL = r"\bto=functions\."
HARMONY_END = r"<\|(?:end|call|start)\|>|(?=assistant(?:analysis|commentary|final))"

REASONING = (
    # DeepSeek, Qwen, GLM, Kimi K2, MiniMax, Seed, EXAONE and most others
    _element(
        "(?:inner_|internal_|chain_of_)?(?:think|thinking|thoughts?)"
        "(?:_process|_never_used_[0-9a-f]{32})?|思考(?:过程)?"
    ),
    *map(_element, ("reason(?:ing)?", "reflection", "analysis", "scratch_?pad", "inner_monologue")),
    _element("internal"),
    Markers(r"\[THINK\]", r"\[/(?i:think|thinking)\]"),  # Mistral
    _tokens("◁think▷", "◁/think▷"),  # Kimi VL
    _tokens("<|open|>think<|sep|>", "<|close|>think<|sep|>"),  # Kimi K3
    _tokens("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    _tokens("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    _tokens("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker
    _tokens("<unused94>", "<unused95>"),  # MedGemma
    Markers(rf"<\|channel>|{_START}thought\n", r"<channel\|>"),  # Gemma 4
    Markers(_START + "Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    Markers(_START + "## Thinking\n", ending="## Final Response"),  # HuatuoGPT
    Markers(_START + r"\*Thinking\.\.\.\*\n\n>", ending="\n\n(?=[^>])"),  # Poe
    Markers('<details type="reasoning"', ending="</details>"),  # Open WebUI
    Markers("```think(?:ing)?\n", ending="\n```"),
    Markers(  # Granite
        _START + "Here(?: is|'s) my thought process:", ending="Here(?: is|'s) my response:"
    ),
    Markers(  # gpt-oss
        r"(?:<\|channel\|>|assistant)(?:analysis|commentary)"
        rf"|(?:commentary )?{HARMONY_CALL}|{_START}analysis(?=[A-Z]|<\|)",
        r"<\|channel\|>final(?:[^\n]{0,40}?<\|message\|>)?|assistantfinal",
        r"<\|(?:end|call)\|>",
    ),
)

CALLS = (
    Markers(r"<\|tool_call\|?>", r"<tool_call\|>|<\|/tool_call\|>"),  # Gemma 4, Phi, Granite
    # Hermes, Qwen, GLM, Seed, MiniMax, LongCat, Nemotron, DeepSeek V3.2 and others
    _element("(?:longcat_)?tool_?calls|function_calls"),
    _element("(?:longcat_)?tool_?call|function_call|tool_use|tool_code"),
    *map(_element, ("invoke", "tool_response")),  # A model may make up a tool's result too.
    Markers("✿(?:FUNCTION|RESULT)✿", ending="✿RETURN✿:?"),  # Qwen-Agent
    Markers("<tool name=", ending="</tool>"),
    Markers(r"<tools>(?=\s{0,20}[\[{])", ending="</tools>"),  # Qwen 2.5 Coder
    Markers(r"<function(?:=| name=)", "</function>"),  # Llama 3.1, and Qwen without its wrapper
    Markers(r"<\|python_tag\|>", ending=r"<\|eo[mt]_id\|>"),  # Llama 3
    _tokens("<|python_start|>", "<|python_end|>"),  # Llama 4
    Markers(r"\[TOOL_CALLS\]"),  # Mistral
    _tokens("[TOOL_CALL]", "[/TOOL_CALL]"),  # MiniMax
    _tokens("[TOOL_REQUEST]", "[END_TOOL_REQUEST]"),  # LM Studio
    *(  # DeepSeek, Kimi K2 and LFM
        Markers(
            rf"<[｜|]tool[▁_]{name}[▁_](?:begin|start)[｜|]>", rf"<[｜|]tool[▁_]{name}[▁_]end[｜|]>"
        )
        for name in ("calls(?:_section)?", "call")
    ),
    _tokens("<|open|>tools<|sep|>", "<|close|>tools<|sep|>"),  # Kimi K3
    _tokens("<start_function_call>", "<end_function_call>"),  # FunctionGemma
    _tokens("<|START_ACTION|>", "<|END_ACTION|>"),  # Command
    _tokens("<|action_start|>", "<|action_end|>"),  # InternLM
    _tokens("<|tools_prefix|>", "<|tools_suffix|>"),  # Apertus
)

SPECIAL_TOKEN = (
    r"<\|start\|>(?:assistant)?|<\|(?:open|close)\|>\w{1,20}<\|sep\|>|<[｜|][\w▁]{2,30}[｜|]>"
    r"|<turn\|>|<end_of_turn>|\[END FINAL RESPONSE\]"
)
"""What else a chat template leaves behind. It hides nothing, and says nothing."""
ANSWER_TAG = r"</?(?:answer|response|final|output)>"
"""Some models put these around what follows their reasoning."""

_TAG = r"[<\[◁][^\s`<>\[\]◁▷]{1,30}[>\]▷]"
_TAGS = rf"(?:{_TAG}|\.\.\.|…| ){{1,5}}"
_TAG_OR_TWO = f"{_TAG}(?: (?:and|or) {_TAG})?"
MENTION = (
    rf"(?<![!-')+-~])`{_TAGS}`|“{_TAGS}”"
    rf"|(?<=\w ){_TAG_OR_TWO} (?:(?:tag|block|token|marker)s?\b|标签|标记)"
    rf"|\b(?:an?|the|in|inside|with|between|[Uu]ses?|writes?) (?!./){_TAG_OR_TWO}(?=[ ,.?])"
    r"|(?<=\S )<reason>(?![^<]{0,4000}+</)"
)
"""A marker that is only spoken of: quoted by itself, a part of a sentence ("a <think> tag"), or a
placeholder ("cancel <reason>")."""
