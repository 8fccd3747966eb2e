"""The API routes. They return whole results, since `gradio_client` keeps only the last of a stream's yields."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Any

import gradio as gr
from gradio.events import api

from playground.api import parse as parse_output
from playground.generation.job import Job
from playground.generation.settings import make_settings
from playground.service.activity import Activity
from playground.service.backend import Backend
from playground.sources.read import read_trace
from playground.trace import Trace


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
        """Ask a model, and get the split with `prompt_ids`, `output_ids` and `finish_reason`."""
        named = {"thinking": thinking, "temperature": temperature, "max_new_tokens": max_new_tokens, "seed": seed}
        messages = [{"role": role, "content": text} for role, text in (("system", system), ("user", message)) if text]
        with _as_api_errors():
            chosen = make_settings(
                **(settings or {}) | {name: value for name, value in named.items() if value is not None}
            )
            job = Job(model or backend.options.models[0], backend.options.precision, messages, settings=chosen)
            trace = Trace()
            with closing(backend.generate(job, Activity("model"))) as stream:
                for event in stream:
                    trace = event[0] if isinstance(event, list) else trace
                    yield {}  # only at a yield does Gradio notice a caller who has gone
            outcome = {"prompt_ids": trace.prompt_ids, "output_ids": trace.output_ids, "error": trace.error}
            yield asdict(parse_output(trace)) | outcome | {"finish_reason": trace.finish_reason}

    def parse(
        output: str,
        parser: str | None = None,
        prompt: str | None = None,
        tokenizer: str | None = None,
        thinking: bool | None = None,
    ) -> dict[str, Any]:
        """Split anything that can be pasted into the page: text, token IDs, a server's response or a saved trace."""
        with _as_api_errors():
            policy.prompt(prompt)
            trace = policy.trace(read_trace(policy.paste(str(output)), prompt, policy.tokenizer(tokenizer)))
            return asdict(parse_output(trace, policy.parser(parser) if parser else None, thinking=thinking))

    api(generate, api_name="generate")
    api(parse, api_name="parse")


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise gr.Error(str(error), print_exception=False) from None
