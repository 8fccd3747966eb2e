"""Writes a parser's fault as a standalone pytest file, which includes the source of the engine's driver."""

import ast
import os
from pathlib import Path
from pprint import pformat

from playground.analysis.quoting import without_folders
from playground.analysis.sweeps.row import SweepRow
from playground.engines import drivers
from playground.engines.parser import EngineParser
from playground.gguf_models.source import ollama_name
from playground.parsing.calls.pairing import identity
from playground.parsing.lane import CallFault
from playground.parsing.matching import squeeze
from playground.parsing.parser import Chunks
from playground.trace import Trace

# Whatever comes from a trace enters as a Python literal, never as code or inside a docstring.
_FILE = '''"""A reproduction made with Reasoning Playground. It needs the engine and pytest, and no GPU or weights."""

{imports}

{constants}


def returned(cuts):
    """Each field as a client would join it. With no cuts, the output is not streamed."""
    tokenizer = load_tokenizer(os.environ.get("TOKENIZER") or TOKENIZER)  # a folder can stand for a name
    prompt = tokenizer.encode(PROMPT, add_special_tokens=False) if isinstance(PROMPT, str) else PROMPT
    request = begin_request(Setup(**SETUP), tokenizer, prompt)
    reasoning, answer, calls = zip(*replay(request, IDS, cuts, STOPPED))
    arguments = ["".join(parts) for parts in zip_longest(*calls, fillvalue="")]
    return {{
        "reasoning": "".join(reasoning).strip(),
        "answer": "".join(answer).strip(),
        "tool_calls": list(zip(request.call_names, map(decoded, arguments))),
    }}


def decoded(arguments):
    """In one spelling, which keeps true apart from 1."""
    try:
        return json.dumps(json.loads(arguments, parse_int=float), sort_keys=True, ensure_ascii=False)
    except ValueError:
        return arguments


{test}


# The rest calls the engine as its server does.

{driver}
'''
_CRASH = """def test_the_parser_does_not_raise():
    returned(CUTS)"""
_DIFFERS = """def test_the_stream_equals_the_whole():
    assert returned(CUTS) == returned(None), REASON"""
_FAULT = """def test_no_text_is_lost_doubled_or_leaked():
    fields = returned(CUTS)
    assert sum("".join(fields[name].split()).count(TEXT) for name in ("reasoning", "answer")) == TIMES, REASON"""
_CALLS = """def test_the_calls_are_those_that_the_model_wrote():
    assert returned(CUTS)["tool_calls"] == [(name, decoded(arguments)) for name, arguments in CALLS], REASON"""
_POLICY = """def test_the_split_is_what_the_model_meant():
    assert "".join(returned(CUTS)[FIELD].split()) == EXPECTED, REASON"""


def pytest_for(trace: Trace, name: str, chunks: Chunks, reason: str) -> str:
    parser = EngineParser(name, trace)
    row = SweepRow(parser)
    folder = os.path.expanduser(trace.tokenizer.name or "")
    is_local = os.path.exists(folder) or ollama_name(folder) is not None
    # Other people do not have a local model. So the test uses a stand-in tokenizer if the fault is the same with it,
    # and otherwise names the model without its folders.
    portable = EngineParser(name, trace.with_tokenizer(name=None))
    if is_local and SweepRow(portable).cell(chunks) == row.cell(chunks):
        parser = portable
        row = SweepRow(portable)
    spec = parser.tokenizer.spec
    if isinstance(spec, str):
        spec = without_folders(os.path.abspath(folder)) if is_local else trace.tokenizer.name or ""
    test, expected = _assertion(row, chunks)
    constants: dict[str, object] = {
        "seen_in": parser.version,
        "reason": reason,
        "tokens": [token.text for token in trace.tokens or ()],
    }
    constants |= parser.job(trace, chunks) | expected | {"tokenizer": spec}
    imports, driver = _driver_source(parser.engine)
    lines = (f"{key.upper()} = {pformat(value, width=100, compact=True)}" for key, value in constants.items())
    return _FILE.format(imports=imports, constants="\n".join(lines), test=test, driver=driver)


def _assertion(row: SweepRow, chunks: Chunks) -> tuple[str, dict[str, object]]:
    cell = row.cell(chunks)
    ours = row.aligner.ours.split
    if cell.status == "crash":
        return _CRASH, {}
    if cell.status == "differs":
        return _DIFFERS, {}
    if any(isinstance(fault, CallFault) for fault in cell.faults):
        return _CALLS, {"calls": [identity(call) for call in ours.calls if call.arguments is not None]}
    theirs = row.output(chunks).split("")
    for text in (squeeze(fault.text) for fault in cell.faults):
        times = _count(text, ours.reasoning, ours.answer, *ours.tool_calls)
        # Test by counting only if the counts differ. They are equal when an engine takes a marker spelled out as text
        # for the real one, and leaks the real one instead.
        if times != _count(text, theirs.reasoning, theirs.answer):
            return _FAULT, {"text": text, "times": times}
    field = "answer" if squeeze(theirs.reasoning) == squeeze(ours.reasoning) else "reasoning"
    return _POLICY, {"field": field, "expected": squeeze(getattr(ours, field))}


def _count(text: str, *fields: str) -> int:
    return sum(squeeze(field).count(text) for field in fields)


def _driver_source(engine: str) -> tuple[str, str]:
    """The source of an engine's driver and of the drivers' shared module, as (imports, everything else)."""
    imports = {"import json", "import os", "from itertools import zip_longest"}
    bodies = []
    for module in ("common", f"{engine}_driver"):
        source = Path(drivers.__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
        nodes = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)]
        imports |= {ast.unparse(node) for node in nodes if not getattr(node, "level", 0)}
        bodies.append("\n".join(source.splitlines()[nodes[-1].end_lineno :]).strip())
    return "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line))), "\n\n\n".join(bodies)
