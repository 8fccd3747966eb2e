"""Check a model, with a template of one's own."""

from playwright.sync_api import expect

from tests.support.constructed_templates import constructed, saved

TEMPLATE = "Template, checked in place of the model"
# No engine has a parser for these, so none is started.
PARTS = {"opener": "<img src=x>", "closer": "</plan>", "call": "'<do>' ~ (call.function | tojson) ~ '</do>'"}


def test_a_strangers_template_is_checked_and_compared_and_stays_text(public, visit_at):
    visit = visit_at(public.url)
    visit.tab("Check a model")
    visit.unfold("Paste a template")
    visit.field(TEMPLATE).fill(constructed(**PARTS, shows="message.role != 'tool'"))
    visit.field("Against, to compare with").fill(constructed(**PARTS))
    visit.click("Check")
    result = visit.page.locator("#model-check")
    expect(result).to_contain_text("Faulty · 1 warning")
    expect(result.locator(".warning")).to_contain_text("it leaves out the result")
    result.locator("summary", has_text="A call and its result").first.click()
    expect(result.locator("details[open] pre del").first).to_contain_text("High water 12:10")
    expect(result).to_contain_text("<img src=x>")
    expect(result.locator("img")).to_have_count(0)

    visit.field("Against, to compare with").fill(__file__)
    visit.click("Check")
    expect(result).to_contain_text("This app is public")


def test_a_derived_format_opens_in_the_editor_and_reads_a_paste(visit, tmp_path):
    visit.paste("【思考】Two and two.【回答】Four.")
    expect(visit.answer).to_contain_text("Four.")
    visit.tab("Check a model")
    with visit.page.expect_file_chooser() as chooser:
        visit.click("Open a template")
    chooser.value.set_files(saved(tmp_path, opener="【思考】", closer="【回答】", calls="[]"))
    expect(visit.page.locator("#model-check")).to_contain_text("derived from the template")
    visit.click("Edit the derived format")
    expect(visit.page.locator(".format-editor")).to_contain_text("Live as the lane derived-from-template")
    assert '"closers": ["【回答】"]' in visit.field("Format").input_value()
