import json

import gguf
import pytest

from playground.checking.result import run_check
from playground.checking.source import is_address, open_named
from playground.cli import main
from playground.errors import InputError
from tests.support.constructed_templates import constructed, saved
from tests.support.format_vocabularies import byte_tokenizer


def result_of(source, against=None):
    return run_check(open_named(str(source)), against and open_named(str(against)))


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["check", *map(str, arguments), "--no-engines"])
    return stop.value.code or 0, *capsys.readouterr()


def test_a_sound_template_draws_only_notes_and_one_names_its_keyword(tmp_path):
    result = result_of(saved(tmp_path))
    finding = result.findings[-1]
    assert (result.state, finding.code, finding.severity) == ("sound", "prefix-changes", "info")
    assert '`"keep_thoughts": true`' in finding.fix
    assert "The table lists two tides" in "".join(
        next(run.tokens for run in finding.diff.runs if run.kind == "removed")
    )
    rows = dict(result.rows())
    assert rows["Reasoning sent back"] == "It is read from `reasoning_content`."
    assert rows["Earlier reasoning"].startswith("It is kept within a tool loop, and dropped at the next question.")


SPARES_LATEST = "'assistant' not in messages[loop.index:] | map(attribute='role') or keep_thoughts"
CUT_BEFORE_LATEST = f"message.content if {SPARES_LATEST} else message.content.split('</think>')[-1]"


@pytest.mark.parametrize(
    "parts", [{"keeps_thought": SPARES_LATEST}, {"keeps_thought": "false", "content": CUT_BEFORE_LATEST}]
)
def test_a_thought_that_outlives_one_question_is_not_said_to_be_kept_for_good(tmp_path, parts):
    result = result_of(saved(tmp_path, **parts))
    kept = 'It is kept for the model\'s latest turn, and dropped before that. `"keep_thoughts": true` keeps it.'
    assert dict(result.rows())["Earlier reasoning"] == kept
    assert result.findings[-1].message.startswith("A second answer changes how the first turn is written")


BY_HAND = r"""'<tool_call>\n{"name": "' ~ call.function.name ~ '", "arguments": {"port": "'
    ~ call.function.arguments.values() | join(' ') ~ '"}}\n</tool_call>'"""
FAULTS = [
    ({"shows": "message.role != 'system'"}, "template-drops", "leaves out the system text"),
    ({"shows": "message.role != 'tool'"}, "template-drops", "leaves out the result"),
    ({"calls": "[]"}, "template-drops", "leaves out the call"),
    ({"calls": "(message.tool_calls or [])[:1]"}, "template-drops", "leaves out the second call"),
    ({"keeps_thought": "message.tool_calls"}, "template-drops", "though that turn is the last"),
    ({"content": "raise_exception('No.') if message.role == 'system' else message.content"}, "template-error", "“No”"),
    ({"content": "message.content + message.tool_calls[0].id"}, "template-error", "raises on a question"),
    ({"call": "call.function.name + call.function.arguments"}, "template-error", "arguments as an object"),
    ({"call": BY_HAND}, "round-trip", "has other arguments"),
    ({"call": "'<tool_call>' ~ call.function ~ '</tool_call>'"}, "round-trip", "looks like JSON, and is not"),
    ({"content": "message.content }}{% if %}{{ 1"}, "template-error", "at line"),
]


@pytest.mark.parametrize(("parts", "code", "said"), FAULTS)
def test_each_fault_is_one_warning(tmp_path, parts, code, said):
    warnings = [finding for finding in result_of(saved(tmp_path, **parts)).findings if finding.severity == "warning"]
    assert [finding.code for finding in warnings] == [code]
    assert said in warnings[0].message


def test_refusing_arguments_as_a_string_is_only_a_note(tmp_path):
    call = r"'<tool_call>\n' ~ (call.function | tojson) ~ '\n</tool_call>' if call.function.arguments.items()"
    result = result_of(saved(tmp_path, call=call))
    assert result.state == "sound"
    assert ("template-error", "info") in [(finding.code, finding.severity) for finding in result.findings]


@pytest.mark.parametrize("content", ["message.content", "message.content.split('</think>')[-1]"])
def test_a_model_that_always_thinks_is_not_expected_to_write_a_bare_answer(tmp_path, content):
    path = tmp_path / "t.jinja"
    text = constructed(keeps_thought="false", switch="true", content=content)
    path.write_text(text + "{# <｜Assistant｜> #}", encoding="utf-8")  # the sign of DeepSeek-R1's family
    result = result_of(path)
    assert result.model.source.fit.family.name == "deepseek_r1"
    assert [finding for finding in result.findings if finding.code == "round-trip" and finding.severity != "info"] == []


