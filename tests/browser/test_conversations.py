from playwright.sync_api import expect

from tests.support.conversations import damaged, exchanges, log_of, steps_of

MARKUP = "<img src=x onerror=alert(1)>"


def interleaved_log():
    steps = steps_of(3)
    lossy = exchanges(steps, damaged(steps, 2, reasoning="", result=MARKUP))
    sound = exchanges(steps_of(3, "b"), question="And low tide?")
    return log_of(row for pair in zip(lossy, sound, strict=True) for row in pair)


def test_a_log_is_grouped_by_conversation_and_a_loss_is_marked_in_its_turn(visit):
    visit.paste(interleaved_log())
    table = visit.page.locator("#table")
    conversation = visit.page.locator("#conversation")
    expect(table.locator("tbody th")).to_have_text(["1", "3", "5", "7", "2", "4", "6", "8"])
    expect(table.locator("tr.begins-group")).to_contain_text("2 · turn 1")
    expect(conversation).to_be_hidden()

    table.locator("tr.faulty button").click()
    expect(visit.findings).to_contain_text("In turn 2 of the history")
    conversation.get_by_text("loss in turn 2").click()
    expect(conversation.locator("li > b")).to_have_text(["User", "Turn 1", "Turn 2"])
    lossy = conversation.locator("li.faulty")
    expect(lossy).to_contain_text("did not send it back")
    expect(lossy.locator(".said-gone summary")).to_contain_text("Port a2 comes next.")
    lossy.locator(".said-result summary").click()
    expect(lossy.locator(".said-result pre")).to_have_text(MARKUP)
    assert visit.page.locator("#viewer img").count() == 0

    table.get_by_role("button", name="Line", exact=True).click()
    expect(table.locator("tbody th")).to_have_text([str(line) for line in range(1, 9)])
    visit.example("Qwen3")
    expect(conversation).to_be_hidden()
