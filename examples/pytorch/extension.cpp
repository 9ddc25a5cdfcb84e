// A PyTorch operator whose kernel is kiln's. It works on the tensors' own memory, with their own
// strides, and on PyTorch's current stream. run.py builds it and checks it.
#include <ATen/MemoryOverlap.h>
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <kiln/kiln.hpp>

namespace {

template <class T>
kiln::View<T, 2> matrix_view(T* data, const at::Tensor& tensor) {
  return kiln::view_of(data, {tensor.size(0), tensor.size(1)},
                       {tensor.stride(0), tensor.stride(1)});
}

/// y = a * x + y, in place.
void saxpy_(const at::Tensor& y, const at::Tensor& x, double a) {
  TORCH_CHECK(x.scalar_type() == at::kFloat && y.scalar_type() == at::kFloat,
              "saxpy_ takes float32, but got ", y.scalar_type(), " and ", x.scalar_type());
  TORCH_CHECK(y.dim() == 2 && x.sizes() == y.sizes(),
              "saxpy_ takes two matrices of one shape, but got ", y.sizes(), " and ", x.sizes());
  TORCH_CHECK(x.device() == y.device(), "saxpy_ takes tensors on one device, but got ", y.device(),
              " and ", x.device());
  TORCH_CHECK(!x.requires_grad() && !y.requires_grad(), "saxpy_ has no gradient. Use detach()");
  at::assert_no_internal_overlap(y);
  at::assert_no_partial_overlap(y, x);

  const c10::DeviceIndex gpu = y.device().index();
  const kiln::DeviceScope device(kiln::Device::gpu(gpu));
  const kiln::StreamScope stream(kiln::StreamRef(c10::cuda::getCurrentCUDAStream(gpu).stream()));
  const auto to = matrix_view(y.mutable_data_ptr<float>(), y);
  const auto from = matrix_view(x.const_data_ptr<float>(), x);
  const auto factor = static_cast<float>(a);
  kiln::parallel_for(to.extents(), [&](auto i, auto j) { to(i, j) += factor * from(i, j); });
  y.unsafeGetTensorImpl()->bump_version();  // Autograd must know that y has changed.
}

}  // namespace

TORCH_LIBRARY(kiln_example, library) {
  library.def("saxpy_(Tensor(a!) y, Tensor x, float a) -> ()");
}
TORCH_LIBRARY_IMPL(kiln_example, CUDA, library) { library.impl("saxpy_", &saxpy_); }
