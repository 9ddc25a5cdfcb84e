"""Builds extension.cpp, and checks its operator. Arguments go to the C++ compiler."""
import pathlib
import sys

SKIPPED = 77

try:
    import torch
except ImportError:
    print("skipped: this example needs PyTorch")
    sys.exit(SKIPPED)


def build():
    from torch.utils import cpp_extension

    here = pathlib.Path(__file__).resolve().parent
    cpp_extension.load(
        name="kiln_example",
        sources=[str(here / "extension.cpp")],
        extra_include_paths=[str(here.parents[1] / "include")],
        extra_cflags=["-std=c++20", "-O2", *sys.argv[1:]],
        with_cuda=True,
        is_python_module=False,
    )
    return torch.ops.kiln_example.saxpy_


def numbers(rows, columns):
    """Whole numbers, so that every result is exact."""
    return torch.randint(-99, 100, (rows, columns), device="cuda").float()


def writes_into_a_strided_view(saxpy_):
    whole, x = numbers(300, 500), numbers(250, 100).t()
    wanted = whole.clone()
    wanted[100:200, ::2] += 3 * x
    y = whole[100:200, ::2]
    address = y.data_ptr()
    saxpy_(y, x, 3)
    assert y.data_ptr() == address
    assert torch.equal(whole, wanted)


def keeps_its_place_in_a_side_stream(saxpy_):
    x, y = torch.zeros(2, 512, 512, device="cuda")
    saxpy_(y, x, 1)  # It compiles now, so the call below is quick.
    torch.cuda.synchronize()
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)  # On any other stream, the kernel would run too early.
        x.fill_(2)
        saxpy_(y, x, 5)
        y += 1
    side.synchronize()
    assert torch.all(y == 11)


def replays_in_a_graph(saxpy_):
    x, y = numbers(64, 64), torch.zeros(64, 64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        saxpy_(y, x, 2)
    assert torch.all(y == 0)
    x += 1  # The graph holds the tensor's address, not a copy.
    for _ in range(3):
        graph.replay()
    assert torch.equal(y, 6 * x)


def refuses_unequal_shapes(saxpy_):
    try:
        saxpy_(numbers(2, 3), numbers(3, 2), 1)
    except RuntimeError as error:
        assert "[2, 3] and [3, 2]" in str(error), error
    else:
        raise AssertionError("nothing was raised")


def main():
    if not torch.cuda.is_available():
        print("skipped: this example needs a GPU that PyTorch can use")
        return SKIPPED
    print("building the extension, which takes about a minute the first time", flush=True)
    saxpy_ = build()
    for check in (writes_into_a_strided_view, keeps_its_place_in_a_side_stream, replays_in_a_graph,
                  refuses_unequal_shapes):
        check(saxpy_)
        print("ok:", check.__name__.replace("_", " "))
    return 0


if __name__ == "__main__":
    sys.exit(main())
