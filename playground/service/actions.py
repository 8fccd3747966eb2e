"""What the viewer can ask for. Each action reaches only the trace of the visitor who asks."""

from dataclasses import asdict
from typing import Literal

from pydantic import NonNegativeInt, ValidationError, validate_call

from playground import limits
from playground.analysis.summary import markdown_summary
from playground.analysis.sweeps.shrink import pytest_source, shrink
from playground.analysis.sweeps.sweep import sweep, sweep_deltas
from playground.engines import engine_hint, engine_parser_names, reload_engines
from playground.models.checkpoint import bytes_to_fetch, list_shards
from playground.models.progress import in_bytes
from playground.parsing.custom import find_format, format_data, format_from_json, format_to_json
from playground.parsing.native import NATIVE
from playground.parsing.registry import builtin_formats, is_builtin, parser_names
from playground.service.backend import Backend
from playground.service.visitor import Visitor
from playground.trace import Trace
from playground.trace.file import dump_trace
from playground.validation import explain
from playground.view.cells import details_of
from playground.view.export import export_html
from playground.view.patches import Json

_SHOWN_DELTAS = 2_000


class Actions:
    """Every public method but `perform` is an action, and its annotations check what the browser sent."""

    def __init__(self, visitor: Visitor, backend: Backend) -> None:
        self._visitor, self._screen = visitor, visitor.screen
        self._policy, self._queue = backend.policy, backend.analysis_queue

    def perform(self, action: str, details: Json) -> object:
        if action.startswith("_") or action == "perform" or action not in vars(Actions):
            raise ValueError(f"There is no action {action!r:.40}.")
        try:
            return validate_call(getattr(self, action))(**details)
        except ValidationError as error:
            raise ValueError(f"Bad request: {explain(error)}.") from None

    def catch_up(self) -> None:
        """Every reply carries an update, so there is nothing more to do."""

    def dismiss(self) -> None:
        self._screen.tell(notice=None)

    def stop(self) -> None:
        self._visitor.stop()

    def answer_now(self) -> None:
        if (activity := self._visitor.busy) and activity.answer_now:
            activity.answer_now()

    def details(self, index: NonNegativeInt) -> Json | None:
        trace = self._screen.trace
        if index >= len(trace.tokens or ()):
            return None
        return details_of((trace.tokens or [])[index]) | {"canBranch": bool(trace.prompt and trace.model)}

    def parser_groups(self) -> list[Json]:
        own = [format.name for format in builtin_formats()]
        return [
            {"label": "Built in", "names": sorted([*own, NATIVE])},
            {"label": "SGLang's names", "names": [name for name in parser_names() if name not in own]},
            {"label": "The engines' own code", "names": engine_parser_names(), "hint": engine_hint()},
        ]

    def choose(self, parsers: list[str]) -> None:
        self._screen.tell(notice=None)
        self._screen.choose([self._policy.parser(name) for name in parsers])
        self._visitor.chose_parsers = True

    def read_engine_lanes(self) -> None:
        self._screen.read_engine_lanes()

    def show_member(self, index: NonNegativeInt) -> None:
        shown = self._screen.trace
        if index >= len(shown.family):
            raise ValueError("There is no such branch or turn.")
        member = shown.family[index]
        self._visitor.show(member, self._screen.engine)

    def show_earlier_run(self) -> None:
        if run := self._visitor.runs.before(self._screen.trace):
            self._visitor.show(run)

    def download_size(self) -> str | None:
        """What continuing this trace would download to the visitor's own machine."""
        if self._policy.public:
            return None
        size = bytes_to_fetch(list_shards(self._policy.model(self._screen.trace.model)))
        return in_bytes(size) if size else None

    def trace_file(self) -> str:
        return dump_trace(self._screen.trace, self._screen.parsers)

    def exported(self, kind: Literal["html", "markdown"], include_prompt: bool) -> str:
        write, parsers = export_html, self._screen.parsers
        if kind == "markdown":  # its findings are those of the first parser, which must be the page's
            write, parsers = (
                markdown_summary,
                sorted(parsers, key=lambda name: not self._screen.parser(name).reads_output),
            )
        return write(self._finished(), parsers, include_prompt=include_prompt, engine=self._screen.engine)

    def format_draft(self) -> str:
        """The visitor's latest format, or a copy of the lead parser's to start from."""
        trace = self._screen.trace
        format = find_format(str(trace.formats[-1]["name"]) if trace.formats else self._screen.own_parser, trace)
        if is_builtin(format.name):
            if not format.reasoning_markers:  # `none` would leave nothing to edit
                format = find_format("qwen3")
            format = format.model_copy(update={"name": "my_format", "description": f"Based on {format.name}."})
        return format_to_json(format)

    def try_format(self, text: str, replacing: str | None = None) -> Json:
        try:
            format = format_from_json(text)
        except ValueError as error:
            return {"fault": str(error)}
        trace = self._screen.trace
        parsers = [format.name if name == replacing else name for name in self._screen.parsers]
        parsers = list(dict.fromkeys([*parsers, format.name]))
        if len(parsers) > limits.LANES:
            return {"fault": f"At most {limits.LANES} parsers fit. Remove one to see this format."}
        others = [data for data in trace.formats if data.get("name") not in (replacing, format.name)]
        trace.formats = [*others[-limits.LANES :], format_data(format)]
        self._screen.choose(parsers)
        return {"name": format.name, "file": format_to_json(format)}

    def sweep(self, reload: bool = False) -> Json:
        screen = self._screen
        parsers = [name for name in screen.parsers if screen.parser(name).reads_output] or [screen.own_parser]
        can_reload = not self._policy.public and any(screen.parser(name).runs_in_worker for name in parsers)
        if reload and can_reload:
            reload_engines()
            self._screen.read_engine_lanes(again=True)
        with self._queue.turn():
            found = sweep(self._finished(), parsers)
        rows = {name: [(cell.status, cell.detail) for cell in cells] for name, cells in found.rows.items()}
        return {"columns": found.columns, "rows": rows, "versions": found.versions, "canReload": can_reload}

    def deltas(self, parser: str, column: NonNegativeInt) -> Json:
        steps = sweep_deltas(self._finished(), self._policy.parser(parser), column)
        return {"steps": [asdict(step) for step in steps[:_SHOWN_DELTAS]], "total": len(steps)}

    def shrink(self, parser: str, column: NonNegativeInt) -> Json:
        with self._queue.turn():
            shrunk = shrink(self._finished(), self._policy.parser(parser), column)
        return {
            "reason": shrunk.reason,
            "text": shrunk.trace.text,
            "tokens": len(shrunk.trace.tokens or ()),
            "trace": dump_trace(shrunk.trace),
            "test": pytest_source(shrunk),
        }

    def _finished(self) -> Trace:
        if self._screen.running:
            raise ValueError("The trace is still growing. Wait for its end, or press Stop.")
        return self._screen.trace
