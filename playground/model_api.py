"""`generate` and `settle`: the library's way to a model. What runs one is imported only when it is called."""

import os
import sys
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from playground import limits
from playground.analysis.scoring.library import traces_or_dataset
from playground.analysis.thought.grading import give_gold
from playground.errors import InputError
from playground.hub import model_name
from playground.settling.budgets import totals_of_saved
from playground.sources.datasets.gold_column import with_named_gold
from playground.sources.read import traces_of_rows
from playground.sources.server.engines import known_engine
from playground.trace import Trace
from playground.view.budget_study import BudgetStudy
from playground.wording import printable

if TYPE_CHECKING:
    from playground.generation.run import Run
    from playground.generation.runtime import Runtime
    from playground.generation.served.runtime import ServedRuntime

_Name = str | os.PathLike[str] | None

# The options of `settle`, each with the types that it takes.
_Options = dict[str, tuple[type, ...]]
_TEXT = (str,)
_PATH = (str, os.PathLike)
_FOR_THE_JOB: _Options = {"precision": _TEXT, "message": _TEXT, "cue": _TEXT, "answer_tokens": (int,), "parser": _TEXT}
_FOR_A_TRACE: _Options = _FOR_THE_JOB | {
    "model": _PATH,
    "url": _TEXT,
    "key": _TEXT,
    "trust_remote_code": (bool,),
    "progress": (bool,),
    "gold_answer": (object,),
}
_FOR_ROWS: _Options = _FOR_A_TRACE | {
    "gold": _TEXT,
    "output_column": _TEXT,
    "engine": _TEXT,
    "out": _PATH,
    "saved": (bool,),
}


