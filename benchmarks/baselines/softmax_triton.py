"""Softmax along rows in Triton, with one program for each row."""
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(out, x, columns, BLOCK: tl.constexpr):
    start = tl.program_id(0) * columns
    at = tl.arange(0, BLOCK)
    row = tl.load(x + start + at, mask=at < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + start + at, powers / tl.sum(powers, 0), mask=at < columns)


def softmax(out, x, warps):
    rows, columns = x.shape
    softmax_kernel[(rows,)](out, x, columns, triton.next_power_of_2(columns), num_warps=warps)
