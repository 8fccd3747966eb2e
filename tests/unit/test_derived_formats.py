import json

import pytest

from playground import StreamParser, parse
from playground.errors import InputError
from playground.lanes import format_in_file
from playground.parsing.custom import format_from_json, format_to_json
from tests.support.constructed_templates import constructed, saved

MARKERS = [
    ("<think>", "</think>"),
    ("<plan>", "</plan>"),
    ("【思考】", "【回答】"),
    ("<|мысль|>", "<|конец|>"),
    ("[[[ponder", "ponder]]]"),
    ("### Thoughts", "### Reply"),
    ("🤔", "💡"),
]


@pytest.mark.parametrize(("opener", "closer"), MARKERS)
@pytest.mark.parametrize("prompt_opens", [False, True])
def test_markers_in_any_script_and_the_start_come_from_the_template(tmp_path, opener, closer, prompt_opens):
    path = saved(tmp_path, opener=opener, closer=closer, prompt_end=rf"{opener}\n" if prompt_opens else "")
    start = "" if prompt_opens else f"{opener}\n"
    split = parse(f"{start}Two and two.\n{closer}\n\nFour.<|im_end|>", path)
    assert (split.reasoning, split.answer) == ("Two and two.", "Four.")
    assert split.parser.startswith("derived-from-")
    assert parse("Unfinished", path).reasoning == ("Unfinished" if prompt_opens else "")


def test_a_template_that_only_mentions_a_familys_markers_still_gives_the_start(tmp_path):
    path = saved(tmp_path, keeps_thought="false", switch="true")
    assert parse("Four.", "qwen3").answer == ""
    assert parse("Four.", path).answer == "Four."
    assert parse("<think>Two and two.</think>Four.", path).reasoning == "Two and two."


def test_a_bare_file_name_serves_a_stream_too(tmp_path, monkeypatch):
    saved(tmp_path, opener="<plan>", closer="</plan>")
    monkeypatch.chdir(tmp_path)
    stream = StreamParser("chat_template.jinja")
    deltas = [*map(stream.feed, "<plan>a</plan>b"), stream.finish()]
    assert ["".join(delta.reasoning for delta in deltas), "".join(delta.answer for delta in deltas)] == ["a", "b"]


def test_a_switch_of_any_name_is_found(tmp_path):
    path = saved(tmp_path, opener="<plan>", closer="</plan>", prompt_end=r"<plan>\n", switch="deliberate")
    assert format_in_file(str(path)).switch.keywords == ("deliberate",)
    assert parse("Four.", path, thinking=False).answer == "Four."


@pytest.mark.parametrize(("opener", "closer"), [("<tool_call>", "</tool_call>"), ("<|do|>", "<|done|>")])
def test_calls_are_read(tmp_path, opener, closer):
    path = saved(tmp_path, opener="<plan>", closer="</plan>", call=f"'{opener}' ~ call.function|tojson ~ '{closer}'")
    split = parse(f'<plan>Look.</plan>{opener}{{"name": "find", "arguments": {{"q": 1}}}}{closer}', path)
    assert ([(call.name, call.arguments) for call in split.calls], split.answer) == ([("find", {"q": 1})], "")


def test_a_derived_format_is_an_ordinary_format_file(tmp_path):
    format = format_in_file(str(saved(tmp_path, opener="【思考】", closer="【回答】")))
    assert format_from_json(format_to_json(format)) == format


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("in_settings", [False, True])
def test_a_file_as_people_save_it(tmp_path, encoding, in_settings):
    text = constructed(opener="【思考】", closer="【回答】")
    path = tmp_path / "saved"
    path.write_text(json.dumps({"chat_template": text}) if in_settings else text, encoding=encoding, newline="\r\n")
    assert parse("【思考】a【回答】b", path).reasoning == "a"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{% for message in messages %}", "No format can be derived from t.jinja.*line 1"),
        ("{{- range .Messages }}{{ .Content }}{{ end }}", "Go templates"),
    ],
)
def test_a_template_that_cannot_be_rendered_is_refused_by_its_cause(tmp_path, text, said):
    (tmp_path / "t.jinja").write_text(text)
    with pytest.raises(InputError, match=said):
        parse("a", tmp_path / "t.jinja")


def test_two_templates_with_the_usual_name_are_two_formats(tmp_path):
    names = set()
    for folder, closer in ("a", "</plan>"), ("b", "</idea>"):
        (tmp_path / folder).mkdir()
        names.add(format_in_file(str(saved(tmp_path / folder, closer=closer))).name)
    assert len(names) == 2
