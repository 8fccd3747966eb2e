"""`parse`, `diagnose` and `compare`."""

import gzip
import io
import json
import os
import subprocess
import sys
from dataclasses import asdict

import pytest

from playground import parse
from playground.cli import main
from tests.support.cases import ROOT
from tests.support.datasets import LAYOUTS, logged, saved
from tests.support.mock_hub import mock_hub
from tests.support.responses import chunk, jsonl, sse
from tests.support.vocabularies import encode, tokenizer_folder

SOUND = "<think>\nHm, é.\n</think>\n\nFour."
COMMAND = [sys.executable, "-m", "playground"]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command on `data`, as a file or with `piped` as stdin. Returns the exit code, stdout and stderr."""

    def run(command, data, *options, piped=False):
        data = data if isinstance(data, bytes) else data.encode()
        (tmp_path / "input").write_bytes(data)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        with pytest.raises(SystemExit) as stop:
            main([command, "-" if piped else str(tmp_path / "input"), *map(str, options)])
        return stop.value.code or 0, *capsys.readouterr()

    return run


def response(reasoning, content, finish="stop"):
    message = {"role": "assistant", "content": content, "reasoning_content": reasoning}
    return json.dumps({"object": "chat.completion", "choices": [{"message": message, "finish_reason": finish}]})


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_the_librarys_split_however_the_file_was_saved(run, encoding, piped):
    data = SOUND.replace("\n", "\r\n").encode(encoding)
    code, out, _ = run("parse", data, "--json", piped=piped)
    assert (code, json.loads(out)) == (0, asdict(parse(SOUND, "qwen3")))
    assert run("diagnose", data, "--json", piped=piped)[:2] == (0, "[]\n")


def test_parse_shows_ids_at_each_boundary(run):
    code, out, _ = run("parse", str(encode("qwen3", SOUND)), "--tokenizer", tokenizer_folder("qwen3"))
    assert code == 0 and "IDs [151668]" in out and "Four." in out and "\x1b" not in out


def test_prompt_and_thinking_set_the_start(run, tmp_path):
    prompt, closed = tmp_path / "prompt", "<|im_start|>assistant\n<think>\n\n</think>\n\n"

    def answer(*options):
        return json.loads(run("parse", "Four.", "--parser", "qwen3", "--json", *options)[1])["answer"]

    assert (answer(), answer("--thinking", "off")) == ("", "Four.")
    for content in (closed, str(encode("qwen3", closed))):
        prompt.write_text(content)
        assert answer("--prompt", prompt, "--tokenizer", tokenizer_folder("qwen3")) == "Four."


def test_diagnose_exits_1_on_a_warning_only(run):
    code, out, _ = run("diagnose", "<think>Let me", "--engine", "ollama", "--json")
    assert (code, json.loads(out)[0]["code"]) == (1, "unclosed-reasoning") and "num_predict" in out
    code, out, _ = run("diagnose", "Hm.</think>Four.")
    assert code == 0 and "info prompt-opened" in out


def test_compare_exits_1_on_disagreement(run):
    parsers = ["--parser", "qwen3", "--parser", "qwen3_strict"]
    assert run("compare", SOUND, *parsers)[0] == 0
    code, out, _ = run("compare", "Hm.</think>Four.", *parsers, "--json")
    data = json.loads(out)
    assert (code, data["agree"], data["character"]) == (1, False, 0)
    assert [split["answer"] for split in data["splits"]] == ["Four.", "Hm.</think>Four."]
    assert "first differ at character 0" in run("compare", "Hm.</think>Four.", *parsers)[1]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("bad", [b"not JSON", b'{"choices": [{"mes', b"\xff\xfe"])
def test_log_is_totalled_and_bad_lines_are_skipped(run, bad, piped):
    sound, cut_off = response("Hm.", "Four.").encode(), response("Let me", None, "length").encode()
    log = b"\n".join([sound, cut_off, bad, b"", cut_off, sound])
    code, out, _ = run("diagnose", log, "--json", piped=piped)
    data = json.loads(out)
    assert (code, data["responses"], data["responses_with_warnings"]) == (1, 4, 2)
    assert [data["findings"][0][key] for key in ("code", "count", "lines")] == ["unclosed-reasoning", 2, [2, 5]]
    assert [line["line"] for line in data["bad_lines"]] == [3]
    out = run("diagnose", log, piped=piped)[1]
    assert "lines 2 and 5" in out and "skipped line 3" in out


def test_a_log_counts_unknown_responses_apart(run):
    log = (ROOT / "tests" / "cases" / "ends.jsonl").read_bytes()
    code, out, _ = run("diagnose", log, "--json")
    data = json.loads(out)
    assert (code, data["sound"], data["faulty"], data["unknown"]) == (1, 2, 5, 1)
    assert [doubt["lines"] for doubt in data["doubts"]] == [[6]]
    assert "8 responses: 2 sound, 5 faulty, 1 unknown." in run("diagnose", log)[1]


def test_every_choice_of_a_response_is_diagnosed(run):
    sound, broken = (json.loads(response("Hm.", "Four.", finish))["choices"][0] for finish in ("stop", "length"))
    paste = json.dumps({"choices": [sound | {"index": 0}, broken | {"index": 1}]}, indent=1)
    code, out, _ = run("diagnose", paste, "--json")
    warnings = [(each["trace"], each["code"]) for each in json.loads(out) if each["severity"] == "warning"]
    assert (code, warnings) == (1, [(1, "cut-off")])
    code, out, _ = run("diagnose", paste)
    assert code == 1 and "2 outputs: 1 sound, 1 faulty, 0 unknown." in out


@pytest.mark.parametrize("piped", [False, True])
def test_a_log_of_long_streams_is_diagnosed_to_its_end(run, piped):
    thought = [chunk({"reasoning": "Hm. "})] * 300
    sound, cut_off = sse(*thought, chunk({"content": "Four."}, "stop")), sse(*thought, chunk({}, "length"))
    code, out, _ = run("diagnose", sound + cut_off, "--json", piped=piped)
    data = json.loads(out)
    assert (code, data["responses"], data["findings"][0]["lines"]) == (1, 2, [605])
    assert "301 chunks" in run("diagnose", sound, piped=piped)[1]


def test_an_error_in_a_stream_is_shown(run):
    stream = sse(chunk({"content": "Fo"}), {"error": {"message": "Out of memory."}})
    assert all("Out of memory." in run(command, stream)[1] for command in ("parse", "diagnose"))


@pytest.mark.parametrize(
    ("command", "data", "options", "cause"),
    [
        ("parse", SOUND, ["--parser", "qwen"], "Unknown parser"),
        ("parse", SOUND, ["--thinking", "maybe"], "maybe"),
        ("parse", SOUND, ["--colour"], "--colour"),
        ("parse", SOUND, ["--prompt", "missing.txt"], "Cannot read"),
        ("parse", "", [], "no output"),
        ("parse", "[1, 2, 3]", [], "tokenizer"),
        ("parse", b"\x80\x81\x82", [], "UTF-8"),
        ("diagnose", b"\x80\x81\x82", [], "UTF-8"),
        ("diagnose", "[1, 2, 3]", [], "tokenizer"),
        ("diagnose", SOUND, ["--engine", "tgi"], "Unknown engine"),
        ("compare", SOUND, [], "--parser"),
        ("compare", SOUND, ["--parser", "qwen3"], "two or more"),
        ("compare", "[1, 2, 3]", ["--parser", "qwen3", "--parser", "none"], "tokenizer"),
        ("split", SOUND, [], "split"),
    ],
)
@pytest.mark.parametrize("piped", [False, True])
def test_bad_input_exits_2_with_one_line(run, command, data, options, cause, piped):
    code, out, err = run(command, data, *options, piped=piped)
    assert (code, out, err.count("\n")) == (2, "", 1) and cause in err


def test_model_text_cannot_act_on_the_terminal(run):
    out = run("parse", response("[bold]\x1b]0;title\x07\ud800", "\x1b[2J\x9b\u202e"))[1]
    assert "[bold]\\x1b]0;title\\x07" in out and "\\x1b[2J\\x9b\\u202e" in out


@pytest.mark.parametrize(("arguments", "unneeded"), [(["parse", "-"], {"rich"}), (["--help"], set())])
def test_a_light_command_imports_nothing_heavy(arguments, unneeded):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    done = subprocess.run(command, input=SOUND, capture_output=True, encoding="utf-8", cwd=ROOT, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {*unneeded, "torch", "gradio", "transformers", "httpx", "huggingface_hub", "numpy"}


def test_help_leads_with_the_everyday_commands(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    text = capsys.readouterr().out
    places = [text.index(word) for word in ("generate", "diagnose", "For maintainers", "sweep", "--host")]
    assert places == sorted(places)


def test_closed_pipe_is_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "parse", "-"], input=b"Four.", stdout=writing, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_a_dataset_is_totalled(run, layout, tmp_path):
    data = saved(tmp_path, layout, [logged(number) for number in range(1, 12)]).read_bytes()
    code, out, _ = run("diagnose", data, "--json")
    totals = json.loads(out)
    assert (code, totals["responses"], totals["findings"][0]["lines"], totals["bad_lines"]) == (1, 11, [5, 10], [])
    assert layout == "rows.parquet" or run("diagnose", data, "--json", piped=True)[1] == out


def test_the_parser_and_the_thinking_switch_apply_to_every_row(run):
    rows = jsonl(*[{"problem": "?", "generations": ["Let me"], "finish_reasons": ["length"]}] * 100)
    options = ["--parser", "qwen3", "--json", "--thinking"]
    found = [json.loads(run("diagnose", rows, *options, on)[1])["findings"][0] for on in ("on", "off")]
    assert [(each["code"], each["count"]) for each in found] == [("unclosed-reasoning", 100), ("cut-off", 100)]
    assert "Unknown parser" in run("diagnose", rows, "--parser", "qwen")[2]


def test_a_long_log_gives_the_same_totals_from_worker_processes(tmp_path):
    path = saved(tmp_path, "rows.jsonl", [logged(number, 2_000) for number in range(1, 2_501)])
    done = subprocess.run([*COMMAND, "diagnose", path, "--json"], cwd=ROOT, capture_output=True)
    totals = json.loads(done.stdout)
    assert (done.returncode, done.stderr, totals["responses"]) == (1, b"", 2_500)
    assert totals["findings"][0]["lines"] == list(range(5, 2_501, 5))


def test_a_hub_dataset_is_diagnosed_and_a_mistyped_path_is_not_sent_there(capsys, tmp_path):
    (tmp_path / "set").mkdir()
    saved(tmp_path / "set", "rows.parquet", [logged(number) for number in range(1, 7)])
    with mock_hub(tmp_path / "cache") as hub:
        hub.datasets["some/log"] = (tmp_path / "set", None)
        with pytest.raises(SystemExit, match="2"):
            main(["diagnose", "some/log.jsonl"])
        assert "Cannot read" in capsys.readouterr().err and hub.requests == []
        with pytest.raises(SystemExit, match="1"):
            main(["diagnose", "some/log"])
    assert "row 5" in capsys.readouterr().out


def test_every_response_in_one_document_is_diagnosed(run):
    code, out, _ = run("diagnose", json.dumps({"results": [logged(4), logged(5)]}), "--json")
    assert (code, json.loads(out)["findings"][0]["lines"]) == (1, [2])


ROLLOUTS = [{"question": "2+2?", "answer": "4", "raw_response": f"<think>Hm.</think>{n}"} for n in (5, 6)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_parse_reads_one_response_of_a_dataset_and_says_which(run, layout, tmp_path):
    data = saved(tmp_path, layout, ROLLOUTS).read_bytes()
    code, out, err = run("parse", data, "--json")
    assert (code, json.loads(out)["answer"], "This is the first" in err) == (0, "5", True)
    assert json.loads(run("parse", data, "--json", "--trace", 2)[1])["answer"] == "6"
    assert json.loads(run("parse", data, "--json", "--output-column", "answer")[1])["answer"] == "4"
    assert "column raw_response" in run("parse", data)[1]
    assert "column raw_response" in run("diagnose", data)[1]


def test_an_unclear_column_is_asked_for(run):
    data = jsonl(*[{"question": "2+2?", "answer": "4", "mine": "5"}] * 100)
    code, _, err = run("diagnose", data)
    assert (code, "answer, mine" in err, "--output-column" in err) == (2, True, True)
    assert json.loads(run("diagnose", data, "--output-column", "mine", "--json")[1])["output_columns"] == ["mine"]


@pytest.mark.parametrize("count", [20, 400])
def test_a_cut_gzip_gives_the_totals_of_what_it_holds(run, count):
    data = gzip.compress(jsonl(*map(logged, range(count))).encode())
    code, out, err = run("diagnose", data[: len(data) * 3 // 4], "--json")
    assert (code, "cut-off gzip" in err) == (2, True)
    assert count // 2 < json.loads(out)["responses"] < count


@pytest.mark.parametrize("form", ["{}", "curl localhost/v1/chat/completions -d '{}'", '{{"request": {}}}'])
def test_tools_may_come_in_a_request(run, form, tmp_path):
    tool = {"type": "function", "function": {"name": "f", "parameters": {"properties": {"a": {"type": "string"}}}}}
    request = {"model": "m", "messages": [{"role": "user", "content": "?"}], "tools": [tool]}
    (tmp_path / "request").write_text(form.format(json.dumps(request)))
    call = "<think>a</think><tool_call>\n<function=f>\n<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>"
    out = run("parse", call, "--tools", tmp_path / "request", "--json")[1]
    assert json.loads(out)["calls"][0]["arguments"] == {"a": "1"}


def test_a_row_with_several_faulty_responses_is_listed_once(run):
    rows = [{"question": "Why?", "generations": ["<think>Never closed"] * 2}] * 2
    assert "4 times · lines 1 and 2" in run("diagnose", jsonl(*rows))[1]
