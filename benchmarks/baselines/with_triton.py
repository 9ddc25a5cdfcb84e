"""The cases of peers.py in Triton. Most are twins of the kernels of examples/layers.hpp."""
import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

Ways = list[Callable[[], Any]]
TYPES = {8: torch.int8, 16: torch.bfloat16, 32: torch.float32}


@triton.jit
def softmax_kernel(out: tl.tensor, x: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    start, at = tl.program_id(0) * width, tl.arange(0, BLOCK)
    row = tl.load(x + start + at, mask=at < width, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + start + at, powers / tl.sum(powers, 0), mask=at < width)


@triton.jit
def rms_norm_kernel(out: tl.tensor, x: tl.tensor, weights: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    start, at = tl.program_id(0) * width, tl.arange(0, BLOCK)
    row = tl.load(x + start + at, mask=at < width, other=0).to(tl.float32)
    row *= tl.rsqrt(tl.sum(row * row, 0) / width + 1e-5)
    tl.store(out + start + at, row * tl.load(weights + at, mask=at < width), mask=at < width)


@triton.jit
def layer_norm_kernel(out: tl.tensor, x: tl.tensor, weights: tl.tensor, biases: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    start, at = tl.program_id(0) * width, tl.arange(0, BLOCK)
    row = tl.load(x + start + at, mask=at < width, other=0).to(tl.float32)
    row = tl.where(at < width, row - tl.sum(row, 0) / width, 0)
    row *= tl.rsqrt(tl.sum(row * row, 0) / width + 1e-5)
    row = row * tl.load(weights + at, mask=at < width) + tl.load(biases + at, mask=at < width)
    tl.store(out + start + at, row, mask=at < width)


@triton.jit
def cross_entropy_kernel(losses: tl.tensor, logits: tl.tensor, labels: tl.tensor, classes: tl.tensor) -> None:
    row = logits + tl.program_id(0) * classes
    top, total = -float("inf"), 0.0
    for first in range(0, classes, 4096):
        at = first + tl.arange(0, 4096)
        x = tl.load(row + at, mask=at < classes, other=-float("inf")).to(tl.float32)
        after = tl.maximum(top, tl.max(x, 0))
        total = total * tl.exp(top - after) + tl.sum(tl.exp(x - after), 0)
        top = after
    tl.store(losses + tl.program_id(0), top + tl.log(total) - tl.load(row + tl.load(labels + tl.program_id(0))))


@triton.jit
def rotary_kernel(out: tl.tensor, x: tl.tensor, cosines: tl.tensor, sines: tl.tensor, HEADS: tl.constexpr, HALF: tl.constexpr,
                  ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    token, head, at = tl.program_id(0), tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    c, s = tl.load(cosines + token * HALF + at, mask=at < HALF), tl.load(sines + token * HALF + at, mask=at < HALF)
    place, inside = (token * HEADS + head) * 2 * HALF + at, (head < HEADS) & (at < HALF)
    first, second = tl.load(x + place, mask=inside), tl.load(x + place + HALF, mask=inside)
    tl.store(out + place, first * c - second * s, mask=inside)
    tl.store(out + place + HALF, first * s + second * c, mask=inside)


@triton.jit
def transpose_kernel(out: tl.tensor, x: tl.tensor, rows: tl.tensor, columns: tl.tensor) -> None:
    i = tl.program_id(1) * 64 + tl.arange(0, 64)[:, None]
    j = tl.program_id(0) * 64 + tl.arange(0, 64)[None, :]
    inside = (i < rows) & (j < columns)
    tl.store(out + j * rows + i, tl.load(x + i * columns + j, mask=inside), mask=inside)


@triton.jit
def quantized_kernel(out: tl.tensor, weights: tl.tensor, scales: tl.tensor, x: tl.tensor, rows: tl.tensor, width: tl.tensor,
                     ROWS: tl.constexpr, BLOCK: tl.constexpr) -> None:
    i, at = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, BLOCK)[None, :]
    w = tl.load(weights + i[:, None] * width + at, mask=(i[:, None] < rows) & (at < width), other=0.0)
    sums = tl.sum(w.to(tl.float32) * tl.load(x + at, mask=at < width, other=0), 1)
    tl.store(out + i, sums * tl.load(scales + i, mask=i < rows), mask=i < rows)


@triton.jit
def product_kernel(c: tl.tensor, a: tl.tensor, b: tl.tensor, depth: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    i, j = tl.program_id(1) * ROWS, tl.program_id(0) * COLUMNS
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for k in range(0, depth, 64):
        sums = tl.dot(a.load([i, k]), b.load([k, j]), sums)
    c.store([i, j], sums.to(tl.bfloat16))


@triton.jit
def attend(sums: tl.tensor, top: tl.tensor, total: tl.tensor, queries: tl.tensor, k: tl.tensor, v: tl.tensor, head: tl.tensor, begin: tl.tensor, end: tl.tensor,
           last_key: tl.tensor, scale: tl.tensor, MASKS: tl.constexpr, COLUMNS: tl.constexpr, SIZE: tl.constexpr) -> tl.tuple:
    for start in range(begin, end, COLUMNS):
        scores = tl.dot(queries, k.load([head, start, 0]).reshape(COLUMNS, SIZE).T)
        if MASKS:
            scores = tl.where(start + tl.arange(0, COLUMNS)[None, :] <= last_key[:, None], scores, -float("inf"))
        after = tl.maximum(top, tl.max(scores, 1) * scale)
        weights, shrink = tl.math.exp2(scores * scale - after[:, None]), tl.math.exp2(top - after)
        total = total * shrink + tl.sum(weights, 1)
        top = after
        sums = tl.dot(weights.to(tl.bfloat16), v.load([head, start, 0]).reshape(COLUMNS, SIZE), sums * shrink[:, None])
    return sums, top, total


@triton.jit
def attention_kernel(out: tl.tensor, q: tl.tensor, k: tl.tensor, v: tl.tensor, length: tl.tensor, scale: tl.tensor, CAUSAL: tl.constexpr,
                     ROWS: tl.constexpr, COLUMNS: tl.constexpr, SIZE: tl.constexpr) -> None:
    head, first = tl.program_id(1), (tl.num_programs(0) - 1 - tl.program_id(0)) * ROWS
    queries = q.load([head, first, 0]).reshape(ROWS, SIZE)
    last_key, whole, end = tl.zeros((ROWS,), tl.int32) + length - 1, length // COLUMNS * COLUMNS, length
    if CAUSAL:
        last_key = tl.minimum(first + tl.arange(0, ROWS), length - 1)
        whole, end = first // COLUMNS * COLUMNS, tl.minimum(length, first + ROWS)
    sums = tl.zeros((ROWS, SIZE), tl.float32)
    top, total = tl.full((ROWS,), -float("inf"), tl.float32), tl.zeros((ROWS,), tl.float32)
    sums, top, total = attend(sums, top, total, queries, k, v, head, 0, whole, last_key, scale, False, COLUMNS, SIZE)
    sums, top, total = attend(sums, top, total, queries, k, v, head, whole, end, last_key, scale, True, COLUMNS, SIZE)
    out.store([head, first, 0], (sums / total[:, None]).to(tl.bfloat16).reshape(1, ROWS, SIZE))


@triton.jit
def saxpy_kernel(a: tl.tensor, x: tl.tensor, y: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(y + at, a * tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


def uniform(scale: float, *shape: int, dtype: Any = torch.bfloat16) -> Any:
    return ((torch.rand(*shape, device="cuda") * 2 - 1) * scale).to(dtype)


def with_warps(run: Any, elements: int) -> Ways:
    """Each number of warps that leaves a thread 2 to 128 of a tile's elements. The default is first."""
    counts = [warps for warps in (4, 1, 2, 8, 16, 32) if 2 <= elements / warps / 32 <= 128]
    return [functools.partial(run, num_warps=warps) for warps in counts]


def checked(ways: Iterable[Callable[[], Any]], out: Any, expected: Callable[[], Any]) -> Any:
    """Yields the ways, and checks each after the caller has run it."""
    for way in ways:
        out.fill_(float("nan"))
        yield way
        wanted = expected().float()
        torch.testing.assert_close(out.float(), wanted, rtol=0, atol=0.01 * float(wanted.abs().max()))


def softmax(bits: int, rows: int, width: int) -> Any:
    x = uniform(4, rows, width, dtype=TYPES[bits])
    out, block = torch.empty_like(x), triton.next_power_of_2(width)
    run = functools.partial(softmax_kernel[(rows,)], out, x, width, block)
    return checked(with_warps(run, block), out, lambda: torch.softmax(x.float(), 1))


def rms_norm(rows: int, width: int) -> Any:
    x, weights = uniform(1, rows, width), uniform(1, width)
    out, block = torch.empty_like(x), triton.next_power_of_2(width)
    run = functools.partial(rms_norm_kernel[(rows,)], out, x, weights, width, block)
    return checked(with_warps(run, block), out, lambda: torch.rms_norm(x, (width,), weights, 1e-5))


def layer_norm(rows: int, width: int) -> Any:
    x, weights, biases = uniform(1, rows, width), uniform(1, width), uniform(1, width)
    out, block = torch.empty_like(x), triton.next_power_of_2(width)
    run = functools.partial(layer_norm_kernel[(rows,)], out, x, weights, biases, width, block)
    return checked(with_warps(run, block), out, lambda: torch.layer_norm(x, (width,), weights, biases))


def cross_entropy(rows: int, classes: int) -> Any:
    logits, losses = uniform(4, rows, classes), torch.empty(rows, device="cuda")
    labels = torch.arange(rows, device="cuda") * 7919 % classes
    run = functools.partial(cross_entropy_kernel[(rows,)], losses, logits, labels.int(), classes)
    return checked(with_warps(run, 4096), losses,
                   lambda: torch.nn.functional.cross_entropy(logits.float(), labels, reduction="none"))


def rotary(tokens: int, heads: int, size: int) -> Any:
    x, half = uniform(1, tokens, heads, size), size // 2
    out, (c, s) = torch.empty_like(x), uniform(1, 2, tokens, 1, half, dtype=torch.float32)
    rows, columns = triton.next_power_of_2(heads), triton.next_power_of_2(half)
    run = functools.partial(rotary_kernel[(tokens,)], out, x, c, s, heads, half, rows, columns)
    first, second = x[..., :half], x[..., half:]
    return checked(with_warps(run, rows * columns), out,
                   lambda: torch.cat([first * c - second * s, first * s + second * c], 2))


def transpose(bits: int, rows: int, columns: int) -> Any:
    x = uniform(1, rows, columns, dtype=TYPES[bits])
    out = x.new_empty(columns, rows)
    run = functools.partial(transpose_kernel[(triton.cdiv(columns, 64), triton.cdiv(rows, 64))], out, x, rows, columns)
    return checked(with_warps(run, 64 * 64), out, lambda: x.T)


def quantized(dtype: Any, rows: int, width: int) -> Any:
    weights, scales = uniform(100, rows, width, dtype=dtype), uniform(0.01, rows, dtype=torch.float32)
    x, out, block = uniform(1, width), uniform(1, rows), triton.next_power_of_2(width)
    ways = []
    for each in (4, 1):
        run = functools.partial(quantized_kernel[(triton.cdiv(rows, each),)], out, weights, scales, x, rows, width, each, block)
        ways += with_warps(run, each * block)
    return checked(ways, out, lambda: weights.float() @ x.float() * scales)


int8_product = functools.partial(quantized, torch.int8)
fp8_product = functools.partial(quantized, torch.float8_e4m3fn)


def product(m: int, n: int, depth: int) -> Any:
    a, b, c = uniform(1, m, depth), uniform(1, depth, n), uniform(1, m, n)

    def way(columns: int, warps: int, stages: int) -> Callable[[], Any]:
        maps = map(TensorDescriptor.from_tensor, (c, a, b), ([128, columns], [128, 64], [64, columns]))
        return functools.partial(product_kernel[(triton.cdiv(n, columns), triton.cdiv(m, 128))], *maps, depth, 128,
                                 columns, num_warps=warps, num_stages=stages)

    return checked([way(256, 8, 3), way(256, 8, 4), way(128, 4, 3), way(128, 8, 3)], c, lambda: a @ b)


def attention(batches: int, heads: int, length: int, size: int, is_causal: bool = False) -> Any:
    q, k, v, out = uniform(1, 4, batches * heads, length, size)

    def way(rows: int, columns: int, warps: int, stages: int) -> Callable[[], Any]:
        maps = [TensorDescriptor.from_tensor(array, [1, lines, size])
                for array, lines in ((out, rows), (q, rows), (k, columns), (v, columns))]
        return functools.partial(attention_kernel[(triton.cdiv(length, rows), batches * heads)], *maps, length,
                                 1.44269504 / size**0.5, is_causal, rows, columns, size, num_warps=warps, num_stages=stages)

    tiles = [(128, 128, 8, 2), (128, 128, 8, 3), (128, 64, 8, 3), (128, 64, 4, 3), (64, 128, 4, 2), (64, 64, 4, 3)]
    return checked([way(*each) for each in tiles], out,
                   lambda: torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=is_causal)[0])


causal_attention = functools.partial(attention, is_causal=True)


def launch(count: int) -> Ways:
    x, y = torch.rand(count, device="cuda"), torch.zeros(count, device="cuda")
    run = functools.partial(saxpy_kernel[(count // 256,)], 2.0, x, y, count, 256)
    run()
    torch.testing.assert_close(y, 2 * x)
    return [run]
