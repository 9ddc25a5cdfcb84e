// The host's cores as a device. Work is done by the time that its call returns.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <kiln/backend/cpu/block_runner.hpp>
#include <kiln/backend/cpu/cpu_memory.hpp>
#include <kiln/backend/cpu/host_compiler.hpp>
#include <kiln/backend/cpu/workers.hpp>
#include <kiln/core/os/shared_library.hpp>

namespace kiln::detail {

class CpuBackend final : public Backend {
 public:
  /// It has the limits of an sm_90 GPU, so that a launch that works here works there.
  CpuBackend() {
    const int cores = usable_cores();
    info_ = {.name = concat({"CPU (", cores, cores == 1 ? " core)" : " cores)"}),
             .arch = {90},
             .processors = cores,
             .max_threads = 1024,
             .max_block = {1024, 1024, 64},
             .max_grid = {INT32_MAX, 65535, 65535},
             .max_shared_bytes = cpu_shared_bytes,
             .total_bytes = CpuMemory::total_bytes()};
    runners_.reset(new BlockRunner[static_cast<std::size_t>(cores)]);
  }

  Compiler compiler(const Modes& modes) override { return host_compiler(modes); }

  LoadedKernel load(const Binary& binary, const KernelTraits& traits) override {
    SharedLibrary library = traits.has_debug_info ? load_for_debugger(binary) : SharedLibrary();
    if (!library) library = load_from_scratch(binary);
    const int max_threads = traits.max_threads > 0 ? std::min(traits.max_threads, info_.max_threads)
                                                   : info_.max_threads;
    LoadedKernel kernel{
        .traits = traits,
        .max_threads = max_threads,
        .preferred_threads =
            std::min(256, static_cast<int>(std::bit_floor(static_cast<unsigned>(max_threads)))),
        .static_shared_bytes = static_cast<Index>(traits.static_shared_bytes)};
    kernel.module = library.handle();
    library.bind<CompileError>(kernel.function, "kiln_entry",
                               "check that KILN_CXX is a C++ compiler");
    return kernel;
  }

  void launch(const LoadedKernel& kernel, const Geometry& geometry, void** arguments,
              NativeStream stream) override {
    if (queues_.is_barred(stream)) return record(kernel, geometry, arguments, stream);
    const std::lock_guard lock(queues_.running);
    CpuLaunch launch(kernel, geometry, arguments, BlockRunner::serve);
    // One thread makes the sanitizer's reports repeatable.
    const Index cores = kernel.traits.checks_waits ? 1 : info_.processors;
    const auto seats =
        static_cast<int>(std::min(launch.blocks / volume(kernel.traits.cluster), cores));
    for (int seat = 0; seat < seats; ++seat) runner(seat).prepare(launch);
    workers_.run(seats - 1, [&](int seat) { runner(seat).run_blocks(seats); });
    launch.finish();
  }

  Index resident_blocks(const LoadedKernel& kernel, Index threads, Index shared_bytes) override {
    return cpu_resident_blocks(threads, kernel.static_shared_bytes + shared_bytes);
  }

  void unload(const LoadedKernel& kernel) override {
    const std::lock_guard lock(queues_.running);
    ::dlclose(kernel.module);
    debugged_.erase(kernel.module);
  }

  Queues& queues() override { return queues_; }
  DeviceMemory& memory() override { return memory_; }

  void synchronize() override { queues_.wait_for_stream(nullptr); }
  void call_user(NativeStream /*stream*/, Callback<void(NativeStream)> code) override {
    code(nullptr);
  }
  bool enable_peer_access(Backend& /*owner*/) override { return true; }
  void copy_from_peer(void* to, Backend& /*peer*/, const void* from, std::size_t bytes,
                      NativeStream stream) override {
    memory_.copy(to, from, bytes, stream);
  }
  void close() override {}

 private:
  /// Adds a launch to a graph, with copies of its arguments.
  void record(const LoadedKernel& kernel, const Geometry& geometry, void** arguments,
              NativeStream stream) {
    struct alignas(64) Chunk {  // Aligned for any argument.
      std::byte bytes[64];
    };
    std::vector<std::vector<Chunk>> values;
    for (const std::size_t size : kernel.traits.argument_sizes)
      std::memcpy(values.emplace_back(size / sizeof(Chunk) + 1).data(), *arguments++, size);
    queues_.run(stream, [this, &kernel, geometry, values] {
      std::vector<void*> addresses(values.size());
      for (std::size_t k = 0; k < values.size(); ++k)
        addresses[k] = const_cast<Chunk*>(values[k].data());
      launch(kernel, geometry, addresses.data(), nullptr);
    });
  }

  /// Given a path that it has seen before, the loader returns the old library. The folder's random
  /// name would repeat in one run in a thousand that loads ten thousand kernels.
  SharedLibrary load_from_scratch(const Binary& binary) {
    const ScratchFolder scratch;
    SharedLibrary library(scratch.write(concat({"kernel-", ++libraries_, ".so"}), binary.image));
    if (library) return library;
    fail<CompileError>({"cannot load a compiled kernel: ", library.failure(),
                        ". If that folder does not allow programs, set TMPDIR to one that does"});
  }

  /// gdb reads a library long after it is loaded, so this one is a file until it is unloaded. That
  /// takes a descriptor, and so is not done once they grow scarce.
  SharedLibrary load_for_debugger(const Binary& binary) {
    constexpr int scarce = 512;
    auto file = std::make_unique<File>(::memfd_create("kiln kernel", MFD_CLOEXEC));
    if (!*file || file->descriptor() >= scarce || !file->write(binary.image)) return {};
    const std::string path = concat({"/proc/", ::getpid(), "/fd/", file->descriptor()});
    // The loader may have kept a library that had this descriptor, and would return that.
    if (void* const kept = ::dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
      ::dlclose(kept);
      return {};
    }
    SharedLibrary library(path);
    const std::lock_guard lock(queues_.running);
    if (library) debugged_[library.handle()] = std::move(file);
    return library;
  }

  BlockRunner& runner(int seat) { return runners_[static_cast<std::size_t>(seat)]; }

  CpuQueues queues_;
  CpuMemory memory_{queues_};
  std::map<void*, std::unique_ptr<File>> debugged_;
  std::atomic<Index> libraries_{0};
  Workers workers_;
  std::unique_ptr<BlockRunner[]> runners_;
};

}  // namespace kiln::detail
