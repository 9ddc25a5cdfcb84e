#pragma once

#include <kiln/runtime/buffer.hpp>
#include <kiln/runtime/device_state.hpp>

namespace kiln::detail {

KILN_API Buffer::Buffer(std::size_t bytes, SourceLocation where) : device_(&current_device()) {
  if (bytes == 0) return;
  Backend& backend = device_->backend;
  data_ = backend.allocate(bytes, nullptr);
  if (data_ == nullptr) {
    fail<OutOfMemory>(where, {"cannot allocate ", bytes, " bytes: ", backend.info().name, " has ",
                              backend.free_bytes(), " free"});
  }
}

KILN_API Buffer::~Buffer() {
  if (data_ != nullptr) device_->backend.free(data_, nullptr);
}

KILN_API void zero_bytes(void* memory, std::size_t bytes) {
  if (bytes != 0) current_device().backend.zero(memory, bytes, nullptr);
}

KILN_API void copy_bytes(void* to, const void* from, std::size_t bytes) {
  if (bytes != 0) current_device().backend.copy(to, from, bytes, nullptr);
}

KILN_API void download_bytes(void* to, const void* from, std::size_t bytes) {
  current_device().wait();
  copy_bytes(to, from, bytes);
}

}  // namespace kiln::detail
