"""What a visitor may name and send. Everything from a page or an API route passes through here."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from playground import limits
from playground.errors import InputError
from playground.generation.job import Job
from playground.parsing.custom import is_format_path
from playground.parsing.native import shown_text
from playground.service.options import Options
from playground.service.public.paste import check_in_own_process, check_size
from playground.service.public.request import check_public
from playground.service.queue import Queue
from playground.sources.datasets.hub_dataset import Address, hub_address
from playground.sources.door import open_input
from playground.sources.read import read_trace
from playground.sources.server.whole_request import WholeRequest
from playground.trace import Trace, TraceBuilder

_SMALL_PASTE = 64 * 1024


class Policy:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.public = options.public
        self.upload_bytes = limits.PUBLIC_UPLOAD_BYTES if self.public else limits.TABLE_BYTES
        self.table_rows = limits.PUBLIC_TABLE_ROWS if self.public else limits.TABLE_ROWS
        # the most values in an event's arguments
        self.most_values = limits.PUBLIC_OUTPUT_CHARACTERS if self.public else None
        self.most_server_tokens = limits.PUBLIC_NEW_TOKENS if self.public else None
        # Strangers' tables share one core, a batch of rows at a time.
        self.table_cores = 1 if self.public else None
        self.table_turn = Queue(concurrency=1).turn if self.public else nullcontext
        self._large_pastes = Queue(concurrency=1)

    def model(self, name: str | None) -> str:
        """The name of a model or tokenizer, stripped. Raises `InputError` if it is empty or not allowed."""
        name = (name or "").strip()
        if not name:
            raise InputError("Choose a model.")
        if self.public and name not in self._options.models:
            raise InputError(f"This app is public, so it offers only these models: {', '.join(self._options.models)}.")
        return name

    def tokenizer(self, name: str | None) -> str | None:
        return self.model(name) if name and name.strip() else None

    def parser(self, name: str) -> str:
        if is_format_path(name):
            raise InputError("A parser cannot be a path here. Open a format file under “Your own format”.")
        return name

    def dataset(self, name: str) -> Address:
        if self.public:
            raise InputError("This app is public, so it opens no dataset on the Hub. Upload some of its rows as JSONL.")
        if address := hub_address(name):
            return address
        raise InputError("Give a Hub dataset's ID, of the form owner/name, or the address of its page.")

    def paste(self, text: str) -> str:
        if self.public and len(text.encode(errors="replace")) > self.upload_bytes:
            raise InputError(f"The paste is larger than this app's limit of {self.upload_bytes:,} bytes.")
        return text

    @contextmanager
    def reading_turn(self, source: str | Path | Address) -> Iterator[None]:
        """Waits for a turn to read `source`.

        In public mode, large pastes are read one at a time. Small ones never wait.
        """
        if not self.public or isinstance(source, Address):
            yield
            return
        size = source.stat().st_size if isinstance(source, Path) else len(source)
        with self._large_pastes.turn() if size > _SMALL_PASTE else nullcontext():
            if size > limits.PUBLIC_OUTPUT_CHARACTERS:
                check_in_own_process(source)
            yield

    def read(
        self, source: str | Path, prompt: str | list[int] | None, tokenizer: str | None, column: str | None = None
    ) -> Trace:
        """Reads a trace within the limits.

        In public mode it is first read without the tokenizer, so that nothing over a limit is tokenised.
        """
        self.prompt(prompt)
        opened = open_input(source, column, may_unpack=not self.public)
        tokenizer = self.tokenizer(tokenizer)
        if tokenizer and self.public:
            self.trace(read_trace(opened))
        return self.trace(read_trace(opened, prompt, tokenizer))

    def sweep(self, trace: Trace) -> Trace:
        """Returns the trace if it is short enough to sweep.

        A sweep reads it some fifty times for each parser, while other visitors' sweeps wait.
        """
        if self.public and len(shown_text(trace)) > limits.PUBLIC_SWEEP_CHARACTERS:
            raise InputError(f"This app's limit is {limits.PUBLIC_SWEEP_CHARACTERS:,} characters for a sweep.")
        return trace

    def prompt(self, *parts: object) -> None:
        size = sum(
            len(part if isinstance(part, str) else json.dumps(part, ensure_ascii=False)) for part in parts if part
        )
        if self.public and size > limits.PUBLIC_PROMPT_CHARACTERS:
            limit = limits.PUBLIC_PROMPT_CHARACTERS
            raise InputError(f"The prompt has {size:,} characters, more than this app's limit of {limit:,}.")

    def new_tokens(self, asked: int | None) -> int | None:
        if not self.public:
            return asked
        if asked is not None and asked > limits.PUBLIC_NEW_TOKENS:
            raise InputError(f"This app's limit is {limits.PUBLIC_NEW_TOKENS:,} new tokens a run.")
        return self._options.default_new_tokens if asked is None else asked

    def job(self, job: Job) -> Job:
        return self.within_limits(replace(job, model=self.model(job.model)))

    def within_limits(self, job: Job) -> Job:
        """Checks a job against the limits, and in public mode sets its precision and token limit.

        The model is not checked, since on a server it is whichever the server offers.
        """
        self.parser(job.settings.parser or "")
        if not self.public:
            return job
        self.prompt(job.messages, job.tools, job.prefill, job.raw_prompt, job.forced)
        if job.samples > limits.PUBLIC_SAMPLES:
            raise InputError(f"This app's limit is {limits.PUBLIC_SAMPLES} samples a run.")
        if job.parent and len(job.parent.family) + job.samples > limits.PUBLIC_TRACES_PER_VISITOR:
            raise InputError(f"This app keeps at most {limits.PUBLIC_TRACES_PER_VISITOR} branches and turns of a run.")
        if job.parent and job.fork is not None:  # a branch reads its parent's tokens, which may come from an upload
            kept = [*(job.parent.prompt.tokens or ()), *(job.parent.tokens or ())[: job.fork]]
            self.prompt(job.parent.prompt.text)
            if len(kept) > limits.PUBLIC_PROMPT_CHARACTERS:
                raise InputError(f"A branch here can keep at most {limits.PUBLIC_PROMPT_CHARACTERS:,} tokens.")
        settings = job.settings.updated(max_new_tokens=self.new_tokens(job.settings.max_new_tokens))
        return replace(job, precision=self._options.precision, settings=settings)

    def settle_points(self, trace: Trace, asked: int) -> int:
        """How many cuts of this trace may be tried. Each reads the prompt, and the thought up to its cut."""
        if not self.public:
            return asked
        self.prompt(trace.prompt.text)
        if len(trace.prompt.tokens or ()) + len(trace.tokens or ()) > limits.PUBLIC_SETTLE_TOKENS:
            limit = limits.PUBLIC_SETTLE_TOKENS
            raise InputError(f"This app's limit is {limit:,} tokens for finding where an answer settles.")
        if trace.tokens is None and len(shown_text(trace)) > limits.PUBLIC_PROMPT_CHARACTERS:
            limit = limits.PUBLIC_PROMPT_CHARACTERS
            raise InputError(f"This app's limit is {limit:,} characters for finding where an answer settles.")
        return min(asked, limits.PUBLIC_SETTLE_POINTS)

    def trace(self, trace: Trace) -> Trace:
        """Checks an uploaded trace: its size, and the parsers that it names.

        In public mode, a tokenizer that is not on offer is removed from it.
        """
        for member in trace.family:
            lanes = trace.trace_set.saved_lanes.get(member.index, ())
            for name in (member.parser or "", *lanes, *(str(data.get("name")) for data in member.provenance.formats)):
                self.parser(name)
            if self.public and member.tokenizer.name not in self._options.models:
                TraceBuilder(member).set_tokenizer(name=None)
        if self.public:
            check_size(trace)
        return trace

    def pasted_request(self, text: str) -> None:
        """Checks the length of a pasted request. The limit is above a prompt's, since a response may come with it."""
        most = limits.PUBLIC_OUTPUT_CHARACTERS
        if self.public and len(text) > most:
            raise InputError(f"The request is longer than this app's limit of {most:,} characters.")

    def whole_request(self, request: WholeRequest) -> WholeRequest:
        """Checks a whole request.

        In public mode, removes its model so that the operator's is used, and caps its tokens.
        """
        if not self.public:
            return request
        self.prompt(request.body)
        check_public(request)
        limit = self.new_tokens(request.get("max_tokens"))
        # Clear every spelling of the token limit, then set the usual one, since not every engine reads the others.
        return request.updated(model=None).set("max_tokens", None).set("max_tokens", limit)

    def server(self, url: str, key: str) -> tuple[str, str | None]:
        """The URL and key to use. The operator's key is only ever sent to the operator's URL."""
        own_url = self._options.server_url
        url = url.strip()
        if self.public and (url or key or not own_url):
            raise InputError("This app is public, so only its operator can name a server.")
        if own_url and url in ("", own_url):
            return own_url, key.strip() or self._options.server_key
        if not url:
            raise InputError("Give the server's URL, such as http://localhost:8000/v1.")
        return url, key.strip() or None
