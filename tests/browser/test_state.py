"""What only a browser can show of the page's state: a reload, folded fields, and a result that is in view."""

import json

import pytest
from playwright.sync_api import expect

from playground import limits, read_trace
from playground.trace import TraceBuilder
from playground.trace.local_models import path_of
from tests.browser.conftest import LOGIN
from tests.support.app import running_app
from tests.support.datasets import logged
from tests.support.mock_server import mock_server
from tests.support.responses import chunk, jsonl, sse
from tests.support.tiny_models import QUESTION, tiny_model
from tests.support.vocabularies import tokenizer_folder

BRACKETS = json.dumps({"name": "brackets", "openers": ["[["], "closers": ["]]"]})


@pytest.fixture
def laptop(app, visit_at):
    return visit_at(app.url, viewport={"width": 1280, "height": 800})


def test_folded_fields_are_named_and_leave_a_saved_trace_alone(visit, tmp_path):
    read_trace("saved</think>as it was").save(tmp_path / "saved.json")
    visit.paste("first")
    visit.unfold("Prompt, model")
    visit.page.get_by_role("textbox", name="Rendered prompt").fill("left over<think>")
    expect(visit.about).to_contain_text("with your prompt")
    visit.fold("Prompt, model").click()
    expect(visit.fold("Prompt, model")).to_contain_text("in use: Rendered prompt")
    visit.paste("a</think>second")
    expect(visit.answer).to_have_text("second")
    expect(visit.about).to_contain_text("with your prompt")

    visit.open(tmp_path / "saved.json")
    expect(visit.answer).to_contain_text("as it was")
    expect(visit.about).not_to_contain_text("with your prompt")
    visit.click("Share")
    expect(visit.field("Preview of the summary")).to_contain_text("as it was")
    expect(visit.field("Preview of the summary")).not_to_contain_text("left over")


def test_the_model_settings_tokenizer_and_engine_survive_a_reload(visit):
    model = tiny_model("qwen3_5")
    visit.tab("Paste or open")
    visit.unfold("Prompt, model")
    visit.pick("Model, for its tokenizer", tokenizer_folder("qwen3"))
    visit.pick("Engine", "sglang")
    visit.tab("Generate")
    visit.pick("Model", model)
    expect(visit.page.locator("#model-status")).to_contain_text("needs")
    visit.set("Sampling", {"Token limit": 7, "Seed": 5})
    visit.ask(QUESTION)
    visit.wait_for_end()
    visit.page.get_by_role("checkbox", name="Thinking").uncheck()

    visit.page.reload()
    expect(visit.field("Model")).to_have_value(model)
    expect(visit.fold("Settings")).to_contain_text("in use: Token limit, Seed")
    expect(visit.page.locator("#model-status")).to_contain_text("loaded")
    visit.click("Reply")
    visit.wait_for_members(2)
    trace = visit.trace()
    assert (path_of(trace["model"]), trace["settings"]["seed"], trace["thinking"]) == (model, 5, False)
    visit.paste("<think>a</think>b")
    expect(visit.about).to_contain_text("re-tokenised")
    expect(visit.about).to_contain_text("fixes for sglang")


def test_a_dropped_format_file_is_loaded_as_a_format(laptop):
    before = laptop.answer.text_content()
    laptop.drop("brackets.json", BRACKETS)
    expect(laptop.lane("brackets")).to_be_visible()
    expect(laptop.field("Format")).to_be_in_viewport()
    assert laptop.answer.text_content() == before


def test_the_editor_tells_the_truth_about_two_formats_of_one_name(visit, tmp_path):
    theirs = read_trace("((a))b")
    TraceBuilder(theirs).describe(
        parser="brackets", formats=[{"name": "brackets", "openers": ["(("], "closers": ["))"]}]
    )
    theirs.save(tmp_path / "theirs.json")
    visit.click("Your own format")
    visit.field("Format").fill(BRACKETS)
    expect(visit.lane("brackets")).to_be_visible()
    visit.open(tmp_path / "theirs.json")
    editor = visit.page.locator(".format-editor")
    expect(editor).to_contain_text("Live as the lane brackets_2")
    assert json.loads(visit.field("Format").input_value())["openers"] == ["[["]
    visit.click("Remove brackets_2")
    expect(editor).to_contain_text("brackets_2 is not a lane")
    visit.field("Format to edit").select_option("brackets")
    expect(editor).to_contain_text("Live as the lane brackets.")
    assert json.loads(visit.field("Format").input_value())["openers"] == ["(("]


