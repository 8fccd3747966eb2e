"""Handing a run from the eager runner to one that writes its cache in place, where that gives the same scores."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch

from playground.errors import InputError
from playground.hub import first_line
from playground.models.loading import LoadedModel
from playground.models.memory import is_out_of_memory
from playground.models.runners.eager import EagerRunner
from playground.models.runners.in_place import CpuRunner, GraphRunner
from playground.models.runners.runner import Prefix, Runner
from playground.models.runners.sampler import Sampler

# How far two runners' scores may differ, as a share of their spread. Rounding stays under these limits, and
# attending to the wrong tokens goes over them.
_FP32_TOLERANCE = 1e-3
_TOLERANCE = 0.1
_TRIAL_TOKENS = 8

_log = logging.getLogger(__name__)


def quickest_runner(
    loaded: LoadedModel, eager: EagerRunner, sampler: Sampler, tokens: Mapping[int, Sequence[int]], length: int
) -> Runner:
    """The fastest runner that works for this model: CUDA graph, in-place CPU, or else `eager` itself.

    Call it once `eager` has been fed its first `tokens`.
    """
    if _is_cuda(eager.forward.device):
        return _on_cuda(loaded, eager, sampler, tokens, length)
    if eager.forward.device.type == "cpu":
        return _on_cpu(loaded, eager, length)
    return eager


def _is_cuda(device: torch.device) -> bool:
    return device.type == "cuda"


def _on_cuda(
    loaded: LoadedModel, eager: EagerRunner, sampler: Sampler, tokens: Mapping[int, Sequence[int]], length: int
) -> Runner:
    """A graph runner, if its scores match the eager runner's. Otherwise `eager`, with the reason added to its name."""
    expected = eager.scores()
    try:
        _refuse_unsuitable(loaded, eager)
        if loaded.precision == "int8":
            raise InputError("int8 layers change their shapes at every token")
        graph = GraphRunner(eager, tokens, length)
        _compare(graph.scores(), expected, [*tokens], loaded.precision)
        sampler.capture()
    except Exception as error:  # the model, Triton and CUDA each raise their own
        _log.debug("No CUDA graph.", exc_info=True)
        eager.name = f"eager, since {_reason(error)}"
        return eager
    eager.discard()
    return graph


def _on_cpu(loaded: LoadedModel, eager: EagerRunner, length: int) -> Runner:
    """The in-place runner if the model passes a trial, or else `eager`.

    The trial runs once per model, on a few tokens, since on a CPU a second full pass is slow and its cache large.
    """
    if loaded.decodes_in_place is None:
        loaded.decodes_in_place = eager.has_plain_cache and _passes_trial(loaded, eager.prefixes[0].ids)
    return CpuRunner(eager, length) if loaded.decodes_in_place else eager


def _passes_trial(loaded: LoadedModel, ids: list[int]) -> bool:
    prefix = Prefix(tuple((ids * _TRIAL_TOKENS)[:_TRIAL_TOKENS]))
    tokens = {0: ids[-1:]}
    eager = EagerRunner(replace(loaded, scratch={}), [prefix], ())
    list(eager.prefill())
    eager.feed(tokens)
    expected = eager.scores()
    eager.feed(tokens)  # again, for the runner that takes over from the prefix
    try:
        _refuse_unsuitable(loaded, eager)
        _compare(CpuRunner(eager, _TRIAL_TOKENS + 1).scores(), expected, [0], loaded.precision)
    except Exception:  # a model is a program, and may raise anything
        _log.debug("The cache is not written in place.", exc_info=True)
        return False
    return True


def _refuse_unsuitable(loaded: LoadedModel, eager: EagerRunner) -> None:
    if len({weight.device for weight in loaded.model.parameters()}) > 1:
        raise InputError("the model is spread over several devices")
    if not eager.has_plain_cache:
        raise InputError("the model's cache has sliding windows or recurrent states")


def _compare(scores: torch.Tensor, expected: torch.Tensor, rows: list[int], precision: str) -> None:
    scores = _centred(scores[rows])
    expected = _centred(expected[rows])
    difference = float(((scores - expected).norm(dim=1) / expected.norm(dim=1)).max())
    _log.debug("The scores differ from the eager runner's by %.2g.", difference)
    if not difference <= (_FP32_TOLERANCE if precision == "fp32" else _TOLERANCE):
        raise InputError(f"the CUDA graph's scores differed by {difference:.1%}")


def _centred(scores: torch.Tensor) -> torch.Tensor:
    return scores.float() - scores.float().mean(1, keepdim=True)


def _reason(error: Exception) -> str:
    if is_out_of_memory(error):
        return "there is no room to reserve the whole cache"
    return first_line(error) if isinstance(error, InputError) else f"the capture failed: {first_line(error)}"
