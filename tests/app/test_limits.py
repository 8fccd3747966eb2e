"""Input at and past each limit, and a full disk. Each runs in a process whose memory and CPU time are capped."""

import re
import subprocess
import sys

import pytest

from playground import limits, read_trace
from tests.support.cases import ROOT
from tests.support.vocabularies import SMOLLM2

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these caps")]

PRELUDE = """
import json, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from playground import *
from playground import limits
from playground.analysis.compare import compare
from playground.limits import *
from playground.generation.job import Job
from playground.settling.job import settle_job
from playground.generation.settings import make_settings
from playground.parsing.custom import format_from_json
from playground.service.options import Options
from playground.service.public.policy import Policy
from playground.service.visitor.visitors import Visitors
from playground.trace import Token, Trace
from playground.view.screen import Screen
from tests.support.traces import trace_with
path, public = Path(sys.argv[1]), Policy(Options(force_public=True, listed_models=("m",)))
visitors = Visitors()
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
def refusal(call):
    try:
        call()
    except ValueError as error:
        return str(error)
def error_after(ending):
    from playground.sources.server.live import ServerRequest, ServerRun
    from tests.support import mock_server as server
    from tests.support.responses import chunk, sse
    with server.mock_server(lambda _: (200, [sse(chunk({"content": "So far"}), done=False), *ending(server)])) as mock:
        list(run := ServerRun(ServerRequest(mock.url, None, None, [{"role": "user", "content": "Hi"}], {}), None))
    assert run.trace.server.content == "So far"
    return run.trace.ending.error
def sized(size, start=b""):
    path.write_bytes(start.ljust(size))
    return path
def response_with(value):
    return '{"choices": [{"text": "a"}], "x": ' + value + '}'
def format_with(closers):
    return format_from_json(json.dumps({"name": "mine", "closers": closers}))
def rendered(template):
    from playground.templates.sandbox import Chat, JinjaTemplate
    return JinjaTemplate(template).render(Chat([{"role": "user", "content": "x"}]))
def runtime():
    from playground.generation.runtime import Runtime
    return Runtime()
def table_of(count, policy=Policy(Options())):
    import time
    from playground.analysis.table.rows import Reading
    from playground.service.visitor.table import Table
    from playground.sources.datasets.dataset import Dataset
    policy.table_cores = 1
    rows = iter(['{"generations": ["a"]}', *(json.dumps({"x": f"{n:200}"}) for n in range(count - 1))])
    (table := Table("", Dataset("rows", "line", rows), Reading(), policy)).read_on()
    while (page := table.page(None))["status"] == "reading":
        time.sleep(0.05)
    if page["failure"]:
        raise ValueError(page["failure"])
    assert page["total"] == count
def reply_to(turns):
    trace = read_trace("a")
    trace.trace_set.add(*(Trace() for _ in range(turns - 1)))
    return public.job(Job("m", parent=trace))
"""
# Each takes `size`, which is tried at the limit and one past it.
CALLS = {
    "TRACE_FILE_BYTES": 'read_trace(sized(size, b\'{"kind": "reasoning-playground-trace", "version": 1, '
    '"selected": 0, "traces": [{}]}\'))',
    "PASTE_CHARACTERS": "diagnose(read_trace(('<think>' + 'Let me see.\\n' * (size // 12)).ljust(size)[:size]))",
    "NESTING_DEPTH": "read_trace(response_with('[' * (size - 1) + ']' * (size - 1)))",
    "ROW_RESPONSES": "list(read_traces([{'generations': ['a'] * size}]))",
    "FORMAT_FILE_BYTES": "parse('a', str(sized(size, b'{\"name\": \"mine\"}')))",
    "MARKER_CHARACTERS": "format_with(['x' * size])",
    "MARKERS_PER_LIST": "format_with([f'<{number}>' for number in range(size)])",
    "LANES": "compare(read_trace('a'), parser_names()[:size])",
    "OWN_FORMATS": "[formats.add() for formats in [visitors[f'{size:16}'].formats] * size]",
    "ENGINE_VOCABULARY": "parse(trace_with(tokens=[Token(size - 1, 'a', 'a')]), 'transformers:qwen3')",
    "PROMPT_CHARACTERS": f"runtime().preview(Job({SMOLLM2!r}, raw_prompt=('question ' * size)[:size]))",
    "NEW_TOKENS": "make_settings(max_new_tokens=size)",
    "SAMPLES": f"runtime().start(Job({SMOLLM2!r}, raw_prompt='a', samples=size))",
    "SETTLE_POINTS": "settle_job(read_trace('<think>a'), size, model='m', message='a')",
    "EARLY_ANSWER_TOKENS": "settle_job(read_trace('<think>a'), model='m', message='a', answer_tokens=size)",
    "SCHEMA_BYTES": "make_settings(json_schema='{}'.ljust(size))",
    "STOPS": "make_settings(stop=[str(number) for number in range(size)])",
    "STOP_CHARACTERS": "make_settings(stop=['x' * size])",
    "BUDGET_MESSAGE_CHARACTERS": "make_settings(budget_message='x' * size)",
    "PUBLIC_PROMPT_CHARACTERS": "public.job(Job('m', raw_prompt='x' * size))",
    "PUBLIC_NEW_TOKENS": "public.job(Job('m', settings=make_settings(max_new_tokens=size)))",
    "PUBLIC_SAMPLES": "public.job(Job('m', samples=size))",
    "PUBLIC_SETTLE_TOKENS": "public.settle_points(trace_with(tokens=[Token(0, 'a', 'a')] * size), 16)",
    "PUBLIC_UPLOAD_BYTES": "diagnose(read_trace(public.paste('x ' * (size // 2) + 'x' * (size % 2))))",
    "PUBLIC_OUTPUT_CHARACTERS": "Screen().show(public.trace(read_trace('.' * size)))",
    "PUBLIC_PASTED_TRACES": "public.read(str([[1, 2]] * size), None, None)",
    "PUBLIC_SWEEP_CHARACTERS": "public.sweep(read_trace('.' * size))",
    "PUBLIC_TRACES_PER_VISITOR": "reply_to(size - 1)",
    "PUBLIC_TABLE_ROWS": "table_of(size, public)",
    "TEMPLATE_CHARACTERS": "rendered('x' * size)",
}
# These cut, stop or make room, and refuse nothing. A limit that a test would have to wait for is lowered.
BOUNDS = {
    "MENDED_PIECES": """
def with_trailing_comma(numbers):
    return '{"choices": [{"text": "a", "finish_reason": "stop"}], "x": [' + "1, " * numbers + "]}"
assert read_trace(with_trailing_comma(MENDED_PIECES // 4)).text == "a"
assert f"limit of {MENDED_PIECES:,} pieces" in refusal(lambda: read_trace(with_trailing_comma(MENDED_PIECES)))
""",
    "CHECKED_CALLS": """
from playground import verdict
def with_calls(count):
    call = {"id": "a", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    calls = [call | {"id": f"call_{number}"} for number in range(count)]
    message = {"role": "assistant", "reasoning": "Hm.", "content": None, "tool_calls": calls}
    return read_trace({"choices": [{"message": message, "finish_reason": "tool_calls"}]})
assert [verdict(with_calls(count)) for count in (CHECKED_CALLS, CHECKED_CALLS + 1)] == ["sound", "unknown"]
""",
    "PUBLIC_SETTLE_POINTS": """
assert [public.settle_points(Trace(), asked) for asked in (3, 16)] == [3, PUBLIC_SETTLE_POINTS]
assert Policy(Options()).settle_points(Trace(), 16) == 16
""",
    "PUBLIC_READING_SECONDS": """
limits.PUBLIC_READING_SECONDS = 0
assert "limit of 0 seconds" in refusal(public.reading_turn("a" * (PUBLIC_OUTPUT_CHARACTERS + 1)).__enter__)
""",
    "SWEEP_CUTS": """
from playground.analysis.sweeps.sweep import sweep
assert len(sweep(read_trace("one two three four </think>" * 2000), ["qwen3"]).columns) == 6 + SWEEP_CUTS
""",
    "SHRINK_SECONDS": """
from playground.analysis.sweeps.shrink import shrink
limits.SHRINK_SECONDS = 0
trace = trace_with(untokenised_text="<think>One.</think>A<think>Two.</think>B")
shrunk = shrink(trace, "transformers:qwen3", 0)
assert (shrunk.minimal, shrunk.trace.text) == (False, trace.text)
""",
    "ENGINE_START_SECONDS": """
limits.ENGINE_START_SECONDS = 0
assert "did not start" in refusal(lambda: parse("a", "transformers:qwen3"))
limits.ENGINE_START_SECONDS = ENGINE_START_SECONDS
assert parse("<think>a</think>b", "transformers:qwen3").answer == "b"
""",
    "ENGINE_SECONDS": """
limits.ENGINE_SECONDS = 0
assert "gave no answer" in refusal(lambda: parse("a " * 10_000, "transformers:qwen3"))
limits.ENGINE_SECONDS = ENGINE_SECONDS
assert parse("<think>a</think>b", "transformers:qwen3").answer == "b"
""",
    "SERVER_ROWS": """
from playground.generation.served.runtime import ServedRuntime
from tests.support.mock_server import HANG
from tests.support.servers.mock_engine import events, mock_engine
with mock_engine(lambda _: (200, [*events("Hm", None), HANG])) as mock:
    run = ServedRuntime(mock.url, None, None).start(Job("listed", raw_prompt="Hi", samples=SERVER_ROWS + 1))
    next(_ for _ in run if run.written == SERVER_ROWS)
    next(run), next(run), run.close()
assert sum(request.path == "/v1/completions" for request in mock.requests) == SERVER_ROWS
""",
    "SERVER_SILENCE_SECONDS": """
limits.SERVER_SILENCE_SECONDS = 2
assert "was silent" in error_after(lambda server: [server.HANG])
""",
    "SERVER_WHOLE_SECONDS": """
from playground.sources.server.connection import Connection, Endpoint
from tests.support.mock_server import HANG, mock_server
limits.SERVER_WHOLE_SECONDS = 1
with mock_server(lambda _: (200, [HANG])) as mock:
    assert "silent for 1 s" in refusal(lambda: list(Connection(Endpoint(mock.url, None)).ask("/", {"stream": False})))
""",
    "SERVER_REPLY_BYTES": """
assert "more than the limit" in error_after(lambda _: [b"x" * MIB] * (SERVER_REPLY_BYTES // MIB))
""",
    "RECORDED_BYTES": """
import httpx
from playground.sources.recorder.recorder import Recorder
from playground.sources.server.endpoint import Endpoint
from tests.support.mock_server import mock_server
limits.RECORDED_BYTES = MIB
with mock_server(lambda _: (200, [b"x" * MIB] * 2)) as mock:
    entries = iter(recorder := Recorder(Endpoint(mock.url, None), path, 0))
    assert len(httpx.post(f"{recorder.url}/chat/completions", json={}, trust_env=False).content) == 2 * MIB
    assert "larger than the limit" in next(entries).fault
    recorder.stop()
""",
    "ERROR_CHARACTERS": """
error = json.dumps({"error": {"message": "Too long. " * MIB}})
assert 0 < len(read_trace(error).ending.error) <= ERROR_CHARACTERS
assert len(error_after(lambda _: [f"data: {error}\\n\\n"])) == ERROR_CHARACTERS
""",
    "QUEUE_LENGTH": """
from playground.service.queue import Queue
queue = Queue(concurrency=1)
tickets = [queue.join() for _ in range(1 + QUEUE_LENGTH)]
assert [queue.position(ticket.__enter__(), 0) for ticket in tickets][-1] == QUEUE_LENGTH
assert "queue is full" in refusal(queue.join().__enter__)
""",
    "SESSIONS": """
kept = [visitors[f"{number:16}"] for number in range(SESSIONS + 1)]
assert visitors[f"{1:16}"] is kept[1] and visitors[f"{0:16}"] is not kept[0]
""",
    "OUTLINE_CHARACTERS": """
screen = visitors["0" * 16].screen
for extra, told in ((0, None), (50, OUTLINE_CHARACTERS)):
    screen.show(read_trace("<think>" + ("It is so, " * 9 + "I think.\\n") * ((OUTLINE_CHARACTERS - 7) // 99 + extra)))
    assert screen.data.values.get("outlineEnds") == told
assert screen.data.lists["steps"][-1][1] == OUTLINE_CHARACTERS
""",
    "SESSION_TOKENS": """
kept = [visitors[f"{number:16}"] for number in range(SESSION_TOKENS // PUBLIC_OUTPUT_CHARACTERS + 2)]
for visitor in kept[:-1]:
    visitor.show(read_trace("." * PUBLIC_OUTPUT_CHARACTERS))
assert visitors[f"{len(kept) - 1:16}"] is kept[-1] and visitors[f"{0:16}"] is not kept[0]
""",
    "SESSION_IDLE_SECONDS": """
visitors = Visitors(clock=iter([0, 0, SESSION_IDLE_SECONDS + 1, SESSION_IDLE_SECONDS + 1]).__next__)
assert visitors["k" * 16] is not visitors["k" * 16]
""",
    "TABLE_ROWS": """
limits.TABLE_ROWS = 2_000
table_of(2_000, Policy(Options()))
assert "limit of 2,000 rows" in refusal(lambda: table_of(2_001, Policy(Options())))
""",
    "TABLE_BYTES": """
limits.TABLE_BYTES = 200_000
assert "limit of 200,000 bytes" in refusal(lambda: table_of(2_000))
""",
    "LINKED_CHARACTERS": """
from tests.support.conversations import damaged, exchanges, log_of, steps_of
limits.LINKED_CHARACTERS = 10_000
steps = steps_of(1)
first, second = exchanges(steps, damaged(steps, 1, name="tide"))
others = [exchanges(steps_of(1, str(number)), question=str(number))[0] for number in range(20)]
for between, state in ((others[:2], "faulty"), (others, "sound")):
    *_, last = read_traces(log_of([first, *between, second]))
    assert verdict(last) == state
""",
    "GOLD_CHARACTERS": """
golds = ["the answer is 5".rjust(size, "-") for size in (GOLD_CHARACTERS, GOLD_CHARACTERS + 1)]
rows = [{"generation": "<think>So.</think>4", "gold": gold.replace("-the", " the")} for gold in golds]
assert [row.get("grade") for row in score(rows, "gold")] == ["wrong", None]
""",
    "BISECTION_POINTS": """
from playground.trace.settling import EarlyAnswer, Settling
from playground.trace.file import dump_trace
def with_points_between(count):
    answers = [EarlyAnswer(token, token, "4", [], "stop") for token in range(1, count + 1)]
    settling = Settling("m", {}, [0, 99], answers=answers)
    return dump_trace(trace_with(tokens=[Token(0, "a", "a")] * 100, settling=settling))
assert len(read_trace(with_points_between(BISECTION_POINTS)).settling.answers) == BISECTION_POINTS
assert "too many between" in refusal(lambda: read_trace(with_points_between(BISECTION_POINTS + 1)))
""",
    "TEMPLATE_FILE_BYTES": """
from playground.checking.source import open_named
start = b'{"chat_template": "{{ messages[0].content }}"}'
assert open_named(str(sized(TEMPLATE_FILE_BYTES, start))).template
assert "limit of" in refusal(lambda: open_named(str(sized(TEMPLATE_FILE_BYTES + 1, start))))
""",
    "TEMPLATE_SECONDS": """
limits.TEMPLATE_SECONDS = 0.2
assert "ran for more than" in refusal(lambda: rendered(ENDLESS))
""",
    "TEMPLATE_WAIT_SECONDS": """
limits.TEMPLATE_SECONDS = 3_600
limits.TEMPLATE_WAIT_SECONDS = 0.5
assert "was stopped" in refusal(lambda: rendered(ENDLESS))
""",
    "TEMPLATE_STUDY_SECONDS": """
from playground.templates.sandbox import JinjaTemplate
from playground.templates.study import Study
limits.TEMPLATE_STUDY_SECONDS = 0
assert "took over 0 s" in refusal(lambda: Study(JinjaTemplate("{{ messages }}{{ enable_thinking }}")).switch)
""",
    "TEMPLATE_MEMORY_BYTES": """
assert "MiB of memory" in refusal(lambda: rendered("{{ (messages[0].content * %d) | length }}" % TEMPLATE_MEMORY_BYTES))
""",
    "RENDERED_CHARACTERS": """
assert len(rendered("{{ messages[0].content * %d }}" % RENDERED_CHARACTERS)) == RENDERED_CHARACTERS
assert "wrote more than" in refusal(lambda: rendered("{{ messages[0].content * %d }}." % RENDERED_CHARACTERS))
""",
    "KEPT_RUNS": """
from playground.service.visitor.runs import KeptRuns
kept, runs = KeptRuns(), [Trace() for _ in range(KEPT_RUNS + 1)]
for run in runs:
    kept.keep(run)
assert kept.before(runs[2]) is runs[1] and kept.before(runs[1]) is runs[-1]
""",
}


