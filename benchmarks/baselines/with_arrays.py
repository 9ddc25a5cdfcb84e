"""The cases of the group random_shapes, each in PyTorch and in CuPy, on the same memory.

Each is one call of the library, so its result is not checked here.
"""
from collections.abc import Callable

import cupy
import torch

Ways = list[Callable[[], object]]

TYPES = {"u8": torch.uint8, "f16": torch.float16, "i32": torch.int32, "f32": torch.float32, "f64": torch.float64}


def draw(element: str, is_skewed: int, top: int, start: int, layout: tuple[int, ...]) -> torch.Tensor:
    """Numbers from 0 to before `top`. `layout` is the extents and then the strides."""
    extents, strides = layout[: len(layout) // 2], layout[len(layout) // 2 :]
    size = start + 1 + sum((extent - 1) * stride for extent, stride in zip(extents, strides))
    values = torch.rand(size, device="cuda", dtype=torch.float64) ** (16 if is_skewed else 1) * top
    return values.to(TYPES[element]).as_strided(extents, strides, start)


def array(operation: str, element: str, is_skewed: int, top: int, count: int, axis: int, start: int, *layout: int) -> Ways:
    """`count` is the bins of a histogram, the k of top_k or the limit of copy_if."""
    x = draw(element, is_skewed, top, start, layout)
    y = cupy.from_dlpack(x)
    out = torch.empty_like(x, memory_format=torch.contiguous_format)
    cupy_out = cupy.from_dlpack(out)
    ways: dict[str, Ways] = {
        "sum": [lambda: x.sum(axis), lambda: y.sum(axis)],
        "max": [lambda: x.amax(axis), lambda: y.max(axis)],
        "argmax": [lambda: x.argmax(axis), lambda: y.argmax(axis)],
        "variance": [lambda: x.var(axis, correction=0), lambda: y.var(axis)],
        "softmax": [lambda: x.softmax(axis)],
        "scan": [lambda: torch.cumsum(x, axis, dtype=x.dtype, out=out), lambda: y.cumsum(axis, y.dtype, cupy_out)],
        "permute": [lambda: out.copy_(x), lambda: cupy.copyto(cupy_out, y)],
        "copy_if": [lambda: x[x > count], lambda: y[y > count]],
        "histogram": [lambda: cupy.histogram(y, count, (0, top))],
        "sort": [lambda: x.sort(dim=axis, stable=True), lambda: cupy.sort(y, axis)],
        "argsort": [lambda: x.argsort(dim=axis, stable=True), lambda: cupy.argsort(y, axis)],
        "top_k": [lambda: x.topk(count, axis)],
    }
    if element != "f16":
        ways["histogram"].append(lambda: x.histc(count, 0, top))
    return [way for way in ways[operation] if is_supported(way)]


def is_supported(way: Callable[[], object]) -> bool:
    """A library may lack an operation for a type. Any other failure ends the run."""
    try:
        way()
    except NotImplementedError:
        return False
    return True
