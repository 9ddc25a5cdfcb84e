// A look at what a kernel became.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <kiln/core/geometry.hpp>
#include <kiln/core/resources.hpp>

namespace kiln {
namespace detail {
struct Binary;
struct LoweredKernel;
}  // namespace detail

/// What `compile` returns. On the CPU device, the last three functions run NVRTC when they are
/// called.
class CompiledKernel {
 public:
  CompiledKernel(std::shared_ptr<const detail::LoweredKernel> lowered, Arch arch,
                 const detail::Binary* binary)
      : lowered_(std::move(lowered)), arch_(arch), binary_(binary) {}

  /// The typed tree that was printed.
  KILN_API std::string ast() const;
  /// CUDA C++, which includes no headers.
  KILN_API std::string source() const;
  KILN_API std::string ptx() const;
  KILN_API std::vector<std::byte> cubin() const;
  KILN_API Resources resources() const;

 private:
  KILN_API const detail::Binary& binary() const;

  std::shared_ptr<const detail::LoweredKernel> lowered_;
  Arch arch_;
  const detail::Binary* binary_;
};

}  // namespace kiln

#ifndef KILN_COMPILED
#include <kiln/launch/compiled_kernel-inl.hpp>
#endif
