"""The graph runner on a CPU: all of it but the capture, with plain torch in place of the kernels."""

import torch
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb as plain_rotate

from playground.models.runners import in_place, sampler, takeover


def plain_attend(query, key, value, keys, values, positions, lengths, scale):
    outputs = []
    for row, (position, length) in enumerate(zip(positions.tolist(), lengths.tolist(), strict=True)):
        seen = [torch.cat([old[row, :, :length], new[row]], 1) for old, new in ((keys, key), (values, value))]
        wide = (tensor.float()[None] for tensor in (query[row], *seen))
        outputs.append(torch.nn.functional.scaled_dot_product_attention(*wide, scale=scale, enable_gqa=True)[0])
        keys[row, :, position], values[row, :, position] = key[row, :, 0], value[row, :, 0]
    return torch.stack(outputs).transpose(1, 2).to(query.dtype)


def pretend_to_capture(monkeypatch, attend=plain_attend):
    def captured(function, device):
        function()
        return function

    monkeypatch.setattr(takeover, "_is_cuda", lambda device: True)
    monkeypatch.setattr(in_place, "_kernels", lambda: (attend, plain_rotate))
    for module in (in_place, sampler):
        monkeypatch.setattr(module, "Captured", captured)
