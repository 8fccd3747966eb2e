"""Python and its libraries raise ValueError for our own bugs too. None may be shown as the user's mistake."""

import pytest

from playground.cli import main
from playground.errors import InputError
from playground.generation.settings import Settings
from playground.service.actions import Actions
from playground.service.backend import Backend
from playground.service.forms import PasteForm
from playground.service.options import Options
from playground.service.paste import open_paste
from playground.service.visitor.visitor import Visitor
from playground.validation import parse_json

OURS = "Something went wrong inside the app"


def unpack_wrongly(*_, **__):
    raise ValueError("not enough values to unpack")


def build_a_model_wrongly(*_):
    Settings(top_p=2)


def notice_after(act):
    visitor = Visitor()
    with visitor.telling_faults():
        act(visitor, Backend(Options()))
    return visitor.screen.data.values["notice"]


def test_the_terminal_gives_a_traceback(monkeypatch, tmp_path):
    monkeypatch.setattr("playground.cli.options.read_trace", unpack_wrongly)
    (tmp_path / "output.txt").write_text("<think>a</think>b")
    with pytest.raises(ValueError, match="unpack"):
        main(["parse", str(tmp_path / "output.txt")])


def test_the_page_says_that_it_is_ours_and_logs_it(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("playground.service.paste.read_trace", unpack_wrongly)
    (tmp_path / "output.txt").write_text("<think>a</think>b")
    form = PasteForm(file=str(tmp_path / "output.txt"))
    assert notice_after(lambda visitor, backend: open_paste(backend.policy, visitor, form)).startswith(OURS)
    assert "not enough values to unpack" in caplog.text


def test_a_validation_error_inside_an_action_is_no_bad_request(monkeypatch):
    monkeypatch.setattr(Visitor, "stop", build_a_model_wrongly)
    assert notice_after(lambda visitor, backend: Actions(visitor, backend).perform("stop", {})).startswith(OURS)
    wrong = notice_after(lambda visitor, backend: Actions(visitor, backend).perform("details", {"index": -1}))
    assert wrong.startswith("Bad request: index")


def test_the_format_editor_does_not_blame_the_format(monkeypatch):
    monkeypatch.setattr("playground.service.visitor.own_formats.format_from_json", unpack_wrongly)

    def type_a_format(visitor, _):
        visitor.formats.add()
        visitor.formats.typed("{}", edition=1)

    assert notice_after(type_a_format).startswith(OURS)


def test_a_number_that_python_refuses_to_read_is_bad_input():
    with pytest.raises(InputError, match="The schema holds a number that is too long"):
        parse_json("9" * 5000, "The schema")
