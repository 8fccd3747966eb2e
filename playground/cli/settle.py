"""`settle`: cut a thought short at several points, and see from where the answer stays the same."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playground import limits
from playground.analysis.thought.values import Value
from playground.cli.destination import TraceFile, save_however_it_ends
from playground.cli.display import show_source
from playground.cli.options import AsJson, Input, Parser, parser_for, takes_input
from playground.cli.running import Key, Url, agree_to_download, local_runtime, served_runtime
from playground.cli.signals import INTERRUPTED
from playground.cli.terminal import one_line, show, show_json, styled
from playground.errors import InputError
from playground.hub import model_name
from playground.models.catalogue import Precision
from playground.models.progress import Progress
from playground.settling.summary import Point, Summary, summarise
from playground.trace import Trace
from playground.wording import printable

if TYPE_CHECKING:
    from playground.generation.run import Run

_VALUE_WIDTH = 24
_ANSWER_WIDTH = 60


def _option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


@takes_input
def settle(
    given: Input,
    context: typer.Context,
    points: Annotated[int, typer.Option(help="The most steps to cut at.", metavar="N")] = limits.SETTLE_POINTS,
    model: Annotated[str | None, _option("Named as for `generate`. By default, the trace's own.")] = None,
    url: Url = None,
    key: Key = None,
    message: Annotated[str | None, _option("The question, for a trace that has no prompt.")] = None,
    cue: Annotated[str | None, _option("Force each answer to begin so. By default, only long answers get one.")] = None,
    answer_tokens: Annotated[int | None, _option("The token limit of each answer.", metavar="N")] = None,
    precision: Annotated[Precision, _option("By default, a trace's own, or else the best that fits.")] = "auto",
    trust_remote_code: Annotated[bool, _option("Run the model's own code.", "--trust-remote-code")] = False,
    parser: Parser = None,
    out: Annotated[Path | None, _option("Save the trace with the answers, after Ctrl-C too.", metavar="FILE")] = None,
    saved: Annotated[bool, _option("Print the answers that the file holds, and run no model.", "--saved")] = False,
    as_json: AsJson = False,
) -> None:
    """Find how early in its thought a model had its answer.

    It cuts the thought short at several steps, and lets the model answer at each.
    """
    if saved and out:
        raise InputError("--saved changes nothing, so there is nothing for --out to write.")
    file = TraceFile(context, "out") if out else None
    trace = given.trace()
    if saved:
        if not _answers(trace):
            raise InputError("This trace holds no early answers. Leave out --saved to get them from a model.")
        _report(trace, as_json)
        return

    from playground.settling.job import settle_job

    served = served_runtime(url, key, model, trace, precision != "auto" or trust_remote_code)
    job = settle_job(
        trace,
        points,
        model=served.model if served else None if model is None else model_name(model),
        precision=precision,
        message=message,
        cue=cue,
        answer_tokens=answer_tokens,
        parser=parser_for(trace, parser),
    )
    if not served and model is None:
        agree_to_download(job.model)
    run = (served or local_runtime(trust_remote_code)).start(job)
    earlier = _answers(run.trace)
    save_however_it_ends(file, partial(_show_run, run, earlier, as_json), partial(_result, run, earlier))


def _show_run(run: "Run", earlier: list[int], as_json: bool) -> None:
    stopped = False
    failure = None
    try:
        with closing(run):
            _follow(run)
    except KeyboardInterrupt:
        run.close()  # again, in case a second Ctrl-C cut the closing short
        stopped = True
    except InputError as error:
        if _answers(run.trace) == earlier:
            raise
        failure = str(error)
    if stopped and _answers(run.trace) == earlier:
        show("It was stopped before its first answer, so nothing is saved.", err=True)
        raise typer.Exit(INTERRUPTED)
    _report(run.trace, as_json)
    if failure:
        show("error: ", failure, err=True)
    if failure or stopped:
        raise typer.Exit(1 if failure else INTERRUPTED)


def _result(run: "Run", earlier: list[int]) -> Trace | None:
    run.close()
    if _answers(run.trace) == earlier:
        return None
    run.adopt()
    return run.trace


def _answers(trace: Trace) -> list[int]:
    """Which early answers the trace has. A new one may equal an old one, and is still new."""
    return [id(early) for early in trace.settling.answers] if trace.settling else []


def _follow(run: "Run") -> None:
    """The estimate stays on stderr. Progress takes one line of a terminal there."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    with console.status("") as status:
        for progress in run:
            if not isinstance(progress, Progress):
                continue
            if progress.stage == "estimate":
                console.print(Text(f"{progress.detail} Ctrl-C keeps the points that are done."), soft_wrap=True)
            share = f" ({progress.done / progress.total:.0%})" if progress.total else ""
            status.update(Text(printable(progress.detail + share)))


def _report(trace: Trace, as_json: bool) -> None:
    summary = summarise(trace)
    settling = trace.settling
    assert summary and settling
    points = [point for point in summary.points if point.answer is not None]
    if as_json:
        written = {early.token: [token.id for token in early.tokens] for early in settling.answers}
        show_json(
            {
                "points": [_point_json(point) | {"new_ids": written[point.token]} for point in points],
                "settles_at": summary.settles_at,
                "thought_ends_at": summary.length,
                "value": summary.own and summary.own.text,
                "group": summary.own_group,
                "summary": summary.sentence,
                "notes": summary.notes,
                "missing": [point.token for point in summary.points if point.answer is None],
                **{name: getattr(settling, name) for name in ("model", "cue", "settings", "seconds")},
            }
        )
    else:
        show_source(trace)
        _show_table(points, summary)
        if not settling.cue and any(point.cut_off and not point.value for point in points) and summary.own:
            show(styled("Raise --answer-tokens, or force the value to come first, as with --cue 'Answer:'.", dim=True))


def _point_json(point: Point) -> dict[str, Any]:
    shown = {name: getattr(point, name) for name in ("token", "answer", "budget", "cut_off", "group")}
    return shown | {"value": point.value and point.value.text}


def _show_table(points: list[Point], summary: Summary) -> None:
    def text(value: Value | None) -> str:
        return one_line(value.text, _VALUE_WIDTH) if value else "(none)"

    width = max(len(each) for each in ["value", *(text(point.value) for point in points)])
    show(styled(f"{'token':>7}  {'value':{width}}  early answer", bold=True))
    for point in points:
        colour = None if point.value is None else "green" if point.group == summary.own_group else "yellow"
        answer = one_line((point.answer or "(empty)") + "…" * point.cut_off, _ANSWER_WIDTH if point.value else 1_000)
        show(f"{point.token:7,}  ", styled(f"{text(point.value):{width}}", colour), "  ", styled(answer, dim=True))
    if summary.own:
        show(f"\nIts own answer: {one_line(summary.own.text, _ANSWER_WIDTH)} ({summary.own.how})")
    show("\n" * (not summary.own), styled(summary.sentence, bold=True))
    for note in summary.notes:
        show(styled(note, dim=True))
