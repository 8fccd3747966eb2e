"""`generate`: ask a model, steer it, and split what it writes."""

from pathlib import Path
from typing import Annotated, Any

import typer

from playground.analysis.thought.grading import gold_of
from playground.cli.destination import TraceFile
from playground.cli.options import STDIN, AsJson, Input, read_stdin
from playground.cli.request_flags import flag_of, option, takes_request_flags
from playground.cli.running import Key, Url, agree_to_download, local_runtime, served_runtime
from playground.cli.streaming import Printing, stream
from playground.cli.terminal import show, show_json, styled
from playground.errors import InputError
from playground.generation.editing import chosen_step
from playground.generation.request import make_request
from playground.hub import model_name
from playground.trace import Trace


@takes_request_flags
def generate(
    context: typer.Context,
    message: Annotated[str | None, typer.Argument(help="The user's message; - reads stdin.")] = None,
    url: Url = None,
    key: Key = None,
    trust_remote_code: Annotated[bool, option("trust_remote_code", "Run the model's own code.")] = False,
    out: Annotated[Path | None, option("out", "Save the trace, after Ctrl-C too.", "FILE")] = None,
    tokens: Annotated[bool, option("tokens", "List each token's ID, probabilities and entropy.")] = False,
    as_json: AsJson = False,
    show_prompt: Annotated[bool, option("show_prompt", "Print the rendered prompt, and stop.")] = False,
    parent: Annotated[Path | None, option("parent", "Reply to a trace, branch from it, or go on.", "FILE")] = None,
    number: Annotated[int | None, option("number", "Which one of a dataset, a log or a set, from 1.", "N")] = None,
    output_column: Annotated[str | None, option("output_column", "A dataset's column of outputs.", "COL")] = None,
    **fields: Any,
) -> None:
    """Ask a model, and watch its reasoning and answer arrive.

    The model runs here, or with --url on your server. Sampling defaults to the model's own.
    """
    file = TraceFile(context, "out") if out else None
    if parent is None and (number is not None or output_column is not None):
        raise InputError("--trace and --output-column need --continue, to name a file.")
    if number is not None and number < 1:
        raise InputError("--trace counts from 1.")
    earlier = None if parent is None else Input(str(parent), output_column=output_column, number=number).trace()
    if url is None and "model" in fields:
        fields["model"] = model_name(fields["model"])
    if message == STDIN:
        message = read_stdin()
    request = make_request(message=message or None, **fields)
    request.refuse_unused(earlier, spell=flag_of)
    if not (earlier or message or "messages" in fields):
        raise InputError('Give a message, as in: generate "2+2?"')

    has_local_flags = request.precision != "auto" or trust_remote_code
    served = served_runtime(url, key, request.model, earlier, has_local_flags)
    job = request.to_job(earlier, served.model if served else None)
    if earlier and not served and request.model is None:
        agree_to_download(job.model)
    runtime = served or local_runtime(trust_remote_code)

    if show_prompt:
        _show_prompt(runtime.preview(job), as_json)
        return
    run = runtime.start(job)
    if run.trace.note and not earlier:
        show(run.trace.note, err=True)
    if earlier and request.branch_step is not None:
        old = chosen_step(earlier, job.settings.parser, request.branch_step)
        show(styled(f"Step {request.branch_step:,} was: {old}", dim=True), err=True)
    gold = gold_of(earlier) if earlier else None
    stream(run, file, Printing(as_json, tokens, lists_samples="samples" in fields, gold=gold))


def _show_prompt(trace: Trace, as_json: bool) -> None:
    if as_json:
        show_json({"prompt": trace.prompt.text, "prompt_ids": trace.prompt_ids})
    else:
        show(trace.prompt.text or "", end="")