def generate(
    message: str | None = None,
    model: _Name = None,
    url: str | None = None,
    *,
    key: str | None = None,
    parent: Trace | None = None,
    gold_answer: object = None,
    trust_remote_code: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Trace:
    """Ask a model, here or at `url`. `settings` are the flags of the command, and `parent` is its --continue.

    Further samples are in the trace's `family`. An interrupt gives what was written so far.
    """
    from playground.generation.request import GenerateRequest, make_request

    if unknown := settings.keys() - GenerateRequest.model_fields.keys():
        raise InputError(f"generate has no setting {min(unknown)!r}.")
    if parent is not None and not isinstance(parent, Trace):
        raise InputError(f"parent takes a Trace, not {type(parent).__name__}.")
    _check_types({"model": model, "url": url, "key": key}, _FOR_A_TRACE)
    if gold_answer is not None:
        give_gold(Trace(), str(gold_answer))  # so that a bad one is refused before the model runs
    request = make_request(message=message, model=_named(model, url), **settings)
    request.refuse_unused(parent)
    runtime = _runtime(url, key, request.model, parent, request.precision, trust_remote_code)
    job = request.to_job(parent, getattr(runtime, "model", None))
    if parent and url is None and model is None:
        _refuse_download(job.model)
    run = runtime.start(job)
    stop = _follow(run, progress)
    if stop and not run.written:
        raise stop
    run.adopt()
    if gold_answer is not None:
        give_gold(run.trace, str(gold_answer))
    errors = [InputError(each.ending.error) for each in run.traces if each.ending.error]
    _warn_of(stop or next(iter(errors), None), "what it had written")
    return run.trace


@overload
def settle(source: Trace, points: int = ..., **options: Any) -> Trace: ...
@overload
def settle(source: str | Path | Iterable[Any], points: int = ..., **options: Any) -> BudgetStudy: ...
def settle(source: Any, points: int = limits.SETTLE_POINTS, **options: Any) -> Trace | BudgetStudy:
    """Cut a thought short, and let the model answer. An interrupt gives what is done.

    A trace gives a new one, with `early_answers`. A dataset or a list of traces gives a `BudgetStudy`.
    `options` are the flags of the command, such as `model`, `url`, `gold`, `gold_answer` and `out`.
    """
    allowed = _FOR_A_TRACE if isinstance(source, Trace) else _FOR_ROWS
    if unknown := options.keys() - allowed.keys():
        kind = "one trace" if isinstance(source, Trace) else "rows"
        raise InputError(f"For {kind}, settle has no option {min(unknown)!r}. It has {', '.join(sorted(allowed))}.")
    _check_types(options, allowed)
    options = {name: value for name, value in options.items() if value is not None}
    if "gold" in options and "gold_answer" in options:
        raise InputError("Give gold or gold_answer, not both.")
    if isinstance(source, Trace):
        return _settle_trace(source, points, options)
    if options.get("saved"):
        return _saved_study(source, options)
    return _settle_rows(source, points, options)


def _check_types(options: dict[str, Any], types: _Options) -> None:
    for name, value in options.items():
        if value is not None and not isinstance(value, types[name]):
            wanted = " or ".join(each.__name__ for each in types[name])
            raise InputError(f"{name} takes {wanted}, not {type(value).__name__}.")


def _settle_trace(trace: Trace, points: int, options: dict[str, Any]) -> Trace:
    from playground.settling.job import settle_job

    copy = _own_copy(trace, options)
    runtime, job_options = _runtime_to_settle(copy, options)
    job = settle_job(copy, points, **job_options)
    if job_options["model"] is None:
        _refuse_download(job.model)
    run = runtime.start(job)
    earlier = run.trace.settling
    stop = _follow(run, options.get("progress", True))
    if stop and run.trace.settling is earlier:
        raise stop
    _warn_of(stop, "the points that are done. Settle that to run the rest")
    return run.trace


def _saved_study(source: Any, options: dict[str, Any]) -> BudgetStudy:
    if "out" in options:
        raise InputError("saved changes nothing, so there is nothing to write to out.")
    engine = known_engine(options["engine"]) if "engine" in options else None
    traces = list(_traces_in(source, options))
    totals = totals_of_saved(traces, engine)
    return BudgetStudy(totals, {row.number: traces[row.number - 1] for row in totals.rows})


def _settle_rows(source: Any, points: int, options: dict[str, Any]) -> BudgetStudy:
    from playground.settling.dataset import DatasetRun

    engine = known_engine(options["engine"]) if "engine" in options else None
    traces = _traces_in(source, options)
    first = next(traces)
    runtime, job_options = _runtime_to_settle(first, options)
    settled: dict[int, Trace] = {}
    out = Path(options["out"]) if "out" in options else None
    rows = DatasetRun(chain([first], traces), out, points, settled.__setitem__, **job_options)
    if job_options["model"] is None:
        _refuse_download(rows.model)
    stop = _follow(rows.run(runtime), options.get("progress", True))
    if stop and not rows.done:
        raise stop
    _warn_of(stop, "the rows that are done")
    profile = getattr(runtime, "profile", None)
    return BudgetStudy(rows.totals(engine or (profile and profile.engine.name)), settled)


def _traces_in(source: Any, options: dict[str, Any]) -> Iterator[Trace]:
    """Returns copies of the traces in `source`, so that they may be changed."""
    gold = options.get("gold")
    found = traces_or_dataset(source, gold, options.get("output_column"), "For one output, pass read_trace(…) of it.")
    if isinstance(found, list):
        return (_own_copy(trace, options) for trace in found)
    if gold is not None:
        found.choice = with_named_gold(found.choice, gold)
    return (_own_copy(trace, options) for trace in traces_of_rows(found))


def _own_copy(trace: Trace, options: dict[str, Any]) -> Trace:
    """Returns a copy of the trace to add early answers to, so that the caller's trace is unchanged."""
    settling = trace.settling and replace(trace.settling, answers=list(trace.settling.answers))
    copy = replace(trace, settling=settling).with_request(gold=trace.gold)
    if "gold_answer" in options:
        give_gold(copy, str(options["gold_answer"]))
    return copy


def _runtime_to_settle(trace: Trace, options: dict[str, Any]) -> tuple["Runtime | ServedRuntime", dict[str, Any]]:
    """Returns the runtime that will settle the trace, and the options for its job."""
    url = options.get("url")
    model = _named(options.get("model"), url)
    precision = options.get("precision", "auto")
    runtime = _runtime(url, options.get("key"), model, trace, precision, options.get("trust_remote_code", False))
    job_options = {name: options[name] for name in _FOR_THE_JOB.keys() & options.keys()}
    return runtime, job_options | {"model": getattr(runtime, "model", model)}


def _named(model: _Name, url: str | None) -> str | None:
    if model is None:
        return None
    return os.fspath(model) if url else model_name(os.fspath(model))


def _runtime(
    url: str | None, key: str | None, model: str | None, trace: Trace | None, precision: str, trust_remote_code: bool
) -> "Runtime | ServedRuntime":
    if url is None:
        if key is not None:
            raise InputError("key needs url, to name the server.")
        return _local_runtime(trust_remote_code)
    if precision != "auto" or trust_remote_code:
        raise InputError("precision and trust_remote_code are for a local model, and cannot apply with url.")
    from playground.generation.served.runtime import ServedRuntime

    key = key or os.environ.get("PLAYGROUND_SERVER_KEY")
    runtime = ServedRuntime(url, key, model, trace.provenance.model if trace else None)
    if trace:
        runtime.spell(trace)
    return runtime


@cache
def _local_runtime(trust_remote_code: bool) -> "Runtime":
    """Returns the shared local runtime, which keeps the last model loaded for the next call."""
    from playground.generation.runtime import Runtime

    return Runtime(trust_remote_code)


def _refuse_download(model: str) -> None:
    """Raises `InputError` unless the model is on disk. A model that only the input names must not be downloaded."""
    from playground.models.checkpoint import list_shards

    advice = "Name a model with model=, or a server with url=."
    try:
        shards = list_shards(model)
    except InputError as error:
        raise InputError(f"The input names a model that cannot run here: {error} {advice}") from None
    if not all(shard.on_disk for shard in shards):
        raise InputError(f"The input names the model {model}, which would be a download. {advice}")


def _follow(events: "Run | Generator[Any, None, None]", shows_progress: bool) -> KeyboardInterrupt | InputError | None:
    """Runs `events` to the end, showing progress on stderr. Returns the interrupt or error that stopped it, if any."""
    from tqdm import tqdm

    from playground.models.progress import Progress

    line = tqdm(bar_format="{desc}", leave=False, delay=1, miniters=0, disable=not shows_progress)
    try:
        with line, closing(events):
            for event in events:
                if not isinstance(event, Progress):
                    text = f"Tokens written: {getattr(events, 'written', 0):,}."
                elif event.stage == "estimate" and shows_progress:
                    line.write(event.detail, file=sys.stderr)
                    continue
                else:
                    text = event.detail + (f" ({event.done / event.total:.0%})" if event.total else "")
                line.set_description_str(printable(text), refresh=False)
                line.update()
    except (KeyboardInterrupt, InputError) as stop:
        return stop
    return None


def _warn_of(stop: KeyboardInterrupt | InputError | None, kept: str) -> None:
    if stop:
        cause = f"It failed: {stop}" if isinstance(stop, InputError) else "It was interrupted."
        warnings.warn(printable(f"{cause} The result holds {kept}."), stacklevel=3)
