import json

from playwright.sync_api import expect

from tests.support.datasets import logged, saved
from tests.support.responses import chat, chunk, jsonl, sse
from tests.support.vocabularies import tokenizer_folder

ROWS = [logged(number) for number in range(1, 121)]


def test_a_log_is_filtered_opened_and_downloaded_and_outlasts_a_reload(visit, tmp_path):
    visit.open(saved(tmp_path, "rows.jsonl", ROWS))
    table = visit.page.locator("#table")
    lines = table.locator("tbody th")
    expect(table).to_contain_text("1–50 of 120")
    visit.click("Next rows")
    expect(lines.first).to_have_text("51")
    visit.click("⚠ unclosed-reasoning 24")
    table.get_by_role("button", name="Line").first.click()
    expect(lines.first).to_have_text("120")
    table.locator("tbody tr").nth(1).locator("button").click()
    expect(visit.about).to_contain_text("line 115")
    expect(visit.findings).to_contain_text("unclosed-reasoning")
    expect(visit.findings).to_be_in_viewport()
    visit.page.keyboard.press("ArrowDown")
    expect(visit.about).to_contain_text("line 110")

    visit.click("Sound 96")
    visit.field("Search the rows").fill("answer 11")
    expect(table).to_contain_text("1–9 of 9")
    visit.page.reload()
    expect(visit.field("Search the rows")).to_have_value("answer 11")
    kept = visit.download("Download JSONL").read_text().splitlines()
    assert [*map(json.loads, kept)] == [ROWS[number - 1] for number in (11, 111, 112, 113, 114, 116, 117, 118, 119)]
    visit.click("Show all")
    expect(table).to_contain_text("1–50 of 120")
    table.locator(".bins button:enabled").first.click()
    expect(lines).to_have_count(14)
    visit.example("Qwen3")
    expect(table).to_be_hidden()


def test_a_table_shows_text_as_text_and_a_damaged_line_in_full(visit):
    markup = "<img src=x onerror=alert(1)>"
    visit.paste(jsonl(chat({"content": f"<think>a</think>{markup}"}, model=markup), f"{markup} no JSON", ROWS[0]))
    table = visit.page.locator("#table")
    expect(table.locator("tbody tr").first).to_contain_text(markup)
    visit.field("Parser for every row").select_option("none")
    expect(table.locator("tbody tr").first).to_contain_text("<think>a</think>")
    expect(visit.lane("none").locator(".pick")).to_have_attribute("aria-pressed", "true")
    table.locator("tr.damaged").click()
    expect(visit.page.get_by_role("dialog")).to_contain_text(f"{markup} no JSON")
    assert visit.page.locator("#viewer img").count() == 0


def test_a_failed_exchange_is_a_row_with_no_output(visit):
    failed = {"route": "/v1/messages", "request": {}, "response": {"status_code": 502, "body": "Bad Gateway"}}
    visit.paste(jsonl(ROWS[0], failed, ROWS[1]))
    expect(visit.page.locator("#table tr.failed")).to_contain_text("No output")
    visit.page.locator("#table tr.failed").click()
    expect(visit.page.get_by_role("dialog")).to_contain_text("No output in line 2")


def test_each_dropped_file_opens_under_its_name(visit):
    for name, answer in (("one.txt", "One."), ("two.txt", "Two."), ("two.txt", "Three.")):
        visit.drop(name, f"<think>Hm.</think>{answer}")
        expect(visit.answer).to_have_text(answer)
        expect(visit.about).to_contain_text(name)


def test_a_stream_s_chunk_edges_show_among_its_tokens(visit):
    visit.paste(sse(*(chunk({"content": text}) for text in ["<thi", "nk>Hm</think>", "Four."])))
    expect(visit.answer).to_have_text("Four.")
    visit.unfold("Prompt, model")
    visit.pick("Model, for its tokenizer", str(tokenizer_folder("qwen3")))
    expect(visit.ribbon.locator('.cell[style*="--cuts"] .text')).to_have_text(["<think>", "Four"])


def test_files_dropped_together_open_or_are_named(visit):
    format = '{"name": "brackets", "openers": ["[["], "closers": ["]]"]}'
    visit.drop("mine.json", format, ("one.txt", "[[Hm.]]One."), ("two.txt", "Two."))
    expect(visit.about).to_contain_text("one.txt")
    expect(visit.page.locator("#notice")).to_contain_text("Not opened: two.txt")
    expect(visit.page.locator("#viewer")).to_contain_text("brackets")


def test_the_output_column_is_shown_changed_and_asked_for(visit):
    row = {"question": "2+2?", "answer": "Four.", "raw_response": "<think>Hm.</think>Five."}
    visit.drop("rollouts.jsonl", jsonl(row, row))
    expect(visit.answer).to_have_text("Five.")
    column = visit.page.get_by_role("combobox", name="Output column")
    expect(column.locator("option:checked")).to_have_text("raw_response")
    column.select_option("answer")
    expect(visit.answer).to_have_text("Four.")
    expect(column.locator("option:checked")).to_have_text("answer")

    visit.drop("unclear.csv", "question,answer,mine\n2+2?,Four.,Six.\n3+3?,Six.,Ten.\n")
    expect(visit.page.locator("#notice")).to_contain_text("Which column holds")
    visit.page.locator("#notice").get_by_role("button", name="mine").click()
    expect(visit.answer).to_have_text("Six.")
    expect(visit.page.locator("#notice")).to_be_empty()
