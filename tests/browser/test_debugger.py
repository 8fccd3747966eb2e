import json

from playwright.sync_api import expect

from playground import parse, read_trace
from tests.support.app import running_app
from tests.support.cases import load_cases
from tests.support.tiny_models import tiny_model
from tests.support.traces import trace_with
from tests.support.vocabularies import tokenizer_folder

PASTES = {case["id"]: case for case in load_cases("pastes.jsonl")}
HOSTILE = (
    '<script>window.ran = 1</script><img src="http://127.0.0.1:9/a" onerror="window.ran = 1">\n\n'
    "![x](http://127.0.0.1:9/b) [link](javascript:window.ran=1) ${window.ran = 1} {{value}}\n\n"
    "$\\text{<script>window.ran=1</script>}$ $\\href{javascript:window.ran=1}{x}$ "
    "$\\style{background:url(//127.0.0.1:9)}{y}$"
)


def test_an_empty_content_is_explained_and_the_export_opens_with_no_server(visit_at, tmp_path):
    with running_app() as app:
        visit = visit_at(app.url)
        command = "curl -H 'Authorization: Bearer sk-secret-123456' http://localhost:8000/v1/chat/completions\n"
        visit.paste(command + PASTES["vllm-chat-json-in-reasoning"]["text"])
        expect(visit.findings.locator(".warning")).to_contain_text("structured-output")
        expect(visit.findings).to_contain_text("Fix:")
        visit.unfold("Prompt, model")
        visit.page.get_by_role("textbox", name="Rendered prompt").fill(
            "<｜User｜>A private question<｜Assistant｜><think>\n"
        )
        expect(visit.page.locator("#prompt-view")).to_contain_text("private")
        saved = visit.download("Download trace").read_text()

        visit.click("Share")
        preview = visit.field("Preview of the summary")
        expect(preview).to_contain_text("A private question")
        visit.page.get_by_role("checkbox", name="Leave out the prompt").check()
        expect(preview).to_contain_text("structured-output")
        expect(preview).not_to_contain_text("A private question")
        html, markdown = (visit.download(f"Download {kind}").read_text() for kind in ("HTML", "Markdown"))
    assert not any("sk-secret" in text for text in (saved, html, markdown))
    assert not any("private question" in text for text in (html, markdown))

    (tmp_path / "export.html").write_text(html)
    offline = visit_at((tmp_path / "export.html").as_uri())
    expect(offline.findings).to_contain_text("structured-output")
    expect(offline.reasoning).to_contain_text("basil")
    offline.cell(1).click()
    expect(offline.inspector).to_contain_text("the server sent it as reasoning")
    assert all(url.startswith(("file:", "blob:")) for url in offline.requests)


def test_lanes_follow_the_text_as_it_is_typed(visit):
    visit.paste("<think>Two and two")
    expect(visit.findings).to_contain_text("unclosed-reasoning")
    visit.field("Output").press_sequentially("</think>Four")
    expect(visit.answer).to_have_text("Four")
    expect(visit.findings).not_to_contain_text("unclosed-reasoning")


def test_ids_wait_for_a_tokenizer_and_one_outside_it_is_named(visit):
    visit.paste(PASTES["ids-spaces"]["text"])
    expect(visit.page.locator(".lanes")).to_contain_text("tokenizer")
    visit.unfold("Prompt, model")
    visit.pick("Model, for its tokenizer", tokenizer_folder("qwen3"))
    expect(visit.answer).to_have_text(PASTES["ids-spaces"]["answer"])
    visit.paste("151667 9999999")
    expect(visit.notice).to_contain_text("9999999 is outside")
    expect(visit.answer).to_have_text(PASTES["ids-spaces"]["answer"])


def test_a_stream_keeps_its_chunks_beside_the_servers_own_lane(visit):
    visit.paste(PASTES["sse-marker-across-chunks"]["text"])
    expect(visit.findings).to_contain_text("chunk-boundary")
    expect(visit.cell(0)).to_have_text("<thi")
    expect(visit.lane("native")).to_contain_text("differs from chunk 0")


def test_hostile_text_runs_nothing_and_fetches_nothing(app, visit, visit_at, tmp_path):
    text = f"<think>{HOSTILE}</think>{HOSTILE}<tool_call>{HOSTILE}</tool_call>"
    named = dict.fromkeys(("title", "note", "model", "error", "prompt", "finish_reason"), HOSTILE)
    trace_with(untokenised_text=text, parser="qwen3", **named).save(tmp_path / "hostile.json")
    visit.open(tmp_path / "hostile.json")
    expect(visit.answer).to_contain_text("<script>window.ran = 1</script><img")
    visit.tab("Generate")
    visit.pick("Model", '<img src="http://127.0.0.1:9/c" onerror="window.ran = 1">')
    expect(visit.page.locator("#model-status")).to_contain_text("<img")
    visit.click("Share")
    (tmp_path / "export.html").write_bytes(visit.download("Download HTML").read_bytes())
    for each in (visit, visit_at((tmp_path / "export.html").as_uri())):
        expect(each.reasoning).to_contain_text("![x](http://127.0.0.1:9/b)")
        assert each.page.evaluate("window.ran") is None
        assert each.page.locator("#viewer :is(img, script, a, [href], [onerror]), #viewer math [style]").count() == 0
        assert all(url.startswith((app.url, "file:", "blob:", "data:")) for url in each.requests)


