"""Times a CuPy or a Triton kernel, and prints the median in seconds for each size.

usage: peers.py cupy COUNT...
       peers.py triton ROWSxCOLUMNS...
"""
import statistics
import sys

import cupy

# Keeps the GPU busy while the timed work is queued, so that Python's time is not counted.
pause = cupy.RawKernel('extern "C" __global__ void pause() { __nanosleep(200000); }', "pause")


def median_seconds(work, rounds=21):
    work()
    samples = []
    for _ in range(rounds):
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        pause((1,), (1,), ())
        start.record()
        work()
        stop.record()
        stop.synchronize()
        samples.append(cupy.cuda.get_elapsed_time(start, stop) / 1000)
    return statistics.median(samples)


def time_cupy(sizes):
    fused = cupy.ElementwiseKernel("float32 x, float32 y", "float32 z", "z = 2 * x + y * sin(y)")
    for count in map(int, sizes):
        x, y, z = (cupy.random.uniform(-1, 1, count, dtype="float32") for _ in range(3))
        print(median_seconds(lambda: fused(x, y, z)))


def time_triton(sizes):
    import torch
    from softmax_triton import softmax

    for size in sizes:
        x = torch.rand(*map(int, size.split("x")), device="cuda") * 2 - 1
        y = torch.empty_like(x)
        print(min(median_seconds(lambda: softmax(y, x, warps)) for warps in (4, 8, 16)))
        torch.testing.assert_close(y, torch.softmax(x, 1))


{"cupy": time_cupy, "triton": time_triton}[sys.argv[1]](sys.argv[2:])
