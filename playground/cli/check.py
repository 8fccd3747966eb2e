"""The `check` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from playground.analysis.findings.finding import Finding
from playground.cli.display import show_finding
from playground.cli.options import STDIN, AsJson, open_argument
from playground.cli.running import Key, server_key
from playground.cli.terminal import show, show_json, styled
from playground.errors import InputError
from playground.templates.diff import TokenDiff, TokenRun

if TYPE_CHECKING:
    from playground.checking.result import CheckResult, TemplateComparison
    from playground.checking.source import CheckedSource
    from playground.templates.review import TemplateFinding

_SOURCE = "A Hub ID, folder, GGUF file, Ollama name, .jinja file, or the URL of llama.cpp or Ollama; - reads stdin."
_CONTEXT_TOKENS = 5
_CHANGED_TOKENS = 40


def check(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE)],
    against: Annotated[
        str | None, typer.Option("--against", metavar="SOURCE", help="Compare its template with this one's.")
    ] = None,
    tokenizer: Annotated[
        str | None, typer.Option("--tokenizer", metavar="MODEL", help="For a template alone: the model, for token IDs.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="NAME", help="For a server: which of its models.")
    ] = None,
    key: Key = None,
    engines: Annotated[
        bool, typer.Option("--engines/--no-engines", help="Read turns back with the installed engines' parsers too.")
    ] = True,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run the code that comes with the model's tokenizer.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Say which parsers and server flags fit a model, and what its chat template loses.

    It downloads no weights. Given a template or a server, it exits 1 on a warning.
    """
    from playground.checking.result import run_check
    from playground.checking.source import is_address, open_model, open_named, open_template

    def opened(name: str, is_first: bool) -> "CheckedSource":
        if name == STDIN:
            return open_template(open_argument(STDIN), "the input")
        if not is_address(name):
            return open_named(name, trust_remote_code)
        from playground.checking.served import open_server

        # If both sources are servers, only the first gets the key.
        return open_server(name, server_key(key) if is_first or not is_address(source) else None, model)

    if (model or key) and not (is_address(source) or is_address(against or "")):
        raise InputError("--model and --key are for a server. Give its URL as SOURCE.")
    checked = opened(source, is_first=True)
    if tokenizer and checked.kind != "template":
        raise InputError(f"--tokenizer is for a template that comes alone, and {checked.name} has a tokenizer.")
    if tokenizer:
        checked = checked.in_tokens_of(open_model(tokenizer, trust_remote_code))
    other = opened(against, is_first=False) if against else None
    result = run_check(checked, other, with_engines=engines and as_json)
    if as_json:
        show_json(result.as_json())
    else:
        _show_rows(result.rows())
        _show_findings(result.findings)
        if engines and result.awaits_engines:
            show(styled("Starting the installed engines. --no-engines leaves them out.", dim=True))
            shown = {finding.message for finding in result.findings}
            result = run_check(checked, other, with_engines=True)
            _show_rows(result.template_rows()[-1:])
            _show_findings([finding for finding in result.findings if finding.message not in shown])
        _show_verdict(result)
    # A model always exits 0: the user may want only its serve command, which works even if its template is faulty.
    raise typer.Exit(1 if result.state == "faulty" and checked.kind != "model" else 0)


def _show_findings(findings: list["TemplateFinding"]) -> None:
    show("")
    for each in findings:
        show_finding(Finding(each.code, each.severity, each.message, each.fix), None, end="\n")
        if each.diff:
            _show_diff(each.diff)
        show("")


def _show_verdict(result: "CheckResult") -> None:
    show(styled(f"{result.state} · {result.headline}", "green" if result.state == "sound" else "yellow", bold=True))
    if result.comparison:
        _show_comparison(result.comparison)


def _show_rows(rows: list[tuple[str, str]]) -> None:
    width = max((len(label) for label, _ in rows), default=0) + 2
    for label, answer in rows:
        show(styled(label.ljust(width), bold=True), answer)


def _show_comparison(comparison: "TemplateComparison") -> None:
    show("\n", styled(comparison.headline, bold=True))
    _show_rows(comparison.changes)
    for difference in comparison.differences:
        show("\n", styled(f"Given {difference.conversation}", bold=True))
        show("  ", *_runs(difference.diff))


def _show_diff(diff: TokenDiff) -> None:
    sides = f"From {diff.before} to {diff.after}" if diff.before else f"It writes {diff.after} as"
    show("  ", styled(f"{sides}: ", dim=True), *_runs(diff))


def _runs(diff: TokenDiff) -> list[str]:
    """The parts of a one-line diff, marked as in `git diff --word-diff`: [-removed-] and {+added+}."""
    return [_run(run, place == 0, place == len(diff.runs) - 1) for place, run in enumerate(diff.runs)]


def _run(run: TokenRun, is_first: bool, is_last: bool) -> str:
    if run.kind == "removed":
        return styled(f"[-{_ends(run.tokens, _CHANGED_TOKENS, _CHANGED_TOKENS)}-]", "red")
    if run.kind == "added":
        return styled(f"{{+{_ends(run.tokens, _CHANGED_TOKENS, _CHANGED_TOKENS)}+}}", "green")
    return styled(_ends(run.tokens, 0 if is_first else _CONTEXT_TOKENS, 0 if is_last else _CONTEXT_TOKENS), dim=True)


def _ends(tokens: list[str], head: int, tail: int) -> str:
    if len(tokens) > head + tail + 1:
        tokens = [*tokens[:head], "…", *tokens[len(tokens) - tail :]]
    return "".join(tokens).replace("\n", "\\n")
