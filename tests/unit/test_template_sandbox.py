import pytest

from playground import limits
from playground.templates.sandbox import Chat, JinjaTemplate, TemplateRaised, TemplateStopped

HELLO = Chat([{"role": "user", "content": "é <b>"}])


def render(text):
    return JinjaTemplate(text).render(HELLO)


def test_a_template_gets_what_transformers_gives_it():
    text = "{% generation %}{{ messages[0] | tojson }}{% endgeneration %}{% for x in [1, 2] %}{% break %}{% endfor %}"
    assert render(text) == '{"role": "user", "content": "é <b>"}'
    assert len(render("{{ strftime_now('%Y') }}")) == 4


@pytest.mark.parametrize(
    ("text", "said", "on_purpose"),
    [
        ("\n{{ raise_exception('No system role.') }}", "No system role (line 2)", True),
        ("\n\n{% if %}", "(line 3)", False),
        ("{{ messages.append(1) }}", "unsafe", False),
        ("{{ messages.__class__.__name__.lower() }}", "unsafe", False),
        ("{% include 'other.jinja' %}", "no loader", False),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion", False),
    ],
)
def test_an_error_names_its_cause_and_line(text, said, on_purpose):
    with pytest.raises(TemplateRaised) as error:
        render(text)
    assert said in str(error.value)
    assert error.value.on_purpose == on_purpose


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "ran for more than"),
        ("{{ messages[0].content * 2**30 }}", "of memory"),
        ("{% for a in range(99999) %}{{ messages[0].content * 9999 }}{% endfor %}", "wrote more than"),
        ("x" * (limits.TEMPLATE_CHARACTERS + 1), "longer than the limit"),
    ],
    ids=["time", "memory", "output", "length"],
)
def test_a_template_past_a_limit_is_stopped_and_the_next_one_runs(monkeypatch, text, said):
    monkeypatch.setattr(limits, "TEMPLATE_SECONDS", 0.5)
    with pytest.raises(TemplateStopped, match=said):
        render(text)
    assert render("{{ 1 + 1 }}") == "2"
