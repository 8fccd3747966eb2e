"""Constructed chat templates: one sound one, whose parts a test can swap for others or for faulty ones."""

from string import Template

_SOURCE = Template(r"""
{%- if tools -%}
    {{ '<|im_start|>system\nYou may call these:\n' ~ (tools | tojson) ~ '<|im_end|>\n' }}
{%- endif -%}
{%- set last = namespace(question=0) -%}
{%- for message in messages if true -%}
    {%- if message.role == 'user' %}{% set last.question = loop.index %}{% endif -%}
{%- endfor -%}
{%- for message in messages if $shows -%}
    {{ '<|im_start|>' ~ message.role ~ '\n' }}
    {%- if message.$field and ($keeps_thought) -%}
        {{ '$opener\n' ~ message.$field ~ '\n$closer\n\n' }}
    {%- endif -%}
    {{ $content }}
    {%- for call in $calls -%}
        {{ $call }}
    {%- endfor -%}
    {{ '<|im_end|>\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}
    {{ '<|im_start|>assistant\n' ~ ('$opener\n\n$closer\n\n' if $switch is false else '$prompt_end') }}
{%- endif -%}
""")
_PARTS = {
    "opener": "<think>",
    "closer": "</think>",
    "field": "reasoning_content",
    "switch": "enable_thinking",
    "prompt_end": "",
    "shows": "true",
    "keeps_thought": "loop.index > last.question or keep_thoughts",
    "content": "message.content or ''",
    "calls": "message.tool_calls or []",
    "call": r"'<tool_call>\n' ~ (call.function | tojson) ~ '\n</tool_call>'",
}


def constructed(**parts):
    return _SOURCE.substitute(_PARTS | parts).strip()


def saved(folder, name="chat_template.jinja", **parts):
    path = folder / name
    path.write_text(constructed(**parts), encoding="utf-8")
    return path
