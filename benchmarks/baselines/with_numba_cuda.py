"""The cases of peers.py in numba-cuda: the kernels of plain.cu."""
import functools

import cupy
import numpy
from with_cupy import require_close, uniform

numpy.row_stack = numpy.vstack  # numba-cuda 0.30 needs it, and NumPy 2.5 no longer has it.
from numba import cuda, float32

TILE, PADDED, TILE_ROWS = 32, 33, 8


@cuda.jit
def saxpy_kernel(a, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = a * x[i] + y[i]


@cuda.jit
def stencil_kernel(out, a):
    j, i = cuda.grid(2)
    if 0 < i < a.shape[0] - 1 and 0 < j < a.shape[1] - 1:
        out[i, j] = float32(0.2) * (a[i, j] + a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])


@cuda.jit
def transpose_kernel(out, a):
    staged = cuda.shared.array((TILE, PADDED), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
    for k in range(0, TILE, TILE_ROWS):
        staged[y + k, x] = a[top + y + k, left + x]
    cuda.syncthreads()
    for k in range(0, TILE, TILE_ROWS):
        out[left + y + k, top + x] = staged[x, y + k]


@cuda.jit
def matmul_kernel(c, a, b):
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        a_tile[y, x] = a[row, start + x]
        b_tile[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += a_tile[y, k] * b_tile[k, x]
        cuda.syncthreads()
    c[row, column] = total


def started(kernel, *arguments):
    """Runs it once. The arrays become numba's own, which it launches with fastest."""
    own = [cuda.as_cuda_array(a, sync=False) if isinstance(a, cupy.ndarray) else a for a in arguments]
    run = functools.partial(kernel, *own)
    run()
    return run


def saxpy(count):
    x, y = uniform(count), uniform(count)
    expected = 0.5 * x + y
    run = started(saxpy_kernel[count // 256, 256], numpy.float32(0.5), x, y)
    require_close(y, expected)
    return [run]


launch = saxpy


def stencil(n):
    a, out = uniform(n, n), uniform(n, n)
    run = started(stencil_kernel[(n // 32, n // 8), (32, 8)], out, a)
    expected = 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
    require_close(out[1:-1, 1:-1], expected)
    return [run]


def transpose(n):
    a, out = uniform(n, n), uniform(n, n)
    run = started(transpose_kernel[(n // TILE, n // TILE), (TILE, TILE_ROWS)], out, a)
    require_close(out, a.T)
    return [run]


def matmul(n):
    a, b, c = uniform(n, n), uniform(n, n), uniform(n, n)
    run = started(matmul_kernel[(n // TILE, n // TILE), (TILE, TILE)], c, a, b)
    require_close(c, a @ b, 1e-3)
    return [run]