def test_a_format_is_edited_live_saved_and_carried_by_the_trace(visit, tmp_path):
    visit.paste("[[a thought]]an answer")
    expect(visit.about).to_contain_text("pasted")
    visit.click("Your own format")
    expect(visit.lane("my_format")).to_be_visible()
    editor = visit.page.locator(".format-editor")
    visit.field("Format").fill('{"name": "brackets", "openers": ["[["]}')
    expect(editor).to_contain_text("needs a closer")
    visit.field("Format").fill('{"name": "brackets", "openers": ["[["], "closers": ["]]"]}')
    visit.click("brackets")
    expect(visit.reasoning).to_have_text("a thought")
    expect(visit.lane("my_format")).to_have_count(0)
    visit.field("Output").fill("[[more]]typed")
    expect(visit.answer).to_have_text("typed")

    (tmp_path / "brackets.json").write_bytes(visit.download("Save file").read_bytes())
    assert parse("[[x]]y", str(tmp_path / "brackets.json")).answer == "y"
    assert parse(read_trace(visit.download("Download trace")), "brackets").reasoning == "more"


def test_a_model_is_checked_without_weights(visit):
    visit.tab("Check a model")
    visit.pick("Model to check", tiny_model("gpt_oss"))
    visit.click("Check")
    expect(visit.page.locator("#model-check")).to_contain_text("--reasoning-parser openai_gptoss")


def test_an_engine_lane_is_swept_shrunk_and_exported(visit):
    visit.paste("<think>One.</think>A<think>Two.</think>B")
    expect(visit.answer).to_contain_text("Two.")
    visit.add_parser("transformers:qwen3")
    expect(visit.lane("transformers:qwen3")).to_contain_text("differs")
    visit.click("Chunk sweep")
    expect(visit.button("qwen3, 3: same")).to_be_visible()
    visit.page.locator(".sweep button.wrong").nth(1).click()
    expect(visit.field("Deltas")).to_contain_text("<think>")
    visit.click("Shrink to a minimal trace")
    assert "def test_" in visit.download("Download a pytest file").read_text()
    assert json.loads(visit.download("Download this trace").read_bytes())["traces"]


def test_a_format_follows_its_author_to_the_next_trace(visit):
    visit.click("Your own format")
    expect(visit.lane("my_format")).to_be_visible()
    visit.paste("<|channel|>final<|message|>Hello")
    expect(visit.answer).to_have_text("Hello")
    expect(visit.lane("my_format")).to_contain_text("differs")


def test_a_draft_has_markers_to_edit_where_no_parser_fits(visit):
    visit.paste("<plan>a</plan>b")
    expect(visit.lane("none")).to_be_visible()
    visit.click("Your own format")
    expect(visit.lane("my_format")).to_be_visible()
    visit.field("Format").fill(visit.field("Format").input_value().replace("think>", "plan>"))
    visit.click("my_format")
    expect(visit.answer).to_have_text("b")
    visit.field("Add a parser").press("Tab")  # passing by must not leave it waiting for Enter
    visit.add_parser("deepseek_r1")


def test_a_pasted_error_shows_its_cause_with_no_empty_parts_before_it(visit):
    visit.paste('HTTP 400: {"error": {"message": "Conversation roles must alternate user/assistant/user/..."}}')
    expect(visit.findings).to_contain_text("template-error")
    expect(visit.reasoning).to_be_hidden()
    expect(visit.page.locator("#viewer .tokens")).to_be_hidden()
    visit.paste("<think>Hm.</think>Four.")
    expect(visit.reasoning).to_be_visible()
    expect(visit.page.locator("#viewer .tokens").get_by_text("Four")).to_be_visible()


def test_the_verdict_follows_the_paste_and_the_field_is_no_finding(visit):
    verdict = visit.page.locator("#verdict")
    visit.paste('{"role": "assistant", "reasoning_content": "Hm.", "content": "Four.", ...}')
    expect(verdict).to_contain_text("Unknown · No warnings, but this is only part of the output.")
    expect(verdict).to_contain_text("the request, the prompt, the finish reason")
    expect(verdict).to_contain_text("Not checked: earlier turns, the template's work, how it ended")
    expect(visit.about).to_contain_text("trimmed · reasoning in reasoning_content")
    expect(visit.findings).not_to_contain_text("field-name")
    visit.paste("{ID:a Choices:[{Message:{Content: ReasoningContent:Hm.} FinishReason:length}]}")
    expect(verdict).to_contain_text("Unknown · Nothing was checked.")
