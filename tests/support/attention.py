"""The attention kernels against plain torch."""

import torch

from tests.support.static_step import plain_attend, plain_rotate


def assert_each_row_attends_to_its_own_tokens_and_stores_the_new_one(device, dtype, heads, groups, width, lengths):
    from playground.models.runners.attention import attend

    torch.manual_seed(0)
    rows, room = len(lengths), max(lengths) + 3
    new = [torch.randn(rows, count, 1, width, dtype=dtype, device=device) for count in (heads, groups, groups)]
    caches = torch.randn(2, rows, groups, room, width, dtype=dtype, device=device)
    for row, length in enumerate(lengths):
        caches[:, row, :, length:] = torch.nan  # the reserved room is never cleared
    plain_caches, places = caches.clone(), torch.tensor(lengths, device=device)
    scale = 3 * width**-0.5  # so that a few tokens weigh most, and missing one shows
    expected = plain_attend(*new, *plain_caches, places, places, scale)
    tolerance = 1e-4 if dtype == torch.float32 else 0.02
    torch.testing.assert_close(attend(*new, *caches, places, places, scale), expected, atol=tolerance, rtol=tolerance)
    torch.testing.assert_close(caches, plain_caches, atol=0, rtol=0, equal_nan=True)


def assert_rotation_equals_transformers(device, dtype, heads, groups, width, lengths):
    from playground.models.runners.rotary import rotate

    torch.manual_seed(0)
    rows = len(lengths)
    query, key = (torch.randn(rows, count, 1, width, dtype=dtype, device=device) for count in (heads, groups))
    cos, sin = torch.randn(2, rows, 1, width, dtype=dtype, device=device)
    expected = [each.to(dtype) for each in plain_rotate(query.float(), key.float(), cos.float(), sin.float())]
    torch.testing.assert_close(list(rotate(query, key, cos, sin)), expected)
