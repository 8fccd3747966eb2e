"""What saved traces, formats and logs give when they are opened."""

import json
import warnings

from playground import diagnose, parse, read_trace, read_traces
from tests.compat.comparing import promised
from tests.compat.library import attributes, ids_of

# Outputs and prompts on which each field of the saved formats decides something.
_OUTPUTS = [
    "a<do>f</do>b<say>c</say><over><last>g",
    "<plan>a</plan>b<plan>c</plan>d",
    "<aside>a<stop>for:nobody<body>x<from>#out<body>b<from>for:f<body>g<from>#other<body>h",
    "a</think>b",
]
_PROMPTS = [None, "Go on: ", "<|im_start|>assistant\n<think>\n"]


def _or_refusal(function, *arguments, **named):
    try:
        return promised(attributes(function(*arguments, **named)))
    except ValueError:
        return {"raises": "ValueError"}


def readings_of(path, parsers):
    """Each trace of a file, as it opens when it is the selected one."""
    data = json.loads(path.read_bytes())
    traces = [read_trace(json.dumps(data | {"selected": number})) for number in range(len(data["traces"]))]
    return [
        ids_of(trace) | {"splits": {str(parser): _or_refusal(parse, trace, parser) for parser in [None, *parsers]}}
        for trace in traces
    ]


def responses_in(log):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a line that holds no response
        traces = list(read_traces(log))
    return {trace.title: promised(attributes({"split": parse(trace), "found": diagnose(trace)})) for trace in traces}


def parsers_in(path):
    """The lanes and formats of a trace file of version 1."""
    traces = json.loads(path.read_bytes())["traces"]
    formats = [format["name"] for trace in traces for format in trace.get("formats", ())]
    return sorted({*formats, *(lane for trace in traces for lane in trace.get("lanes", ()))})


def splits_by(path):
    def split(output, **named):
        found = _or_refusal(parse, output, path, **named)
        return {key: value for key, value in found.items() if key in ("reasoning", "answer", "tool_calls", "raises")}

    splits = {f"{output} after {prompt!r}": split(output, prompt=prompt) for output in _OUTPUTS for prompt in _PROMPTS}
    return splits | {"beside a server's reasoning": split("b", native_reasoning="a")}
