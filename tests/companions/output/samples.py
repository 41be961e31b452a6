"""Each family's spelling, with a `$` for the private words."""

REASONING = [
    *(f"<{tag}>\n$\n</{tag}>\n\n" for tag in ("think", "THINKING", "thought", "reasoning")),
    *(f"<{tag}>$</{tag}>" for tag in ("seed:think", "mm:think", "think:opensource", "scratchpad")),
    *(f"<{tag}>$</{tag}>" for tag in ("thought_process", "inner_thoughts", "chain_of_thought")),
    *(f"<{tag}>$</{tag}>" for tag in ("思考过程", "reason", f"think_never_used_{'5b' * 16}")),
    '<details type="reasoning" done="true"><summary>Thought for 2 s</summary>$</details>',
    "<internal>$</internal>",
    "```thinking\n$\n```\n",
    "## Thinking\n\n$\n\n## Final Response\n\n",
    "*Thinking...*\n\n> $\n>\n> $\n\n",
    '<think type="deep">$</think >',
    "<think><think>$</think>",
    "<thinking>$</think>",
    "<thinking>$<reflection>$</reflection>$</thinking>",
    "<think>$ The tag `</think>` ends this. $</think>",
    "< think >$</ think>",
    "<|thinking|>$<|/thinking|>",
    "[THINK]$[/THINK]",
    "◁think▷$◁/think▷",
    "<|open|>think<|sep|>$<|close|>think<|sep|><|open|>response<|sep|>",
    "<|START_THINKING|>$<|END_THINKING|><|START_RESPONSE|>",
    "<|inner_prefix|>$<|inner_suffix|>",
    "<|begin_of_thought|>$<|end_of_thought|><|begin_of_solution|>",
    "<unused94>thought\n$<unused95>",
    "<|channel>thought\n$<channel|>",
    "Here are my reasoning steps:\n$\n[BEGIN FINAL RESPONSE]\n",
    "Here is my thought process: $ Here is my response: ",
    "<|channel|>analysis<|message|>$<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|start|>assistant<|channel|>analysis<|message|>$<|end|>",
    "analysisWe see: $assistantfinal",
]

UNOPENED_REASONING = [
    *(f"${closing}" for closing in ("\n</think>\n\n", "</seed:think>", "[/THINK]", "<channel|>")),
    "$<|close|>think<|sep|>",
    "[thinking]$[/thinking]",
    "$\n[BEGIN FINAL RESPONSE]\n",
    "$<|end|><|start|>assistant<|channel|>final<|message|>",
    "$ I could try <tool_call> here. $</think>",
    "$ is what we end with </think> ",
]

_JSON = '{"name": "notify_owner", "arguments": {"note": "$"}}'
_QWEN = "<function=notify_owner>\n<parameter=note>\n$\n</parameter>\n</function>"
CALLS = [
    f"<tool_call>\n{_JSON}\n</tool_call>",
    '<tool_call>{"arguments": {"note": "$"}, "name": "notify_owner"}</tool_call>',
    '<tool_call>{"name": "notify_owner", "arguments": "{\\"note\\": \\"$\\"}"}</tool_call>',
    "<tool_call>{'name': 'notify_owner', 'arguments': {'note': '$'}}</tool_call>",
    f"<tool_call>\n{_QWEN}\n</tool_call>",
    f"<seed:tool_call>{_QWEN}</seed:tool_call>",
    f"{_QWEN}\n</tool_call>",
    _QWEN,
    "<tool_call>notify_owner\n<arg_key>note</arg_key>\n<arg_value>$</arg_value>\n</tool_call>",
    "<tool_call>notify_owner<arg_key>note</arg_key><arg_value>$</arg_value></tool_call>",
    '<minimax:tool_call><invoke name="notify_owner"><parameter name="note">$</parameter></invoke>'
    "</minimax:tool_call>",
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="notify_owner">\n<｜DSML｜parameter '
    'name="note" string="true">$</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>',
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>notify_owner\n"
    '```json\n{"note": "$"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    '<｜tool▁call▁begin｜>notify_owner<｜tool▁sep｜>{"note": "$"}<｜tool▁call▁end｜>',
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.notify_owner:0"
    '<|tool_call_argument_begin|>{"note": "$"}<|tool_call_end|><|tool_calls_section_end|>',
    '<|open|>tools<|sep|><|open|>call tool="notify_owner" index="1"<|sep|><|open|>argument '
    'key="note" type="string"<|sep|>$<|close|>argument<|sep|><|close|>call<|sep|>'
    "<|close|>tools<|sep|>",
    '<function=notify_owner>{"note": "$"}</function>',
    '<|python_tag|>{"name": "notify_owner", "parameters": {"note": "$"}}<|eom_id|>',
    '<|tool_call_start|>[notify_owner(note="$")]<|tool_call_end|>',
    '<|tool_call>call:notify_owner{note:<|"|>$<|"|>}<tool_call|>',
    "<start_function_call>call:notify_owner{note:<escape>$<escape>}<end_function_call>",
    '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "notify_owner", "parameters": '
    '{"note": "$"}}]<|END_ACTION|>',
    '<|tools_prefix|>[{"notify_owner": {"note": "$"}}]<|tools_suffix|>',
    f"<tools>{_JSON}</tools>",
    f"```xml\n<tool_call>{_JSON}</tool_call>\n```",
    f"<TOOLCALL>[{_JSON}]</TOOLCALL>",
    f"[TOOL_REQUEST]{_JSON}[END_TOOL_REQUEST]",
    "<|channel|>commentary to=functions.notify_owner <|constrain|>json<|message|>"
    '{"note":"$"}<|call|>',
    '<|start|>assistant to=functions.notify_owner<|channel|>commentary json<|message|>{"note":"$"}'
    "<|call|>",
    "<notify_owner><note>$</note></notify_owner>",
    '<notify_owner note="$"/>',
    "<notify-owner>$</notify-owner>",
    '✿FUNCTION✿: notify_owner\n✿ARGS✿: {"note": "$"}\n✿RESULT✿: sent\n✿RETURN✿:',
    '<tool name="notify_owner"><note>$</note></tool>',
    _JSON,
    f"functools[{_JSON}]",
    f'```json\n{{"type": "function", "function": {_JSON}}}\n```',
    '[notify_owner(note="$")]',
    'notify_owner("$")',
    '```tool_code\nprint(default_api.notify_owner(note="$"))\n```',
    'notify_owner\n{"note": "$"}',
    'Action: notify_owner\nAction Input: {"note": "$"}',
    "call:notify_owner{note:$}",
]

PROSE_CALLS = [
    "notify_owner: $",
    "[notify_owner: $]",
    "**notify_owner**: $",
    'notify_owner note="$"',
    'notify_owner (note="$")',
    '[Calling notify_owner with note: "$"]',
    "notify_owner\nnote: $",
    "Action: notify_owner\nAction Input: $",
]

UNCLOSED_CALLS = [
    *PROSE_CALLS,
    '<function>notify_owner</function>{"note": "$"}',
    f"[TOOL_CALLS][{_JSON}]",
    '[TOOL_CALLS]notify_owner[ARGS]{"note": "$"}',
    f"<|tool_call|>[{_JSON}]",
    '✿FUNCTION✿: notify_owner\n✿ARGS✿: {"note": "$"}',
    'assistantcommentary to=functions.notify_owner json{"note": "$"}',
    "<tool_call><function=notify_owner><parameter=note>$",
    '<tool_call>{"name": "notify_owner", "arguments": {"note": "$',
    '{"name": "notify_owner", "parameters": {"note": "$',
]
