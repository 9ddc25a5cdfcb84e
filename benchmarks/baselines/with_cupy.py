"""The cases of peers.py in CuPy."""
import cupy


def uniform(*shape):
    return cupy.random.uniform(-1, 1, shape, dtype="float32")


def require_close(actual, expected, tolerance=1e-5):
    assert abs(actual - expected).max() <= tolerance


def expression(count):
    fused = cupy.ElementwiseKernel("float32 x, float32 y", "float32 z", "z = 2 * x + y * sin(y)")
    x, y, z = uniform(count), uniform(count), uniform(count)
    require_close(fused(x, y, z), 2 * x + y * cupy.sin(y))
    return [lambda: fused(x, y, z)]


def launch(count):
    saxpy = cupy.RawKernel(
        """extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
             int i = blockIdx.x * blockDim.x + threadIdx.x;
             if (i < n) y[i] = a * x[i] + y[i];
           }""",
        "saxpy",
    )
    x, y = uniform(count), cupy.zeros(count, "float32")
    grid, arguments = (count // 256,), (cupy.float32(2), x, y, cupy.int32(count))
    saxpy(grid, (256,), arguments)
    require_close(y, 2 * x)
    return [lambda: saxpy(grid, (256,), arguments)]
