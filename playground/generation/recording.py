"""Writing one row's steps into its trace."""

from dataclasses import replace

from playground import limits
from playground.generation.rows import DecodeRow, RowFinish, Steps, TokenStep
from playground.trace import Trace, TraceBuilder
from playground.trace.local_models import without_paths


class Recording:
    def __init__(self, row: DecodeRow, trace: Trace) -> None:
        """`trace` is the row's own, or an earlier trace to extend, which stays unchanged until a token arrives."""
        assert trace.tokens is not None
        self.trace = trace
        self._build = TraceBuilder(trace)
        self._row = row
        self._tokens = trace.tokens
        self._earlier_seconds = max(trace.output.token_seconds, default=0)
        self.written = 0
        self.ended = False
        self.can_pause = True

    def rest(self, answer_now: bool) -> DecodeRow:
        """The row with its output so far, for a new request to resume from."""
        so_far = self._row.trace.with_output(tokens=list(self._tokens))
        forced_ids = () if self.written else self._row.forced_ids
        return replace(self._row, trace=so_far, forced_ids=forced_ids, answer_now=answer_now)

    def add(self, step: TokenStep, steps: Steps, seconds: float, hurried: bool) -> None:
        trace = self.trace
        if not self.written and trace is not self._row.trace:
            self._reopen()
        if step.grammar_start is not None and trace.output.grammar_start is None:
            self._build.set_output(grammar_start=step.grammar_start)
        is_way_out = hurried and step.token.forced and self.written >= len(self._row.forced_ids)
        if is_way_out and trace.output.answer_now_at is None:
            self._build.set_output(answer_now_at=len(self._tokens))
        # An extended trace keeps its precision only if the new tokens have the same one.
        is_one_precision = trace is self._row.trace or trace.provenance.precision == steps.precision
        precision = steps.precision if is_one_precision else None
        if (steps.runner, precision) != (trace.provenance.runner, trace.provenance.precision):
            self._build.describe(runner=steps.runner, precision=precision)
        arrival = round(self._earlier_seconds + seconds - step.age, 4)
        previous = trace.output.token_seconds[-1] if trace.output.token_seconds else 0
        self._build.add_token(step.token, max(arrival, previous, 0))  # times never run backward
        self.written += 1
        self.can_pause = not step.more_forced
        if step.finish:  # end now, or closing the run would record the row as stopped
            self.end(step.finish)

    def end(self, finish: RowFinish) -> None:
        # An earlier trace keeps its own ending, unless this run added to it or found it complete.
        is_changed = self.written or self.trace is self._row.trace or finish.reason == "stop"
        if is_changed and not self.ended:
            reason, stop_reason, error = finish
            # A `length` finish before the row's own limit means that the server's context was full.
            is_short = len(self._tokens) < self._row.limit
            self._build.end(
                finish_reason=reason,
                stop_reason=stop_reason,
                error=error and without_paths(error),
                context_full=reason == "length" and (is_short or self._row.fills_context),
            )
        self.ended = True
        self.can_pause = True

    def _reopen(self) -> None:
        trace = self.trace
        self._build.reopen()
        self._build.set_output(
            retokenised=trace.output.retokenised or self._row.trace.output.retokenised,
            token_seconds=list(self._row.trace.output.token_seconds),
        )
        limit = min(self._row.limit - (trace.fork or 0), limits.NEW_TOKENS)
        self._build.set_request(settings=trace.request.settings | {"max_new_tokens": limit})
