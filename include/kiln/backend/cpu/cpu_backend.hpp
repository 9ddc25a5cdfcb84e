// The host's cores as a device. Work is done by the time that its call returns.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>

#include <kiln/backend/cpu/block_runner.hpp>
#include <kiln/backend/cpu/host_compiler.hpp>
#include <kiln/backend/cpu/workers.hpp>
#include <kiln/backend/shared_library.hpp>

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
             .total_bytes = page_bytes(_SC_PHYS_PAGES)};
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
              NativeStream /*stream*/) override {
    const std::lock_guard lock(mutex_);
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

  void* allocate(std::size_t bytes, NativeStream /*stream*/) override {
    constexpr std::size_t alignment = 256;  // As on a GPU.
    void* memory = nullptr;
    return ::posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
  }

  void free(void* memory, NativeStream /*stream*/) noexcept override {
    const std::lock_guard lock(mutex_);  // Another thread's kernel may be using it.
    std::free(memory);
  }

  void* allocate_mapped(std::size_t bytes) override { return new std::byte[bytes](); }
  std::size_t free_bytes() override { return page_bytes(_SC_AVPHYS_PAGES); }

  void copy(void* to, const void* from, std::size_t bytes, NativeStream /*stream*/) override {
    std::memmove(to, from, bytes);
  }

  void zero(void* memory, std::size_t bytes, NativeStream /*stream*/) override {
    std::memset(memory, 0, bytes);
  }

  void synchronize() override { const std::lock_guard lock(mutex_); }

 private:
  /// Given a path that it has seen before, the loader returns the old library. The folder's random
  /// name would repeat in one run in a thousand that loads ten thousand kernels.
  SharedLibrary load_from_scratch(const Binary& binary) {
    const ScratchFolder scratch;
    SharedLibrary library(scratch.write(concat({"kernel-", ++libraries_, ".so"}), binary.image));
    if (library) return library;
    fail<CompileError>({"cannot load a compiled kernel: ", library.failure(),
                        ". If that folder does not allow programs, set TMPDIR to one that does"});
  }

  /// gdb reads a library long after it is loaded, so this one is a file for as long as the process
  /// lives. That takes a descriptor, and so is not done once they grow scarce.
  static SharedLibrary load_for_debugger(const Binary& binary) {
    constexpr int scarce = 512;
    const File file(::memfd_create("kiln kernel", MFD_CLOEXEC));
    if (!file || file.descriptor() >= scarce || !file.write(binary.image)) return {};
    const int kept = ::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
    return SharedLibrary(concat({"/proc/", ::getpid(), "/fd/", kept}));
  }

  static std::size_t page_bytes(int count) {
    return static_cast<std::size_t>(::sysconf(count) * ::sysconf(_SC_PAGESIZE));
  }

  BlockRunner& runner(int seat) { return runners_[static_cast<std::size_t>(seat)]; }

  std::mutex mutex_;  ///< Held during a launch.
  std::atomic<Index> libraries_{0};
  Workers workers_;
  std::unique_ptr<BlockRunner[]> runners_;
};

}  // namespace kiln::detail
