"""The flags, the form and the server's body all follow from the one request."""

import gradio as gr
import pytest
import typer

from playground.cli.generate import generate
from playground.cli.request_flags import flag_of
from playground.errors import InputError
from playground.generation.request import GenerateRequest, make_request
from playground.sampling import SAMPLING
from playground.service.forms import GenerateForm, ServerForm, read_form
from playground.service.options import Options
from playground.trace import Prompt, Provenance, RecordedRequest, Trace
from playground.ui.settings_panel import settings_panel

PARENT = Trace(
    provenance=Provenance(origin="generated", model="one", parser="qwen3"),
    request=RecordedRequest(messages=[{"role": "user", "content": "Hi"}], settings={"top_k": 7, "seed": 3}),
    prompt=Prompt(text="Hi"),
).with_output(tokens=[])


def test_every_field_but_the_message_has_a_flag():
    app = typer.Typer()
    app.command()(generate)
    flags = {flag for parameter in typer.main.get_command(app).params for flag in parameter.opts}
    assert {name for name in GenerateRequest.model_fields if flag_of(name) not in flags} == {"message"}


def test_every_sampling_setting_has_a_box_that_reaches_the_job():
    with gr.Blocks():
        boxes = settings_panel(Options())
    assert set(SAMPLING) <= boxes.keys() <= GenerateForm.model_fields.keys()
    job = read_form(GenerateForm, {"model": "one", "message": "Hi"} | dict.fromkeys(SAMPLING, "1")).job(Trace())
    assert job.settings.model_dump(include=set(SAMPLING)) == dict.fromkeys(SAMPLING, 1)


def test_a_branch_keeps_the_parents_settings_but_for_those_given():
    settings = make_request(seed=4).to_job(PARENT).settings
    assert (settings.top_k, settings.seed, settings.parser) == (7, 4, "qwen3")
    assert make_request(model="another").to_job(PARENT).settings.parser is None


@pytest.mark.parametrize(
    ("parent", "fields", "cause"),
    [
        (None, {"message": "Hi", "branch_at": 0}, "branch_at needs parent"),
        (None, {"message": "Hi", "raw": True, "system": "Brief"}, "system needs the chat template"),
        (None, {"message": "Hi", "enforce_from_start": True}, "needs json_schema"),
        (PARENT, {"prefill": "So"}, "prefill cannot change"),
        (PARENT, {"message": "Hi", "branch_text": "So"}, "branch_text makes a branch"),
    ],
)
def test_what_would_be_ignored_is_refused(parent, fields, cause):
    with pytest.raises(InputError, match=cause):
        make_request(**fields).refuse_unused(parent)


def test_a_form_takes_no_earlier_turns():
    turn = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "picture.png"}}]}
    with pytest.raises(InputError, match="messages"):
        read_form(ServerForm, {"message": "Hi", "messages": [turn]})
