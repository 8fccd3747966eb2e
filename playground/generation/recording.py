"""Writing one row's steps into its trace."""

from dataclasses import replace

from playground import limits
from playground.generation.request import Finish, Row, Step, Steps
from playground.trace import Trace
from playground.trace.local_models import without_paths


class Recording:
    def __init__(self, row: Row, trace: Trace) -> None:
        """`trace` is the row's own, or an earlier one that the row extends. That is untouched until a token comes."""
        assert trace.tokens is not None
        self.trace = trace
        self._row = row
        self._tokens = trace.tokens
        self._earlier_seconds = max(trace.token_seconds, default=0)
        self.written = 0
        self.ended = False
        self.can_pause = True

    def rest(self, answer_now: bool) -> Row:
        """The row as a new request takes it up."""
        so_far = replace(self._row.trace, tokens=list(self._tokens))
        forced_ids = () if self.written else self._row.forced_ids
        return replace(self._row, trace=so_far, forced_ids=forced_ids, answer_now=answer_now)

    def add(self, step: Step, steps: Steps, seconds: float, hurried: bool) -> None:
        trace = self.trace
        if not self.written and trace is not self._row.trace:
            self._reopen()
        if trace.grammar_start is None:
            trace.grammar_start = step.grammar_start
        if hurried and step.token.forced and self.written >= len(self._row.forced_ids) and trace.answer_now_at is None:
            trace.answer_now_at = len(self._tokens)
        trace.runner = steps.runner
        # A trace that goes on has one precision only if its earlier tokens are known to have had the same.
        is_one_precision = trace is self._row.trace or trace.precision == steps.precision
        trace.precision = steps.precision if is_one_precision else None
        trace.token_seconds.append(
            max([round(self._earlier_seconds + seconds - step.age, 4), 0, *trace.token_seconds[-1:]])
        )
        self._tokens.append(step.token)
        self.written += 1
        self.can_pause = not step.more_forced
        if step.finish:  # at once, so that closing the run now does not call it stopped
            self.end(step.finish)

    def end(self, finish: Finish) -> None:
        is_changed = self.written or self.trace is self._row.trace or finish.reason == "stop"
        if is_changed and not self.ended:
            self.trace.finish_reason, self.trace.stop_reason, error = finish
            self.trace.error = error and without_paths(error)
            # Short of the row's limit, only a server's context ends an output for its length.
            is_short = len(self._tokens) < self._row.limit
            self.trace.context_full = finish.reason == "length" and (is_short or self._row.fills_context)
        self.ended = self.can_pause = True

    def _reopen(self) -> None:
        trace = self.trace
        trace.finish_reason = trace.stop_reason = trace.error = None
        trace.retokenised = trace.retokenised or self._row.trace.retokenised
        trace.token_seconds = list(self._row.trace.token_seconds)
        limit = min(self._row.limit - (trace.fork or 0), limits.NEW_TOKENS)
        trace.settings = trace.settings | {"max_new_tokens": limit}
