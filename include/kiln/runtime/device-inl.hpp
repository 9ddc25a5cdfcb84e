#pragma once

#include <kiln/runtime/device.hpp>
#include <kiln/runtime/device_state.hpp>

namespace kiln {

KILN_API Device Device::current() { return Device(detail::current_device()); }
KILN_API bool Device::is_gpu() const { return state_->backend.info().is_gpu; }
KILN_API const std::string& Device::name() const { return state_->backend.info().name; }
KILN_API Arch Device::arch() const { return state_->backend.info().arch; }

KILN_API void synchronize() { detail::current_device().wait(); }

}  // namespace kiln
