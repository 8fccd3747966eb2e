"""`settle`: cut a thought short at several points, and see from where the answer stays the same."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playground import limits
from playground.analysis.thought.grading import give_gold
from playground.cli.destination import TextFile, TraceFile, save_however_it_ends
from playground.cli.diagnose import Engine
from playground.cli.options import AsJson, Gold, GoldAnswer, Input, Parser, takes_input
from playground.cli.running import Key, Url, agree_to_download, local_runtime, served_runtime
from playground.cli.settle_report import report_totals, report_trace
from playground.cli.signals import INTERRUPTED
from playground.cli.terminal import show
from playground.errors import InputError
from playground.hub import model_name
from playground.models.catalogue import Precision
from playground.models.progress import Progress
from playground.sources.server.engines import known_engine
from playground.trace import Trace
from playground.wording import printable

if TYPE_CHECKING:
    from playground.generation.run import Run
    from playground.settling.dataset import DatasetRun


def _option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


@takes_input
def settle(
    given: Input,
    context: typer.Context,
    points: Annotated[int, typer.Option(help="The most places to cut at.", metavar="N")] = limits.SETTLE_POINTS,
    model: Annotated[str | None, _option("Named as for `generate`. By default, the trace's own.")] = None,
    url: Url = None,
    key: Key = None,
    message: Annotated[str | None, _option("The question, for a trace that has no prompt.")] = None,
    cue: Annotated[str | None, _option("Force each answer to begin so. By default, only long answers get one.")] = None,
    answer_tokens: Annotated[int | None, _option("The token limit of each answer.", metavar="N")] = None,
    precision: Annotated[Precision, _option("By default, a trace's own, or else the best that fits.")] = "auto",
    trust_remote_code: Annotated[bool, _option("Run the model's own code.", "--trust-remote-code")] = False,
    parser: Parser = None,
    gold: Gold = None,
    gold_answer: GoldAnswer = None,
    engine: Engine = None,
    out: Annotated[Path | None, _option("Save the answers, after Ctrl-C too. Rows resume.", metavar="FILE")] = None,
    saved: Annotated[bool, _option("Print the answers that the file holds, and run no model.", "--saved")] = False,
    as_json: AsJson = False,
) -> None:
    """Find how early in its thought a model had its answer.

    It cuts the thought short, and lets the model answer. With a gold answer, it finds the step where that was lost.
    On a dataset, it gives the accuracy at each thinking budget.
    """
    if saved and out:
        raise InputError("--saved changes nothing, so there is nothing for --out to write.")
    if gold is not None and gold_answer is not None:
        raise InputError("Give --gold or --gold-answer, not both.")
    engine = engine and known_engine(engine)
    file = TraceFile(context, "out") if out else None
    given.name_gold(gold)
    traces = _with_gold(given.traces(), gold_answer)
    first = list(islice(traces, 2))
    trace = first[0]
    is_dataset = len(first) > 1
    if saved and is_dataset:
        from playground.settling.budgets import totals_of_saved

        report_totals(totals_of_saved(chain(first, traces), engine), as_json)
        return
    if saved:
        if not _answers(trace):
            raise InputError("This trace holds no early answers. Leave out --saved to get them from a model.")
        report_trace(trace, as_json)
        return

    from playground.settling.dataset import DatasetRun
    from playground.settling.job import settle_job

    served = served_runtime(url, key, model, trace, precision != "auto" or trust_remote_code)
    is_model_named = served is not None or model is not None
    options: dict[str, Any] = {
        "model": served.model if served else model and model_name(model),
        "precision": precision,
        "message": message,
        "cue": cue,
        "answer_tokens": answer_tokens,
        "parser": parser,
    }
    if is_dataset:
        rows = DatasetRun(chain(first, traces), TextFile(context, "out").path if out else None, points, **options)
        if not is_model_named:
            agree_to_download(rows.model)
        if not out:
            show("Add --out FILE to save each row as it is done, and to resume from there.", err=True)
        events = rows.run(served or local_runtime(trust_remote_code))
        _show_rows(rows, events, engine or (served.profile.engine.name if served else None), as_json)
        return
    job = settle_job(trace, points, **options)
    if not is_model_named:
        agree_to_download(job.model)
    run = (served or local_runtime(trust_remote_code)).start(job)
    earlier = _answers(run.trace)
    save_however_it_ends(file, partial(_show_run, run, earlier, as_json), partial(_result, run, earlier))


def _with_gold(traces: Iterable[Trace], gold_answer: str | None) -> Iterator[Trace]:
    for trace in traces:
        if gold_answer is not None:
            give_gold(trace, gold_answer)
        yield trace


def _show_rows(rows: "DatasetRun", events: Generator[Progress, None, None], engine: str | None, as_json: bool) -> None:
    code = 0
    try:
        with closing(events):
            _follow(events, "rows")
    except KeyboardInterrupt:
        code = INTERRUPTED
    except InputError as error:
        if not rows.done:
            raise
        show("error: ", str(error), err=True)
        code = 1
    if rows.done:
        report_totals(rows.totals(engine), as_json)
    else:
        show("It was stopped before its first row was done.", err=True)
    raise typer.Exit(code)


def _show_run(run: "Run", earlier: list[int], as_json: bool) -> None:
    stopped = False
    failure = None
    try:
        with closing(run):
            _follow(run, "points")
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
    report_trace(run.trace, as_json)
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
    """The `id()` of each early answer, to detect new ones. Equality would miss a new answer that repeats an old one."""
    return [id(early) for early in trace.settling.answers] if trace.settling else []


def _follow(events: Iterable[object], parts: str) -> None:
    """Consumes the events, and shows progress on one line of stderr. An estimate is printed on a line that stays."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    promise = f" Ctrl-C keeps the {parts} that are done."
    with console.status("") as status:
        for progress in events:
            if not isinstance(progress, Progress):
                continue
            if progress.stage == "estimate":
                console.print(Text(progress.detail + promise), soft_wrap=True)
                promise = ""
            share = f" ({progress.done / progress.total:.0%})" if progress.total else ""
            status.update(Text(printable(progress.detail + share)))