def test_unfinished_text_in_the_format_editor_waits_for_its_return(visit):
    unfinished = BRACKETS[:-5]
    editor = visit.page.locator(".format-editor")
    visit.click("Your own format")
    visit.field("Format").fill(unfinished)
    visit.click("Close")
    expect(editor).to_be_hidden()
    visit.click("Your own format")
    expect(editor.locator(".fault")).to_be_visible()
    expect(visit.field("Format")).to_have_value(unfinished)
    visit.click("New")
    expect(editor).to_contain_text("my_format_2")
    visit.field("Format to edit").select_option("my_format")
    expect(visit.field("Format")).to_have_value(unfinished)
    visit.field("Format").fill(BRACKETS)
    expect(visit.lane("brackets")).to_be_visible()


def test_enter_keeps_a_typed_model_id_and_the_arrows_choose_a_listed_one(with_login, visit_at):
    visit = visit_at(with_login.url, LOGIN)  # this app has a Hub of its own
    model = visit.field("Model")
    typed = "deepseek-ai/DeepSeek-R1"
    for text, keys in (typed, ["Enter"]), (typed, ["ArrowDown", "Enter"]), ("smollm3", ["Enter"]):
        model.fill("")
        model.press_sequentially(text)
        first = visit.page.get_by_role("listbox").first.get_by_role("option").first.get_attribute("aria-label")
        for key in keys:
            model.press(key)
        chosen = typed if (text, keys) == (typed, ["Enter"]) else first
        assert first != typed
        expect(model).not_to_be_focused()
        expect(model).to_have_value(chosen)
        if chosen == typed:
            expect(visit.page.locator("#model-status")).to_contain_text(f"{typed} is neither")


def test_the_arrow_keys_go_on_from_a_row_that_was_clicked_anywhere(visit):
    visit.paste(jsonl(*map(logged, range(1, 4))))
    visit.page.locator("#table tbody tr").nth(1).locator("td").last.click()
    expect(visit.about).to_contain_text("line 2")
    visit.page.keyboard.press("ArrowDown")
    expect(visit.about).to_contain_text("line 3")


def test_a_failing_cell_of_a_long_trace_opens_at_its_marked_delta(laptop):
    laptop.paste("<think>" + "word " * 3000 + "</think>A<tool_call>not JSON</tool_call>")
    expect(laptop.answer).to_have_text("A")
    laptop.add_parser("transformers:qwen3")
    laptop.click("Chunk sweep")
    laptop.page.locator('.sweep button.wrong[aria-label*=", 1:"]').click()
    wrong = laptop.field("Deltas").locator("tr.wrong")
    expect(wrong).to_be_in_viewport()
    assert int(wrong.locator("td").first.text_content().split()[0].replace(",", "")) > 2000


def test_send_streams_from_the_operators_server_in_public_mode(visit_at):
    reply = sse(chunk({"reasoning": "So"}), chunk({"content": "Yes."}, "stop"))
    with (
        mock_server(lambda _: (200, [reply])) as server,
        running_app("--public", "--server-url", server.url, "--model", tiny_model("qwen3")) as app,
    ):
        visit = visit_at(app.url)
        visit.tab("Server")
        visit.field("Question").fill("Is 7 prime?")
        visit.click("Send")
        expect(visit.answer).to_have_text("Yes.")
        expect(visit.lane("native")).to_be_visible()


def test_a_link_to_a_token_and_a_refusal_are_in_view(laptop):
    laptop.example("Opener in the prompt")
    names = laptop.field("Add a parser").locator("optgroup[label='Other families'] option").all_text_contents()
    *fitting, ninth = [name for name in names if not name.startswith("qwen3")][: limits.LANES - 1]
    for name in fitting:
        laptop.add_parser(name)
    laptop.page.evaluate("scrollTo(0, 0)")
    expect(laptop.cell(0)).not_to_be_in_viewport()
    laptop.lane("qwen3_strict").get_by_role("button", name="differs from").click()
    expect(laptop.ribbon.locator(".selected")).to_be_in_viewport(ratio=0.99)

    laptop.page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(laptop.about).not_to_be_in_viewport()
    laptop.choose_parser(ninth)
    expect(laptop.notice).to_contain_text(f"to {limits.LANES} parsers")
    expect(laptop.notice).to_be_in_viewport(ratio=0.99)


def test_a_refused_branch_is_in_view(laptop, tmp_path):
    trace = read_trace("<think>a</think>b", "Hi", tokenizer_folder("qwen3"))
    TraceBuilder(trace).describe(model="/no/such/model")
    trace.save(tmp_path / "trace.json")
    laptop.open(tmp_path / "trace.json")
    expect(laptop.answer).to_have_text("b")
    laptop.click("Your own format")
    laptop.cell(1).click()
    laptop.page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(laptop.about).not_to_be_in_viewport()
    laptop.click("Branch")
    expect(laptop.notice).to_contain_text("/no/such/model")
    expect(laptop.notice).to_be_in_viewport(ratio=0.99)
