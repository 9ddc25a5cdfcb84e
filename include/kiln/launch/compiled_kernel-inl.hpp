#pragma once

#include <kiln/ast/dump.hpp>
#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/launch/compiled_kernel.hpp>
#include <kiln/launch/lowered_kernel.hpp>
#include <kiln/runtime/kernel_cache.hpp>

namespace kiln {

KILN_API const detail::Binary& CompiledKernel::binary() const {
  using namespace detail;
  if (binary_ != nullptr) return *binary_;
  const Compiler compiler = process_wide<Nvrtc>().compiler(arch_, lowered_->modes);
  return process_wide<KernelCache>().fetch(compiler, lowered_->printed.cuda).binary();
}

KILN_API std::string CompiledKernel::ast() const { return detail::dump_tree(lowered_->program); }
KILN_API std::string CompiledKernel::source() const { return lowered_->printed.cuda; }
KILN_API std::string CompiledKernel::ptx() const { return binary().ptx; }

KILN_API std::vector<std::byte> CompiledKernel::cubin() const {
  const auto bytes = std::as_bytes(std::span(binary().image));
  return {bytes.begin(), bytes.end()};
}

KILN_API Resources CompiledKernel::resources() const {
  Resources resources = binary().resources;
  resources.shared_bytes += static_cast<int>(lowered_->footprint.reserved_shared);
  return resources;
}

}  // namespace kiln
