import json
import re

import pytest
from playwright.sync_api import expect

from playground import parse, read_trace
from tests.support.browser import Visit
from tests.support.tiny_models import ANSWER, QUESTION, REASONING, taught_output
from tests.support.vocabularies import encode, tokenizer_folder


def answered(visit):
    visit.ask(QUESTION)
    visit.wait_for_end()


def copied_ids(visit):
    visit.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit.click("Copy IDs")
    return json.loads(visit.page.evaluate("navigator.clipboard.readText()"))


def assert_the_next_run_works(visit):
    visit.set("Sampling", {"Temperature": 0})
    visit.click("Run")
    expect(visit.answer).to_have_text(ANSWER)


def test_a_run_fills_both_panes_and_marks_the_boundaries(visit):
    answered(visit)
    expect(visit.reasoning).to_have_text(REASONING)
    expect(visit.answer).to_have_text(ANSWER)
    assert visit.boundary_ids() == [151667, 151668, 151645]
    assert list(map(int, visit.ribbon.locator(".id").all_text_contents())) == encode("qwen3", taught_output("qwen3"))
    expect(visit.summary).to_contain_text("tokens/s")
    expect(visit.page.locator("#model-status")).to_have_text(re.compile(r"\w+ · \w+ · \d+ MB loaded · runner: \w+"))
    expect(visit.findings).to_be_empty()


def test_the_thinking_switch_changes_the_prompt_which_shows_without_generating(visit):
    visit.field("Message").fill(QUESTION)
    visit.page.get_by_role("checkbox", name="Thinking").uncheck()
    visit.unfold("Settings")
    visit.click("Show the rendered prompt, without generating")
    expect(visit.field("Rendered prompt").last).to_contain_text(
        f"{QUESTION}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>"
    )
    assert visit.token_count() == 0
    visit.click("Run")
    expect(visit.answer).to_have_text(ANSWER)
    expect(visit.reasoning).to_be_empty()


def test_stop_keeps_the_partial_trace_and_the_next_run_works(visit):
    visit.ramble()
    visit.ask(QUESTION)
    visit.wait_for_tokens(20)
    visit.click("Stop")
    expect(visit.summary).to_contain_text("stopped")
    trace = visit.trace()
    assert 20 <= len(trace["tokens"]) == visit.token_count() < 4000
    assert_the_next_run_works(visit)


def test_a_reload_ends_the_run_and_keeps_its_trace(visit):
    visit.ramble()
    visit.ask(QUESTION)
    visit.wait_for_tokens(20)
    visit.page.reload()
    expect(visit.summary).to_contain_text("stopped")
    assert 20 <= visit.token_count() < 4000


def test_a_closed_tab_ends_the_run(app, visit):
    visit.ramble()
    visit.ask(QUESTION)
    visit.wait_for_tokens(20)
    key = visit.page.evaluate("window.playgroundVisitor")
    restored = visit.page.context.new_page()
    restored.add_init_script(f"sessionStorage.playgroundVisitor = {json.dumps(key)}")
    visit.page.close()
    expect(Visit(restored, app.url).summary).to_contain_text("stopped")


def test_pressing_run_twice_makes_one_run(visit):
    visit.ramble(limit=400)
    visit.ask(QUESTION)
    visit.wait_for_tokens(1)
    visit.field("Seed").fill("2")
    visit.click("Run")
    expect(visit.status).to_contain_text("must end before another starts")
    expect(visit.summary).to_contain_text("cut off")
    trace = visit.trace()
    assert (trace["settings"]["seed"], len(trace["tokens"])) == (1, 400)
    expect(visit.button("Earlier run")).to_be_hidden()
    assert_the_next_run_works(visit)


def test_a_double_click_on_run_makes_one_run(visit):
    visit.ramble(limit=400)
    visit.field("Message").fill(QUESTION)
    visit.button("Run").dblclick()
    expect(visit.summary).to_contain_text("400 tokens")
    visit.wait_for_end()
    expect(visit.button("Earlier run")).to_be_hidden()
    assert_the_next_run_works(visit)


