"""Calls of the library's public names, and what they give."""

import inspect
from dataclasses import asdict
from pathlib import Path

import playground
from tests.compat.comparing import promised
from tests.support.vocabularies import encode, tokenizer, tokenizer_folder

TEXT = (
    '<think>\nAdd 🫠.\n</think>\n\nFour.\n<tool_call>\n{"name": "add", "arguments": {"a": 2}}\n</tool_call><|im_end|>'
)
OPENED = "<|im_start|>user\n2+2?<|im_end|>\n<|im_start|>assistant\n<think>\n"
CUT_OFF = '{"choices": [{"message": {"content": null, "reasoning": "Let me"}, "finish_reason": "length"}]}'
HARMONY = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Four.<|return|>"

SIGNATURES = [
    *("parse", "diagnose", "parser_names", "read_trace", "read_traces", "read_trace('a').save"),
    *("StreamParser", "StreamParser().feed", "StreamParser().finish"),
]
CALLS = [
    "parse(TEXT)",
    "parse(TEXT, 'qwen3')",
    "parse(HARMONY, 'gpt-oss')",
    "asdict(parse(TEXT, 'qwen3'))",
    "parse('a</think>b', 'qwen3', OPENED, None, None, None)",
    "parse(output='a</think>b', parser='qwen3', prompt=ids(OPENED), tokenizer=folder())",
    "parse(ids(TEXT), 'qwen3', tokenizer=folder())",
    "parse(tuple(ids(TEXT)), tokenizer=Path(folder()))",
    "parse(ids(TEXT), 'qwen3', tokenizer=loaded())",
    "[parse('a', 'qwen3', thinking=switch) for switch in (True, False, None)]",
    "parse('Four.', 'qwen3', native_reasoning='Add.')",
    "parse(read_trace(CUT_OFF))",
    "parse(read_trace(TEXT), 'none')",
    "parse(TEXT, 'no_such_parser')",
    "parse([1, 2], 'qwen3')",
    "parse(TEXT, 'qwen3', thinking='yes')",
    "dict.fromkeys(parser_names(), True)",
    "type(parser_names()).__name__",
    "{name: parse('a', name).parser for name in parser_names() if name != 'gpt_oss_exact'}",
    "streamed(StreamParser('qwen3'), [TEXT[:4], TEXT[4:18], TEXT[18:40], TEXT[40:]])",
    "streamed(StreamParser('qwen3', OPENED, folder(), None), [ids('a'), ids('</think>b')])",
    "streamed(StreamParser(parser='qwen3', prompt=None, tokenizer=loaded(), thinking=True), ids('a 🫠</think>b'))",
    "StreamParser('qwen3').feed(chunk='<think>a')",
    "StreamParser('qwen3').feed([1])",
    "StreamParser('native')",
    "ids_of(read_trace(TEXT))",
    "ids_of(read_trace('[5, 6, 7]'))",
    "ids_of(read_trace(str(ids(TEXT)), ids(OPENED), folder()))",
    "ids_of(read_trace(source=TEXT, prompt=OPENED, tokenizer=loaded()))",
    "parse(TEXT, 'qwen3', tools=[{'name': 'add', 'parameters': {'properties': {'a': {'type': 'integer'}}}}]).calls",
    "parse(read_trace({'choices': [{'message': {'reasoning': 'a', 'content': 'b'}}]}))",
    "parse(read_trace({'choices': [{'delta': {field: 'a'}}]} for field in ('reasoning', 'content')))",
    "ids_of(read_trace(ids(TEXT)))",
    "[[trace.title, parse(trace).reasoning] for trace in read_traces(CUT_OFF + chr(10) + CUT_OFF)]",
    "[parse(trace).answer for trace in read_traces([{'generations': ['<think>a</think>b', '<think>c</think>d']}])]",
    "repr(read_trace('<think>a</think>b'))",
    "read_trace(Path('no such file'))",
    "diagnose(read_trace(CUT_OFF))",
    "diagnose(read_trace('<think>a</think>b'), 'qwen3')",
    "diagnose(trace=read_trace('<think>a</think></think>b', tokenizer=folder()), parser='qwen3', engine='vllm')",
    "[asdict(finding) for finding in diagnose(read_trace(TEXT), 'none', 'sglang')]",
    "diagnose(read_trace(TEXT), 'qwen3', 'no_such_engine')",
]


def ids_of(trace):
    return {"prompt_ids": trace.prompt_ids, "output_ids": trace.output_ids}


def _streamed(stream, chunks):
    return [*([stream.feed(chunk), stream.content_start] for chunk in chunks), stream.finish()]


def _evaluate(expression):
    public = {name: getattr(playground, name) for name in playground.__all__}
    inputs = {"TEXT": TEXT, "OPENED": OPENED, "CUT_OFF": CUT_OFF, "HARMONY": HARMONY}
    helpers = {"asdict": asdict, "Path": Path, "ids_of": ids_of, "streamed": _streamed}
    qwen3 = {
        "ids": lambda text: encode("qwen3", text),
        "folder": lambda: tokenizer_folder("qwen3"),
        "loaded": lambda: tokenizer("qwen3"),
    }
    return eval(expression, public | inputs | helpers | qwen3)


def attributes(value):
    """An object as JSON: each attribute that a program could read, and the items of one that it could unpack."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: attributes(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [attributes(item) for item in value]
    found = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    found |= {"unpacked": list(value)} if isinstance(value, tuple) else {}
    return attributes({name: item for name, item in found.items() if not callable(item)})


def result_of(call):
    try:
        return promised(attributes(_evaluate(call)))
    except ValueError:
        return {"raises": "ValueError"}


def signature_of(name):
    parameters = inspect.signature(_evaluate(name)).parameters.values()
    return {
        "required": [each.name for each in parameters if each.default is each.empty],
        "parameters": {
            each.name: {"position": position, "kind": each.kind.name, "default": repr(each.default)}
            for position, each in enumerate(parameters)
        },
    }
