"""Times the product of two square float matrices by NumPy, whose wheels bring OpenBLAS.

usage: openblas.py SIDE
"""
import sys
import time

import numpy

ROUNDS = 21


def main(side: int) -> None:
    a, b = numpy.random.default_rng().uniform(-1, 1, (2, side, side)).astype("float32")
    c = a @ b
    assert abs(c - a.astype("float64") @ b).max() < 1e-2
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        numpy.matmul(a, b, out=c)
        seconds.append(time.perf_counter() - start)
    print("seconds", *seconds)


main(int(sys.argv[1]))
