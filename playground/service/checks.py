"""The work behind the Check a model tab: opens what a visitor may check, and formats the result for the page."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from playground import limits
from playground.checking.result import CheckResult, run_check
from playground.checking.source import CheckedSource, is_address, open_model, open_named, open_template
from playground.errors import InputError
from playground.parsing.custom import format_to_json
from playground.service.options import Options
from playground.service.public.policy import Policy
from playground.service.queue import Queue
from playground.sources.door import open_input
from playground.view.patches import Json


class Checks:
    def __init__(self, policy: Policy, options: Options) -> None:
        self._policy = policy
        self._options = options
        self._queue = Queue(concurrency=1)  # all share the one process that renders templates

    def run(self, model: str, template: str, against: str) -> Iterator[Json]:
        """Checks a model, or the pasted `template` if there is one, and yields the result.

        The engines' checks are slow, so a result without them is yielded first.
        """
        try:
            source = self._pasted(template, "your template") if template.strip() else self._named(model)
            other = self._pasted_or_named(against) if against.strip() else None
            with self._queue.turn():
                result = run_check(source, other)
            if result.awaits_engines:
                yield _drawn(result) | {"status": "Reading its turns back with the installed engines…"}
                result = run_check(source, other, with_engines=True)
            yield _drawn(result)
        except InputError as error:
            yield refusal(error)

    def text_of_file(self, path: Path) -> str:
        """The template in an uploaded file (a template, or settings that hold one), as text for the paste box."""
        template = open_template(open_input(path, may_unpack=not self._policy.public), path.name).template
        return template.text[: limits.TEMPLATE_CHARACTERS + 1] if template else ""

    def _pasted(self, text: str, name: str) -> CheckedSource:
        return open_template(open_input(self._policy.paste(text)), name)

    def _pasted_or_named(self, text: str) -> CheckedSource:
        return self._pasted(text, "the other template") if "{" in text else self._named(text)

    def _named(self, name: str) -> CheckedSource:
        name = self._policy.model(name)
        if self._policy.public:
            return open_model(name, self._options.trust_remote_code)
        if not is_address(name):
            return open_named(name, self._options.trust_remote_code)
        from playground.checking.served import open_server

        address, _, model = name.partition(" ")
        return open_server(*self._policy.server(address, ""), model.strip() or None)


def refusal(error: InputError) -> Json:
    return {"rows": [{"label": "Cannot check", "answer": str(error)}]}


def _drawn(result: CheckResult) -> Json:
    commands = result.model.commands
    rows: list[Json] = [
        {"label": label, "answer": answer, "isCommand": bool(commands.get(label))}
        for label, answer in result.model.rows()
    ]
    rows += [{"label": label, "answer": answer, "isProse": True} for label, answer in result.template_rows()]
    comparison = result.comparison
    report = result.report
    return {
        "rows": rows,
        "verdict": {"state": result.state, "headline": result.headline},
        "findings": [asdict(finding) for finding in result.findings],
        "conversations": [asdict(diff) for diff in report.conversations] if report else [],
        "unit": report.unit if report else None,
        "comparison": comparison and asdict(comparison) | {"headline": comparison.headline},
        "format": format_to_json(result.model.format) if result.model.source.fit.is_derived else "",
    }
