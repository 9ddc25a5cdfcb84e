"""Times kernels of CuPy, numba-cuda, PyTorch or Triton, and prints a line of samples for each case.

usage: peers.py PEER CASE:SIZE...     as in: peers.py Triton softmax:4096x4096 launch:1024

PEER may also be Arrays, which is the faster of PyTorch and CuPy.

Each case is a function of the peer's module here. It checks any kernel of its own, and returns
ways to do the work, of which the fastest is reported. A case that starts with "first_" gives the
time of the first way's first call instead, with nothing in Triton's cache.
"""
import importlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable

import cupy

ROUNDS = 21
LAUNCHES = 500

# Keeps the GPU busy while the timed work is queued, so that Python's time is not counted.
pause = cupy.RawKernel('extern "C" __global__ void pause() { __nanosleep(400000); }', "pause")


def on_device(work):
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    work()
    pause((1,), (1,), ())
    start.record()
    work()
    stop.record()
    stop.synchronize()
    return cupy.cuda.get_elapsed_time(start, stop) / 1000


def on_host(work):
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        work()
    return (time.perf_counter() - start) / LAUNCHES


def first_call(work: Callable[[], object]) -> float:
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    work()
    cupy.cuda.Device().synchronize()
    return time.perf_counter() - start


def main(peer, *cases):
    module = importlib.import_module("with_" + peer.lower().replace("-", "_"))
    for case in cases:
        name, size = case.split(":")
        sample = on_host if name == "launch" else on_device
        words = [int(word) if word.isdigit() else word for word in size.split("," if "," in size else "x")]
        ways = getattr(module, name.removeprefix("first_"))(*words)
        if name.startswith("first_"):
            print("seconds", first_call(next(iter(ways))), flush=True)
            continue
        trials = [(min(sample(work), sample(work)), work) for work in ways]
        best = min(seconds for seconds, _ in trials)
        runs = [[sample(work) for _ in range(ROUNDS)] for seconds, work in trials if seconds <= 2 * best]
        print("seconds", *min(runs, key=statistics.median), flush=True)


with tempfile.TemporaryDirectory() as empty_cache:
    if any(case.startswith("first_") for case in sys.argv):
        os.environ["TRITON_CACHE_DIR"] = empty_cache
    main(*sys.argv[1:])
