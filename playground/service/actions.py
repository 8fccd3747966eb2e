"""What the viewer can ask for. Each action reaches only the trace of the visitor who asks."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Literal

from pydantic import NonNegativeInt, ValidationError, validate_call

from playground import limits
from playground.analysis.summary import markdown_summary
from playground.analysis.sweeps.shrink import pytest_source, shrink
from playground.analysis.sweeps.sweep import sweep, sweep_deltas
from playground.analysis.thought.grading import give_gold
from playground.engines import reload_engines
from playground.errors import InputError
from playground.lanes import format_in_text
from playground.service.backend import Backend
from playground.service.paste import read_column
from playground.service.table_actions import TableActions
from playground.service.visitor.visitor import Visitor
from playground.settling.summary import branch_at
from playground.trace import Trace
from playground.trace.file import dump_trace
from playground.validation import explain
from playground.view.drawing.cells import details_of
from playground.view.export import export_html
from playground.view.family.columns import column_of
from playground.view.family.parting import parting_of
from playground.view.parser_groups import parser_groups
from playground.view.patches import Json
from playground.view.state import View
from playground.view.text.blocks import PaneBlock
from playground.view.text.markdown import render

_SHOWN_DELTAS = 2_000
_RENDERED_BLOCKS = 24  # blocks in one page of a pane
# Actions that do not depend on the trace on screen. All others are refused if the tab shows a trace that the server no
# longer has, as after a restart.
NEEDING_NO_TRACE = ("catch_up", "parser_groups", "recent_runs", "open_run", "delete_run")


def _checked_arguments(action: Callable[..., object], details: Json) -> Json:
    """Validates `details` against the action's signature, and returns them as its arguments.

    The action is not called here, because a `ValidationError` raised inside it would be our bug and not bad input.
    """

    @wraps(action)
    def with_its_signature(**arguments: object) -> Json:
        return arguments

    try:
        return validate_call(with_its_signature)(**details)
    except ValidationError as error:
        raise InputError(f"Bad request: {explain(error)}.") from None


class Actions(TableActions):
    """Every public method but `perform` is an action, and its annotations check what the browser sent."""

    def __init__(self, visitor: Visitor, backend: Backend) -> None:
        super().__init__(visitor, backend.policy)
        self._backend = backend
        self._screen = visitor.screen
        self._queue = backend.analysis_queue

    def perform(self, action: str, details: Json) -> object:
        if action.startswith("_") or action == "perform" or action not in {*vars(Actions), *vars(TableActions)}:
            raise InputError(f"There is no action {action!r:.40}.")
        method = getattr(self, action)
        arguments = _checked_arguments(method, details)
        with self._table_following_lead():
            return method(**arguments)

    def catch_up(self) -> None:
        """Does nothing. The viewer calls it for the update that comes with every reply."""

    def explain_refusal(self) -> None:
        """Does nothing. A tab whose event was refused calls it, is refused again, and gets the reason as a notice."""

    def dismiss(self) -> None:
        self._screen.tell(notice=None)

    def stop(self) -> None:
        self._visitor.stop()

    def answer_now(self) -> None:
        activity = self._visitor.busy
        if activity and activity.answer_now:
            activity.answer_now()

    def details(self, index: NonNegativeInt) -> Json | None:
        trace = self._screen.trace
        if index >= len(trace.tokens or ()):
            return None
        return details_of((trace.tokens or [])[index]) | {
            "canBranch": bool(trace.prompt.text and trace.provenance.model)
        }

    def rendered(self, pane: Literal["reasoning", "answer"], first: NonNegativeInt) -> list[PaneBlock]:
        """One page of a pane's blocks, from index `first`, rendered as HTML."""
        blocks = self._screen.data.lists.get(pane, [])[first : first + _RENDERED_BLOCKS]
        return [PaneBlock(text, render(text) if html is False else html) for text, html in blocks]

    def read_column(self, table: str | None, column: str) -> None:
        """Opens a dataset again with `column` as its output column.

        The dataset is that of `table`, or if `table` is None, the one that was just refused because its output column
        was unclear.
        """
        source = self._visitor.pasted if table is None else self._table(table).source
        if source is None:
            raise InputError("That dataset is no longer open. Open it again.")
        read_column(self._policy, self._visitor, source, column)

    def parser_groups(self) -> list[Json]:
        return parser_groups()

    def choose(self, parsers: list[str]) -> None:
        self._screen.tell(notice=None)
        names = [*dict.fromkeys(parsers)][: limits.LANES + 1]  # one over the limit, so that the screen refuses too many
        self._visitor.lanes.choose([*map(self._policy.parser, names)])

    def read_engine_lanes(self) -> None:
        self._screen.read_engine_lanes()

    def show_member(self, index: NonNegativeInt) -> None:
        self._visitor.show_member(self._member(index))

    def open_point(self, token: NonNegativeInt) -> None:
        with self._screen.lock:
            self._visitor.show_member(branch_at(self._screen.trace, token))

    def give_gold(self, gold: str) -> None:
        """Sets the gold answer of the trace on screen. A blank removes it."""
        with self._screen.lock:
            trace = self._finished().trace
            give_gold(trace, gold)
            self._screen.tell(notice=None)
            self._screen.change()
        self._visitor.save_change(trace)

    def decline_settling(self) -> None:
        self._screen.tell(settleOffer=None)

    def side_by_side(self, left: NonNegativeInt, right: NonNegativeInt) -> Json:
        view = self._screen.view
        pair = [self._member(left), self._member(right)]
        return {"parting": parting_of(*pair), "columns": [column_of(view, each) for each in pair]}

    def show_earlier_run(self) -> None:
        if run := self._visitor.runs.before(self._screen.trace):
            self._visitor.show(run)

    def recent_runs(self) -> list[Json]:
        return self._visitor.saved_runs.recent() if self._visitor.saved_runs else []

    def open_run(self, name: str) -> None:
        self._visitor.open_saved_run(name)

    def delete_run(self, name: str | None) -> None:
        """Deletes a saved run, or all saved runs if `name` is None."""
        if self._visitor.saved_runs:
            self._visitor.saved_runs.delete(name)

    def download_size(self) -> str | None:
        return self._backend.download_size(self._screen.trace.provenance.model, self._screen.trace)

    def trace_file(self) -> str:
        view = self._screen.view
        return dump_trace(view.trace, view.parsers, view.custom_formats)

    def exported(self, kind: Literal["html", "markdown"], include_prompt: bool, whole_set: bool = True) -> str:
        view = self._finished()
        if kind == "html":
            return export_html(view, include_prompt=include_prompt, whole_set=whole_set)
        parsers = [*map(view.definition, view.parsers)]
        return markdown_summary(view.trace, parsers, include_prompt=include_prompt, engine=view.engine)

    def new_format(self, text: str | None = None) -> None:
        format = None if text is None else format_in_text(text)
        with self._screen.lock:
            self._visitor.formats.add(format)

    def edit_format(self, name: str | None) -> None:
        with self._screen.lock:
            self._visitor.formats.edit(name)

    def type_format(self, text: str, edition: int) -> Json | None:
        with self._screen.lock:
            return self._visitor.formats.typed(text, edition)

    def delete_format(self) -> None:
        with self._screen.lock:
            self._visitor.formats.delete()

    def sweep(self, reload: bool = False) -> Json:
        view = self._finished()
        parsers = [name for name in view.parsers if view.parser(name).reads_output] or [view.steering_parser]
        can_reload = not self._policy.public and any(view.parser(name).runs_in_worker for name in parsers)
        if reload and can_reload:
            reload_engines()
            self._screen.read_engine_lanes(again=True)
        with self._queue.turn():
            found = sweep(self._policy.sweep(view.trace), [*map(view.definition, parsers)])
        rows = {name: [(cell.status, cell.detail) for cell in cells] for name, cells in found.rows.items()}
        return {"columns": found.columns, "rows": rows, "versions": found.versions, "canReload": can_reload}

    def deltas(self, parser: str, column: NonNegativeInt) -> Json:
        """The deltas of one sweep cell. For a long stream, only those around the first wrong delta."""
        view = self._finished()
        steps = sweep_deltas(self._policy.sweep(view.trace), view.definition(self._policy.parser(parser)), column)
        wrong = next((number for number, step in enumerate(steps) if step.wrong), 0)
        first = max(min(wrong - _SHOWN_DELTAS // 2, len(steps) - _SHOWN_DELTAS), 0)
        return {"steps": [*map(asdict, steps[first : first + _SHOWN_DELTAS])], "first": first, "total": len(steps)}

    def shrink(self, parser: str, column: NonNegativeInt) -> Json:
        view = self._finished()
        with self._queue.turn():
            shrunk = shrink(self._policy.sweep(view.trace), view.definition(self._policy.parser(parser)), column)
        return {
            "reason": shrunk.reason,
            "text": shrunk.trace.text,
            "tokens": len(shrunk.trace.tokens or ()),
            "trace": dump_trace(shrunk.trace, formats=view.custom_formats),
            "test": pytest_source(shrunk),
        }

    def _member(self, index: int) -> Trace:
        family = self._screen.trace.family
        if index >= len(family):
            raise InputError("There is no such branch or turn.")
        return family[index]

    def _finished(self) -> View:
        if self._screen.view.running:
            raise InputError("The trace is still growing. Wait for its end, or press Stop.")
        return self._screen.view