def test_a_thought_in_the_content_is_followed_through_a_tool_loop_too(tmp_path):
    rows = dict(result_of(saved(tmp_path, keeps_thought="false")).rows())
    assert rows["Earlier reasoning"] == "It is kept on every turn."
    assert rows["Template, thinking on"].endswith(r"The prompt ends '<|im_end|>\n<|im_start|>assistant\n'")


def test_two_templates_are_compared(tmp_path):
    old = saved(tmp_path, "old.jinja")
    comparison = result_of(saved(tmp_path, "new.jinja", keeps_thought="true"), old).comparison
    [difference] = comparison.differences
    assert difference.conversation == "a second question"
    assert [run.kind for run in difference.diff.runs] == ["same", "added", "same"]
    assert [label for label, _ in comparison.changes] == ["Earlier reasoning", "No longer"]
    assert not result_of(old, old).comparison.differences


def model_folder(folder, template):
    byte_tokenizer(["<|im_start|>", "<|im_end|>", "<plan>", "</plan>"]).save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template, "eos_token": "<|im_end|>"}))
    return folder


def test_with_a_tokenizer_the_place_is_a_token(tmp_path, capsys):
    template = saved(tmp_path, "t.jinja", opener="<plan>", closer="</plan>")
    folder = model_folder(tmp_path, template.read_text())
    # Two headers, an end of turn and the bytes of the rest come before the thought.
    place = 3 + len("user\nWhen is high tide?\nassistant\n")
    for arguments in [folder], [template, "--tokenizer", folder]:
        data = json.loads(run(capsys, *arguments, "--json")[1])
        assert f"from token {place}." in data["findings"][-1]["message"]
        assert data["derived_format"]["closers"] == ["</plan>"]
        assert len(data["markers"][0]["token_ids"]) == 1


def gguf_file(path, template):
    writer = gguf.GGUFWriter(path, "unheard_of")
    writer.add_tokenizer_model("unheard_of")
    writer.add_token_list(["a", "b"])
    writer.add_chat_template(template)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def test_every_kind_of_file_gives_the_same_findings(tmp_path):
    alone = saved(tmp_path, shows="message.role != 'tool'")
    text = alone.read_text()
    (tmp_path / "model").mkdir()
    named = [{"name": "default", "template": constructed()}, {"name": "tool_use", "template": text}]
    sources = [
        alone,
        tmp_path,  # it has no tokenizer
        model_folder(tmp_path / "model", named),
        tmp_path / "model" / "tokenizer_config.json",
        gguf_file(tmp_path / "new.gguf", text),
        gguf_file(tmp_path / "sha256-blob", text),
    ]
    assert len({tuple(finding.gist for finding in result_of(source).findings) for source in sources}) == 1
    assert result_of(alone).state == "faulty"


@pytest.mark.parametrize(
    "copied",
    [json.dumps, repr, lambda text: f'  "chat_template": {json.dumps(text)},\n', "```jinja\n{}\n```\n".format],
)
def test_a_template_as_people_copy_it_is_the_same_template(tmp_path, copied):
    plain = saved(tmp_path, opener="🤔", closer="💡", prompt_end='"')
    (tmp_path / "copy").write_text(copied(plain.read_text(encoding="utf-8")), encoding="utf-8")
    assert result_of(tmp_path / "copy", plain).comparison.differences == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "Cannot read .*t.jinja"),
        ("Dear reader", "holds no chat template"),
        ("{{ if .System }}{{ .System }}{{ end }}{{ .Prompt }}", "Go templates.*check http://localhost:11434"),
    ],
)
def test_what_is_no_template_is_refused_by_name(tmp_path, text, said):
    if text:
        (tmp_path / "t.jinja").write_text(text)
    with pytest.raises(InputError, match=said):
        result_of(tmp_path / "t.jinja")


def test_a_servers_address_is_told_from_a_models_name():
    assert all(map(is_address, ["http://host/v1", "localhost:8080", "127.0.0.1:11434/v1"]))
    assert not any(map(is_address, ["qwen3:4", "Qwen/Qwen3-4B", "https://huggingface.co/Qwen/Qwen3-4B"]))


def test_the_command_exits_1_on_a_faulty_template_and_prints_no_escape(tmp_path, capsys):
    assert run(capsys, saved(tmp_path))[0] == 0
    code, out, _ = run(capsys, saved(tmp_path, calls="[]", prompt_end=r"\x1b[2J"))
    assert (code, "warning template-drops" in out, "\x1b" in out) == (1, True, False)