def capped(code, path):
    result = subprocess.run([sys.executable, "-c", PRELUDE + code, path], cwd=ROOT, capture_output=True, text=True)
    return result.stdout, result.stderr.strip().rpartition("\n")[2]


@pytest.mark.parametrize("limit", CALLS)
def test_input_at_a_limit_is_read_and_past_it_refused(limit, tmp_path):
    code = f"""
for size in ({limit}, {limit} + 1):
    try:
        {CALLS[limit]}
        print("read")
    except ValueError as refused:
        print(refused)
"""
    printed, error = capped(code, tmp_path / "input.json")
    most = getattr(limits, limit) - (limit == "ENGINE_VOCABULARY")  # its message gives the last ID
    names_it = rf"(limit of|limit is|[Aa]t most|or equal to|from 0 to) ({most}|{most:,})\b"
    assert re.fullmatch(rf"read\n.*{names_it}.*\n", printed), printed + error


@pytest.mark.parametrize("limit", BOUNDS)
def test_a_bound_holds(limit, tmp_path):
    printed, error = capped(f"{BOUNDS[limit]}print('held')", tmp_path / "input.json")
    assert printed == "held\n", error


def test_every_limit_is_tried():
    assert {*CALLS, *BOUNDS} == {name for name in vars(limits) if name.isupper()} - {"MIB"}


def test_a_full_disk_leaves_the_old_file_whole_and_the_next_save_works(tmp_path):
    path = tmp_path / "trace.json"
    read_trace("the old trace").save(path)
    code = "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))\nread_trace('new ' * 5000).save(path)"
    assert capped(code, path)[1].startswith(f"playground.errors.InputError: Cannot write {path}")
    assert read_trace(path).text == "the old trace"
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(ValueError, match="No space left"):
        read_trace("new").save("/dev/full")
    read_trace("new").save(path)
    assert read_trace(path).text == "new"


def test_a_full_disk_ends_a_table_with_its_cause(tmp_path):
    code = "resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))\nprint(refusal(lambda: table_of(5_000)))"
    assert capped(code, tmp_path) == ("The rows cannot be kept in the temporary folder: File too large.\n", "")
