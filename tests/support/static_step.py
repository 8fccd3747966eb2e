"""The graph runner on a CPU: all of it but the capture, with plain torch in place of the attention kernel."""

import torch

from playground.models.runners import graph, sampler


def plain_attend(query, key, value, keys, values, positions, lengths, scale):
    outputs = []
    for row, (position, length) in enumerate(zip(positions.tolist(), lengths.tolist(), strict=True)):
        seen = [torch.cat([old[row, :, :length], new[row, :, None]], 1) for old, new in ((keys, key), (values, value))]
        wide = (tensor.float()[None] for tensor in (query[row, :, None], *seen))
        outputs.append(torch.nn.functional.scaled_dot_product_attention(*wide, scale=scale, enable_gqa=True)[0, :, 0])
        keys[row, :, position], values[row, :, position] = key[row], value[row]
    return torch.stack(outputs).to(query.dtype)


def pretend_to_capture(monkeypatch, attend=plain_attend):
    def captured(function, device):
        function()
        return function

    monkeypatch.setattr(graph, "_is_cuda", lambda device: True)
    monkeypatch.setattr(graph, "_attention", lambda: attend)
    for module in (graph, sampler):
        monkeypatch.setattr(module, "Captured", captured)
