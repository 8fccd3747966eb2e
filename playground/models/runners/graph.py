"""The graph runner: a preallocated cache, and each step replayed as one CUDA graph."""

import logging
from collections.abc import Callable, Mapping, Sequence

import torch

from playground.hub import first_line
from playground.models.loading import LoadedModel
from playground.models.memory import is_out_of_memory
from playground.models.runners.capture import Captured
from playground.models.runners.eager import EagerRunner
from playground.models.runners.runner import Runner
from playground.models.runners.sampler import Sampler
from playground.models.runners.static_step import StaticStep

# Of the scores' spread. On a CPU, rounding alone stays under these, and attending to wrong tokens goes over.
_TOLERANCE, _HALF_PRECISION_TOLERANCE = 1e-3, 0.1

_log = logging.getLogger(__name__)


class GraphRunner:
    name = "CUDA graph"

    def __init__(self, eager: EagerRunner, tokens: Mapping[int, Sequence[int]], length: int) -> None:
        """Takes over the prefixes that `eager` has read, and feeds them `tokens`. `length` bounds every row."""
        self._prefix_cache, self._edges, states = eager.prefix_cache, eager.edges, eager.states()
        self._ids = [prefix.ids if row in states else [] for row, prefix in enumerate(eager.prefixes)]
        self._step = StaticStep(eager.forward, next(iter(states.values())), len(self._ids), length + 1, _attention())
        for row, layers in states.items():
            read = len(self._ids[row])
            for (our_keys, our_values), (keys, values) in zip(self._step.states(row, read), layers, strict=True):
                our_keys.copy_(keys[:, :read])
                our_values.copy_(values[:, :read])
        self._set_inputs(tokens)
        self._replay = Captured(self._step, eager.forward.device)
        self.feed(tokens)

    def scores(self) -> torch.Tensor:
        return self._scores

    def feed(self, tokens: Mapping[int, Sequence[int]]) -> None:
        self._set_inputs(tokens)
        self._scores = self._replay()
        for row, (token_id, *_) in tokens.items():
            self._ids[row].append(token_id)

    def drop(self, row: int) -> None:
        """The graph keeps its size. A row that is not fed attends to nothing."""

    def close(self) -> None:
        rows = ((row, ids) for row, ids in enumerate(self._ids) if ids)
        self._prefix_cache.keep_rows((ids, self._edges[row], self._step.states(row, len(ids))) for row, ids in rows)
        del self._step, self._replay, self._scores
        torch.cuda.empty_cache()  # a graph's memory serves nothing else until then

    def _set_inputs(self, tokens: Mapping[int, Sequence[int]]) -> None:
        inputs = [
            (tokens[row][0], len(ids), len(ids)) if row in tokens else (0, len(ids), 0)
            for row, ids in enumerate(self._ids)
        ]
        self._step.inputs.copy_(torch.tensor([*zip(*inputs, strict=True)]), non_blocking=True)


def quickest_runner(
    loaded: LoadedModel, eager: EagerRunner, sampler: Sampler, tokens: Mapping[int, Sequence[int]], length: int
) -> Runner:
    """Call once `eager` has been fed its first `tokens`. Where no graph takes over on CUDA, its name says why."""
    if not _is_cuda(eager.forward.device):
        return eager
    expected, rows = eager.scores(), [*tokens]
    try:
        _refuse_unsuitable(loaded, eager)
        graph = GraphRunner(eager, tokens, length)
        _compare(graph.scores()[rows], expected[rows], loaded.precision)
        sampler.capture()
    except Exception as error:  # the model, Triton and CUDA each raise their own
        _log.debug("No CUDA graph.", exc_info=True)
        eager.name = f"eager, since {_reason(error)}"
        return eager
    eager.discard()
    return graph


def _is_cuda(device: torch.device) -> bool:
    return device.type == "cuda"


def _attention() -> Callable[..., torch.Tensor]:
    from playground.models.runners.attention import attend  # only a build of torch for CUDA brings Triton

    return attend


def _refuse_unsuitable(loaded: LoadedModel, eager: EagerRunner) -> None:
    if len({weight.device for weight in loaded.model.parameters()}) > 1:
        raise ValueError("the model is spread over several devices")
    if loaded.precision == "int8":
        raise ValueError("int8 layers change their shapes at every token")
    if not eager.has_plain_cache:
        raise ValueError("the model's cache has sliding windows or recurrent states")


def _compare(scores: torch.Tensor, expected: torch.Tensor, precision: str) -> None:
    scores, expected = (each.float() - each.float().mean(1, keepdim=True) for each in (scores, expected))
    difference = float(((scores - expected).norm(dim=1) / expected.norm(dim=1)).max())
    _log.debug("The graph's scores differ from the eager runner's by %.2g.", difference)
    if not difference <= (_TOLERANCE if precision == "fp32" else _HALF_PRECISION_TOLERANCE):
        raise ValueError(f"the CUDA graph's scores differed by {difference:.1%}")


def _reason(error: Exception) -> str:
    if is_out_of_memory(error):
        return "there is no room to reserve the whole cache"
    return first_line(error) if type(error) is ValueError else f"the capture failed: {first_line(error)}"
