// `kiln info`: tries each thing that kiln needs, and says what it found.
#include <string>

#include <kiln/backend/cpu/host_compiler.hpp>
#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/bench/measure.hpp>
#include <kiln/bench/output/text.hpp>
#include <kiln/kiln.hpp>
#include <kiln/runtime/device/devices.hpp>

#include "commands.hpp"

namespace kiln::tool {
namespace {

using namespace bench::detail;

std::string describe_driver() {
  const Driver& driver = devices().driver();
  return driver.device_count() > 0 ? "for CUDA " + driver.version() : driver.absence();
}

std::string describe_device(const Device& device) {
  const DeviceScope scope(device);
  const bench::Hardware found = bench::hardware();
  const std::string memory = size_text(static_cast<double>(found.memory_bytes));
  if (!found.is_gpu) return concat({found.device, ", ", memory});
  return concat({found.device, ", ", found.arch, ", ", found.processors, " multiprocessors, ",
                 memory, ", ", size_text(static_cast<double>(found.l2_bytes)), " of L2, ",
                 bandwidth_text(found.peak_bandwidth)});
}

std::string describe_cache() {
  const std::string folder = settings::cache_folder();
  if (settings::cache_bytes() == 0) return "off, since KILN_CACHE_BYTES is 0";
  return folder.empty() ? "none, since HOME is not set" : folder;
}

std::string run_a_kernel() {
  const Device device = Device::current();
  constexpr int value = 42;
  if (to_host(full(value, 1)).front() != value) fail<DeviceError>({"a kernel gave a wrong result"});
  return concat({"ran on ", device.is_gpu() ? concat({"cuda:", device.ordinal()}) : "the CPU"});
}

}  // namespace

int info(const CommandLine& /*line*/) {
  int faults = 0;
  const auto show = [](std::string label, const std::string& text) {
    label.resize(15, ' ');
    print(label + text + "\n");
  };
  const auto probe = [&](const std::string& label, Callback<std::string()> describe) {
    try {
      show(label, describe());
    } catch (const Error& error) {
      show(label, concat({"FAULT: ", error.what()}));
      ++faults;
    }
  };
  set_warning_handler([&](std::string_view warning) { show("warning", std::string(warning)); });

  probe("driver", [] { return describe_driver(); });
  for (int ordinal = 0; ordinal < Device::gpu_count(); ++ordinal)
    probe(concat({"cuda:", ordinal}), [&] { return describe_device(Device::gpu(ordinal)); });
  probe("cpu", [] { return describe_device(Device::cpu()); });
  probe("NVRTC", [] { return process_wide<Nvrtc>().version(); });
  probe("host compiler", [] { return find_host_compiler(); });
  probe("cache", [] { return describe_cache(); });
  probe("test kernel", [] { return run_a_kernel(); });
  set_warning_handler({});
  return faults > 0 ? 1 : 0;
}

}  // namespace kiln::tool
