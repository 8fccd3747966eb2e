"""Tool calls, the parser picker and the serve commands on the page. The outputs are constructed."""

import json
import re

from playwright.sync_api import expect

from tests.support.vocabularies import SMOLLM3

CALLS = (
    "<think>Look.</think>One moment.<tool_call>\n<function=tide>\n<parameter=port>\nOban harbour\n</parameter>\n"
    '<parameter=days>\n[1, 2]\n</parameter>\n</function>\n</tool_call><tool_call>{"name": "moon", "arguments": '
    '{"phase": full}}</tool_call>'
)


def test_a_call_shows_its_arguments_linked_to_their_tokens_and_where_it_stops(visit):
    visit.paste(CALLS)
    sound, broken = (visit.page.locator(".call").nth(number) for number in range(2))
    expect(sound.locator("b, dt, dd")).to_have_text(["tide", "port", "Oban harbour", "days", "[1, 2]"])
    expect(broken.locator("pre")).to_have_text('{"name": "moon", "arguments": {"phase": ▸full}}')
    expect(visit.findings).to_contain_text("malformed-call")

    port, days = sound.locator("dl > div").all()
    port.click()
    expect(visit.ribbon.locator(".selected", has_text="Oban")).to_be_visible()
    expect(visit.ribbon.locator(".selected", has_text="tide")).to_have_count(0)
    broken.locator("mark").click()
    expect(visit.ribbon.locator(".selected")).to_contain_text(["full"])
    visit.ribbon.locator(".cell", has_text="days").click()
    expect(days).to_have_class(re.compile("selected"))
    expect(port).not_to_have_class(re.compile("selected"))

    visit.click("Raw tool calls")
    expect(visit.page.locator(".calls pre:visible").first).to_contain_text("<function=tide>")


def test_the_menu_is_short_and_its_search_finds_an_alias(visit):
    visit.paste("<think>Hm.</think>Four.")
    menu = visit.field("Add a parser")
    expect(menu.locator("optgroup[label='Other families']")).to_be_attached()
    offered = menu.locator("option").all_text_contents()
    assert len(offered) < 35
    assert "nemotron_3" not in offered
    menu.select_option(label="Search all parsers…")
    visit.field("Parser to find").fill("nemotron-3")
    visit.click("nemotron_3")
    expect(visit.page.locator(".lane")).to_have_count(2)
    expect(visit.page.locator("dialog")).to_have_count(0)


def test_the_picker_puts_what_fits_first_and_offers_the_engines_lanes(visit):
    groups = visit.field("Add a parser").locator("optgroup")
    visit.paste("[THINK]Hm.[/THINK]Four.")
    expect(groups.nth(1)).to_have_attribute("label", "Mistral")
    expect(groups.first.locator("option").first).to_have_text("mistral")
    visit.paste(CALLS)
    expect(groups.nth(1)).to_have_attribute("label", "Qwen")
    visit.click("+ transformers")
    expect(visit.lane("transformers:qwen3")).to_be_visible()
    expect(visit.button("+ transformers")).to_have_count(0)


def test_a_serve_command_copies(app, visit_at):
    visit = visit_at(app.url, permissions=["clipboard-read", "clipboard-write"])
    visit.tab("Check a model")
    visit.pick("Model to check", SMOLLM3)
    visit.click("Check")
    visit.click("Copy the command for vLLM")
    copied = visit.page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith(f"vllm serve {SMOLLM3} ") and copied.endswith("--tool-call-parser hermes")


def test_each_broken_call_is_reported_and_their_fix_is_said_once(visit):
    calls = [{"function": {"name": "tide", "arguments": text}} for text in ('{"port": "Oban"', '{"port": 1}, "a": 3')]
    visit.paste(json.dumps({"choices": [{"message": {"tool_calls": calls}, "finish_reason": "tool_calls"}]}))
    expect(visit.findings.get_by_text("malformed-call")).to_have_count(2)
    expect(visit.findings.get_by_text("Fix:")).to_have_count(1)
