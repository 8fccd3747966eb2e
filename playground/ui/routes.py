"""The API routes. They return whole results, since `gradio_client` keeps only the last of a stream's yields."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Any, get_type_hints

import gradio as gr
from gradio.events import api
from pydantic import TypeAdapter, ValidationError

from playground.analysis.findings.diagnose import diagnosis_of, findings_as_data
from playground.analysis.table.rows import Reading
from playground.api import parse as parse_output
from playground.errors import InputError
from playground.generation.request import make_request, result_of
from playground.generation.run import Grown
from playground.generation.settings import make_settings
from playground.lanes import lead_lane
from playground.service.backend import Backend
from playground.service.paste import totals_of_paste
from playground.service.visitor.activity import Activity, explain_failure
from playground.sources.server.engines import known_engine
from playground.trace import Trace, TraceBuilder

ROUTES = ("generate", "parse", "diagnose")

_YIELD_SECONDS = 0.25  # Gradio notices that a caller has gone only at a yield


def add_routes(backend: Backend) -> None:
    policy = backend.policy

    def generate(
        message: str,
        model: str | None = None,
        system: str | None = None,
        thinking: bool | None = None,
        temperature: float | None = None,
        max_new_tokens: int | None = None,
        seed: int | None = None,
        settings: dict[str, Any] | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Ask a model, and get what `generate --json` prints."""
        named = {"thinking": thinking, "temperature": temperature, "max_new_tokens": max_new_tokens, "seed": seed}
        with _as_api_errors():
            _check(generate, strict=False, message=message, model=model, system=system, settings=settings, **named)
            if not (message or system):
                raise InputError("Bad argument message: it is empty.")
            given = (settings or {}) | {name: value for name, value in named.items() if value is not None}
            request = make_request(
                message=message,
                system=system,
                model=model or backend.options.models[0],
                precision=backend.options.precision,
                **make_settings(**given).model_dump(),  # refuses a key that is not a setting, such as `samples`
            )
            trace = Trace()
            yielded = time.monotonic()
            with closing(backend.generate(request.to_job(), Activity("model"))) as stream:
                for event in stream:
                    if isinstance(event, Grown):
                        trace = event.traces[0]
                    if time.monotonic() - yielded > _YIELD_SECONDS:
                        yield {}
                        yielded = time.monotonic()
            yield result_of(trace, lead_lane(trace, trace.parser or "none").or_raise()) | {"error": trace.ending.error}

    def parse(
        output: str | list[Any] | dict[str, Any],
        parser: str | None = None,
        prompt: str | list[int] | None = None,
        tokenizer: str | None = None,
        thinking: bool | None = None,
        output_column: str | None = None,
    ) -> dict[str, Any]:
        """Split anything that can be pasted into the page: text, token IDs, a server's response or a saved trace."""
        with _as_api_errors():
            named = {"parser": parser, "prompt": prompt, "tokenizer": tokenizer, "thinking": thinking}
            _check(parse, strict=True, output=output, output_column=output_column, **named)
            text = policy.paste(str(output))
            lead = policy.parser(parser) if parser else None
            with policy.reading_turn(text):
                trace = policy.read(text, prompt, tokenizer, output_column)
                return asdict(parse_output(trace, lead, thinking=thinking))

    def diagnose(
        output: str | list[Any] | dict[str, Any],
        parser: str | None = None,
        prompt: str | None = None,
        tokenizer: str | None = None,
        thinking: bool | None = None,
        engine: str | None = None,
        output_column: str | None = None,
    ) -> list[dict[str, Any]] | dict[str, Any]:
        """Say what went wrong in an output, and how to fix it. For a log of many responses, total their findings."""
        with _as_api_errors():
            named = {"parser": parser, "prompt": prompt, "tokenizer": tokenizer, "thinking": thinking, "engine": engine}
            _check(diagnose, strict=True, output=output, output_column=output_column, **named)
            text = policy.paste(str(output))
            lead = policy.parser(parser) if parser else None
            engine = known_engine(engine) if engine else None
            with policy.reading_turn(text):
                reading = Reading(lead, prompt, tokenizer, thinking, engine)
                if totals := totals_of_paste(policy, text, reading, output_column):
                    return totals
                trace = policy.read(text, prompt, tokenizer, output_column)
                siblings = trace.trace_set.siblings_of(trace.index)
                for each in siblings:
                    TraceBuilder(each).set_request(thinking=each.request.thinking if thinking is None else thinking)
                return findings_as_data({each.index: diagnosis_of(each, lead, engine) for each in siblings})

    for name, route in zip(ROUTES, (generate, parse, diagnose), strict=True):
        api(route, api_name=name)


def _check(route: Callable[..., Any], strict: bool, **arguments: object) -> None:
    """Validates arguments against the route's annotations, which Gradio does not enforce.

    Unless `strict`, "3" passes as a number.
    """
    kinds = get_type_hints(route)
    for name, value in arguments.items():
        try:
            TypeAdapter(kinds[name]).validate_python(value, strict=strict)
        except ValidationError as error:
            raise InputError(f"Bad argument {name}: {error.errors()[0]['msg']}.") from None


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise gr.Error(explain_failure(error), print_exception=False) from None
