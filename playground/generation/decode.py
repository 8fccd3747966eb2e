"""The decode loop."""

from collections.abc import Generator
from contextlib import closing

import torch

from playground.generation.controls.steering import Steering
from playground.generation.request import Event, Request
from playground.models.loading import LoadedModel
from playground.models.runners.context import Context
from playground.models.runners.token_statistics import Belief


@torch.inference_mode()  # as a decorator it ends at each yield, so any thread may resume the loop
def decode(request: Request, loaded: LoadedModel) -> Generator[Event, None, None]:
    steering, vocabulary = Steering(request, loaded.profile), loaded.profile.vocabulary
    with closing(Context(loaded)) as context:
        logits = yield from context.prefill(request.trace)
        belief = Belief(logits, vocabulary)
        while True:
            ids, forced = steering.choose(belief)
            following = context.feed(ids)  # lazy, so a token shows before the model has read it
            for token_id in ids:
                step = steering.write(token_id, forced, belief)
                yield step
                if step.finish:
                    return
                belief = Belief(next(following), vocabulary)
