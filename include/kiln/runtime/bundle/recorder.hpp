// How a program that runs under `kiln bundle` tells it what to compile. The tool makes a folder
// with a list of targets, and each process of the program adds a file for each form of each kernel.
#pragma once

#include <kiln/runtime/bundle/format.hpp>
#include <kiln/runtime/bundle/target.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::detail {

/// The multiprocessors that plans assume of a GPU of which only the architecture is known.
inline constexpr int typical_processors = 132;

/// A CPU target must be one that this machine can run.
[[gnu::cold]] inline Compiler compiler_for_target(std::string_view target, const Modes& modes) {
  if (is_gpu_target(target)) return process_wide<Nvrtc>().compiler(arch_of_target(target), modes);
  InstructionSet instructions = host_instructions();
  std::erase_if(instructions.extensions,
                [&](const char* extension) { return !lacking_words(extension, target).empty(); });
  return host_compiler(modes, instructions);
}

struct CompileJob {
  static constexpr std::string_view extension = ".job";

  BundleEntry entry;  ///< It has its binary already if it links code.
  Modes modes;
  std::string source;
  /// Host numbers have become arguments. The compile may then fail, if one had to be a constant.
  bool has_lifted_numbers;

  std::string encode() const {
    return seal({entry.encode(), bytes_of(modes), source, bytes_of(has_lifted_numbers)});
  }

  /// Nothing, if the bytes come from another version of kiln.
  static std::optional<CompileJob> decode(std::string_view bytes) {
    const auto fields = unseal<4>(bytes);
    auto entry = fields ? BundleEntry::decode(fields->front()) : std::nullopt;
    if (!entry) return std::nullopt;
    CompileJob job{std::move(*entry), {}, std::string((*fields)[2]), false};
    const bool is_whole =
        read_object(job.modes, (*fields)[1]) && read_object(job.has_lifted_numbers, fields->back());
    if (!is_whole || !job.entry.key.text.starts_with(options_text(job.modes))) return std::nullopt;
    return job;
  }
};

struct RecordedTarget {
  std::string name;
  DeviceInfo device;  ///< What plans may assume of it.
};

/// Writes this process's jobs into the folder of `kiln bundle`.
class Recorder {
 public:
  static constexpr std::string_view targets_file = "/targets";

  [[gnu::cold]] Recorder() {
    const std::optional<std::string> lines = read_file(concat({folder_, targets_file}));
    if (!lines) refuse();
    for (const std::string_view name : split_text(*lines, "\n"))
      targets_.push_back({std::string(name), device_for(name)});
  }

  const std::vector<RecordedTarget>& targets() const { return targets_; }

  [[gnu::cold]] void add(const CompileJob& job) const {
    const BundleEntry& entry = job.entry;
    const std::string path = concat(
        {folder_, "/",
         checksum(concat({entry.target, entry.key.headers, entry.key.folders, entry.key.text})),
         CompileJob::extension});
    if (::access(path.c_str(), F_OK) != 0 && !replace_file(path, job.encode(), 0600)) refuse();
  }

 private:
  static DeviceInfo device_for(std::string_view target) {
    DeviceInfo device = process_wide<CpuBackend>().info();  // It has the limits of a GPU.
    if (!is_gpu_target(target)) return device;
    if (const DeviceInfo& own = current_device().backend.info(); target_of(own) == target)
      return own;
    device.name = target;
    device.is_gpu = true;
    device.arch = arch_of_target(target);
    device.processors = typical_processors;
    device.max_shared_bytes = max_shared_bytes_of(device.arch);
    device.wants_core_plans = false;
    return device;
  }

  [[noreturn]] void refuse() const {
    fail<Error>(
        {"cannot record kernels for kiln bundle in \"", folder_, "\": ", std::strerror(errno)});
  }

  std::string folder_{settings::bundling_folder()};
  std::vector<RecordedTarget> targets_;
};

}  // namespace kiln::detail
