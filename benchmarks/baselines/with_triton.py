"""The cases of peers.py in Triton."""
import functools

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(out, x, columns, BLOCK: tl.constexpr):
    start = tl.program_id(0) * columns
    at = tl.arange(0, BLOCK)
    row = tl.load(x + start + at, mask=at < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + start + at, powers / tl.sum(powers, 0), mask=at < columns)


@triton.jit
def saxpy_kernel(a, x, y, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(y + at, a * tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


def softmax(rows, columns):
    x = torch.rand(rows, columns, device="cuda") * 2 - 1
    out = torch.empty_like(x)
    block = triton.next_power_of_2(columns)
    run = functools.partial(softmax_kernel[(rows,)], out, x, columns, block)
    run()
    torch.testing.assert_close(out, torch.softmax(x, 1))
    return [functools.partial(run, num_warps=warps) for warps in (4, 8, 16)]


def launch(count):
    x, y = torch.rand(count, device="cuda"), torch.zeros(count, device="cuda")
    run = functools.partial(saxpy_kernel[(count // 256,)], 2.0, x, y, count, 256)
    run()
    torch.testing.assert_close(y, 2 * x)
    return [run]
