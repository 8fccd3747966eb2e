"""What a newcomer sees before doing anything."""

from playwright.sync_api import expect

from playground.models.catalogue import DEFAULT_MODEL

MOST_CONTROLS = 31  # as many as release 0.1.0 had, counted in this way
CONTROLS = """() => [...document.querySelectorAll("button, select, input, textarea, summary, a[href], [tabindex='0']")]
  .filter((each) => each.checkVisibility({ visibilityProperty: true, opacityProperty: true }))
  .filter((each) => !each.closest("[aria-hidden=true]"))
  .filter((each) => each.getBoundingClientRect().width > 1 && each.getBoundingClientRect().height > 1)
  .map((each) => each.ariaLabel || each.placeholder || each.textContent.slice(0, 30))"""


def test_it_holds_the_input_the_panes_and_the_strip_and_few_controls(app, visit_at):
    visit = visit_at(app.url)
    visit.pick("Model", DEFAULT_MODEL)  # a large model brings one more control
    expect(visit.page.locator("#model-status")).not_to_contain_text("MB")
    visit.field("Model").blur()
    strip = visit.page.locator("#settle")
    expect(visit.about).to_contain_text("recorded")
    expect(strip.get_by_role("status")).to_contain_text("It had this answer from token")
    expect(visit.findings).to_be_empty()
    for heading in (visit.page.locator("#masthead"), visit.about, strip):
        expect(heading).not_to_contain_text("parser", ignore_case=True, use_inner_text=True)
    for width, height in ((1440, 900), (1280, 800)):
        visit.page.set_viewport_size({"width": width, "height": height})
        for part in (visit.field("Message"), strip, visit.reasoning, visit.answer):
            expect(part).to_be_in_viewport(ratio=0.99)
    controls = visit.page.evaluate(CONTROLS)
    assert len(controls) <= MOST_CONTROLS, ", ".join(controls)
    assert [url for url in visit.requests if not url.startswith((app.url, "blob:", "data:"))] == []


def test_the_viewer_offers_nothing_until_its_trace_has_come(app, visit_at):
    visit = visit_at(app.url)
    visit.page.route("**/component_server*/**", lambda route: None)  # left waiting
    visit.page.reload()
    expect(visit.page.locator("#viewer")).to_be_attached()
    expect(visit.page.locator("#viewer").get_by_role("button")).to_have_count(0)