def test_a_hidden_tab_catches_up(visit):
    """A hidden tab gets no animation frames, so they are held back here until the run has ended."""
    visit.ramble(limit=400)
    visit.page.evaluate("() => { window.held = []; window.draw = requestAnimationFrame; }")
    visit.ask(QUESTION)
    visit.wait_for_tokens(1)
    with visit.page.expect_response(lambda response: "queue/join" in response.url):  # sent as the run ends
        visit.page.evaluate("() => { window.requestAnimationFrame = (frame) => held.push(frame); }")
    assert visit.token_count() < 400
    visit.page.evaluate("() => { window.requestAnimationFrame = draw; held.forEach((frame) => draw(frame)); }")
    expect(visit.summary).to_contain_text("400 tokens")
    visit.ribbon.press("End")
    trace = read_trace(visit.download("Download trace"))
    expect(visit.cell(399).locator(".id")).to_have_text(str(trace.output_ids[399]))
    assert copied_ids(visit) == trace.output_ids
    for pane in ("reasoning", "answer"):
        visit.click(f"Raw {pane}")
        expect(getattr(visit, pane)).to_have_js_property("textContent", getattr(parse(trace), pane))
    assert_the_next_run_works(visit)


@pytest.mark.parametrize(
    ("model", "message", "tab", "values", "cause"),
    [
        ("/no/such/model", QUESTION, None, {}, "/no/such/model"),
        (tokenizer_folder("hunyuan_a13b"), QUESTION, None, {}, "no chat template"),
        (None, "word " * 5000, None, {}, "context"),
        (None, " ", None, {}, "Type a message"),
        (None, QUESTION, "Sampling", {"Temperature": "warm"}, "Temperature: Input should be a valid number"),
        (None, QUESTION, "Structured output", {"JSON schema": '{"type": '}, "schema"),
        (None, QUESTION, "Prompt", {"Tool definitions": "[1]"}, "list of tools"),
        (None, QUESTION, "Budget and stops", {"Thinking budget": 100_000}, "budget"),
    ],
    ids=[
        "unknown model",
        "no template",
        "long prompt",
        "no message",
        "bad number",
        "bad schema",
        "bad tools",
        "large budget",
    ],
)
def test_bad_input_names_its_cause_and_the_trace_stays(visit, model, message, tab, values, cause):
    before = visit.answer.text_content()
    if model:
        visit.pick("Model", model)
    if tab:
        visit.set(tab, values)
    visit.ask(message)
    expect(visit.notice).to_contain_text(cause)
    assert visit.answer.text_content() == before


def test_a_chosen_lead_parser_steers_every_later_run(visit):
    answered(visit)
    visit.add_parser("deepseek_r1")
    visit.click("deepseek_r1")
    for limit in (5, 6):
        visit.set("Sampling", {"Token limit": limit})
        visit.click("Run")
        expect(visit.summary).to_contain_text(f"{limit} tokens")
        expect(visit.button("Replay")).to_be_visible()
        trace = visit.trace()
        assert (trace["settings"]["parser"], trace["lanes"]) == ("deepseek_r1", ["deepseek_r1", "qwen3"])


def test_runs_that_were_replaced_come_back(visit):
    answered(visit)
    expect(visit.button("Earlier run")).to_be_hidden()
    visit.set("Sampling", {"Token limit": 3})
    visit.click("Run")
    expect(visit.summary).to_contain_text("cut off")
    visit.click("Show the rendered prompt, without generating")
    expect(visit.summary).to_contain_text("0 tokens")
    visit.click("Reply")
    expect(visit.notice).to_contain_text("Only a prompt")
    visit.example("Qwen3")
    visit.click("Earlier run")
    expect(visit.summary).to_contain_text("3 tokens")
    visit.click("Earlier run")
    expect(visit.answer).to_have_text(ANSWER)


def test_a_duplicated_tab_has_a_trace_of_its_own(app, visit):
    visit.example("Cut-off")
    visit.page.reload()
    expect(visit.about).to_contain_text("Cut-off")
    with visit.page.expect_popup() as popup:
        visit.page.evaluate("void window.open(location.href)")
    Visit(popup.value, app.url).example("gpt-oss")
    assert visit.trace()["title"] == "Cut-off"
