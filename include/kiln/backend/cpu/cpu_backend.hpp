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
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cpu/cpu_queues.hpp>
#include <kiln/backend/cpu/fiber_runner.hpp>
#include <kiln/backend/cpu/host_compiler.hpp>
#include <kiln/backend/cpu/loop_runner.hpp>
#include <kiln/core/os/shared_library.hpp>
#include <kiln/core/os/threads.hpp>

namespace kiln::detail {

/// Every kind of memory is the host's ordinary memory.
class CpuMemory final : public DeviceMemory {
 public:
  explicit CpuMemory(CpuQueues& queues) : queues_(queues) {}

  static std::size_t total_bytes() { return page_bytes(_SC_PHYS_PAGES); }

  void* allocate(std::size_t bytes, NativeStream /*stream*/) override {
    constexpr std::size_t alignment = 256;  // As on a GPU.
    void* memory = nullptr;
    return ::posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
  }

  void free(void* memory, NativeStream /*stream*/) noexcept override {
    queues_.wait_for_running_kernel();
    std::free(memory);
  }

  void trim() override {}
  std::size_t free_bytes() override { return page_bytes(_SC_AVPHYS_PAGES); }

  void* allocate_as(Memory /*kind*/, std::size_t bytes) override {
    return allocate(bytes, nullptr);
  }
  void free_as(Memory /*kind*/, void* memory) override { free(memory, nullptr); }
  void* allocate_mapped(std::size_t bytes) override { return new std::byte[bytes](); }
  void attach(void* /*memory*/, NativeStream /*stream*/) override {}

  MemorySpace pin(void* /*memory*/, std::size_t /*bytes*/, SourceLocation /*where*/) override {
    return MemorySpace::pinned;
  }
  void unpin(void* /*memory*/) override {}
  PointerInfo locate(const void* /*memory*/) override { return {}; }

  void copy(void* to, const void* from, std::size_t bytes, NativeStream stream) override {
    queues_.run(stream, [=] { std::memmove(to, from, bytes); });
  }

  void zero(void* memory, std::size_t bytes, NativeStream stream) override {
    queues_.run(stream, [=] { std::memset(memory, 0, bytes); });
  }

 private:
  static std::size_t page_bytes(int count) {
    return static_cast<std::size_t>(::sysconf(count) * ::sysconf(_SC_PAGESIZE));
  }

  CpuQueues& queues_;
};

class CpuBackend final : public Backend {
 public:
  /// It has the limits of a GPU, so that a launch that works here works there.
  [[gnu::cold]] CpuBackend() {
    const int cores = usable_cores();
    const Arch arch{settings::simulates_gpu() ? settings::simulated_sm() : 90};
    info_ = {.name = concat({"CPU (", counted(cores, "core"), ")"}),
             .arch = arch,
             .processors = cores,
             .max_threads = most_block_threads,
             .max_block = largest_block,
             .max_grid = largest_grid,
             .max_shared_bytes = max_shared_bytes_of(arch),
             .total_bytes = CpuMemory::total_bytes(),
             .wants_core_plans = !settings::simulates_gpu()};
    fiber_runners_.reset(new FiberRunner[static_cast<std::size_t>(cores)]);
    loop_runners_.reset(new LoopRunner[static_cast<std::size_t>(cores)]());
  }

  Compiler compiler(const Modes& modes) override { return host_compiler(modes); }

  [[gnu::cold]] LoadedKernel load(const Binary& binary, const KernelTraits& traits) override {
    const int max_threads = traits.max_threads > 0 ? std::min(traits.max_threads, info_.max_threads)
                                                   : info_.max_threads;
    LoadedKernel kernel{
        .traits = traits,
        .max_threads = max_threads,
        .preferred_threads =
            std::min(256, static_cast<int>(std::bit_floor(static_cast<unsigned>(max_threads)))),
        .static_shared_bytes = static_cast<Index>(traits.static_shared_bytes)};
    SharedLibrary library;
    if (traits.has_debug_info || !ScratchFolder::is_possible())
      library = load_from_memory(binary, kernel.file);
    if (!library) library = load_from_scratch(binary);
    kernel.module = library.handle();
    library.bind<CompileError>(&kernel.function, "kiln_entry",
                               "check that KILN_CXX is a C++ compiler");
    return kernel;
  }

  void launch(const LoadedKernel& kernel, const Geometry& geometry, void** arguments,
              NativeStream stream) override {
    if (queues_.is_under_capture(stream)) return record(kernel, geometry, arguments, stream);
    queues_.run_now(stream, [&] { run_kernel(kernel, geometry, arguments); });
  }

  Index resident_blocks(const LoadedKernel& kernel, Index threads, Index shared_bytes) override {
    return cpu_resident_blocks(threads, kernel.static_shared_bytes + shared_bytes);
  }

  void unload(const LoadedKernel& kernel) override {
    const std::lock_guard lock(queues_.running);
    ::dlclose(kernel.module);
    if (kernel.file >= 0) ::close(kernel.file);
  }

  Queues& queues() override { return queues_; }
  DeviceMemory& memory() override { return memory_; }

  void synchronize() override { queues_.wait_for_all_streams(); }
  void call_user(NativeStream /*stream*/, Callback<void(NativeStream)> code) override {
    code(nullptr);
  }
  void copy_from_peer(void* to, Backend& /*peer*/, const void* from, std::size_t bytes,
                      NativeStream stream) override {
    memory_.copy(to, from, bytes, stream);
  }
  void close() override {}

 private:
  void run_kernel(const LoadedKernel& kernel, const Geometry& geometry, void** arguments) {
    const std::lock_guard lock(queues_.running);
    kernel.traits.loops ? run_loops(kernel, geometry, arguments)
                        : run_fibers(kernel, geometry, arguments);
  }

  void run_loops(const LoadedKernel& kernel, const Geometry& geometry, void** arguments) {
    const LoopRunner::Launch launch(kernel, geometry, arguments, info_.processors);
    const std::span runners(loop_runners_.get(), static_cast<std::size_t>(launch.runners));
    for (int k = 0; LoopRunner & each : runners) each.prepare(launch, runners, k++);
    workers_.run(launch.runners - 1, [&](int k) { runners[static_cast<std::size_t>(k)].run(); });
    LoopRunner::report(runners);
  }

  void run_fibers(const LoadedKernel& kernel, const Geometry& geometry, void** arguments) {
    CpuLaunch launch{
        kernel, geometry, arguments, {volume(geometry.grid), FiberRunner::serve, &launch}};
    // One thread makes the sanitizer's reports repeatable.
    const Index cores = kernel.traits.checks_waits ? 1 : info_.processors;
    const auto count =
        static_cast<int>(std::min(launch.grid.blocks / volume(kernel.traits.cluster), cores));
    for (int k = 0; k < count; ++k) runner(k).prepare(launch);
    workers_.run(count - 1, [&](int k) { runner(k).run_blocks(count); });
    launch.grid.finish();
  }

  /// Adds a launch to a graph, with copies of its arguments.
  void record(const LoadedKernel& kernel, const Geometry& geometry, void** arguments,
              NativeStream stream) {
    constexpr std::size_t alignment = 64;  // Enough for any argument.
    const std::vector<std::size_t>& sizes = kernel.traits.argument_sizes;
    std::size_t room = 0;
    for (const std::size_t size : sizes) room += size + alignment;
    void* next = ::operator new(room);
    const std::shared_ptr<void> values(next, +[](void* bytes) { ::operator delete(bytes); });
    std::vector<void*> addresses(sizes.size());
    for (std::size_t k = 0; k < sizes.size(); ++k) {
      addresses[k] =
          std::memcpy(std::align(alignment, sizes[k], next, room), arguments[k], sizes[k]);
      next = static_cast<std::byte*>(next) + sizes[k];
    }
    queues_.run(stream, [this, &kernel, geometry, values, addresses] {
      run_kernel(kernel, geometry, const_cast<void**>(addresses.data()));
    });
  }

  /// Given a path that it has seen before, the loader returns the old library. The folder's random
  /// name would repeat in one run in a thousand that loads ten thousand kernels.
  [[gnu::cold]] SharedLibrary load_from_scratch(const Binary& binary) {
    const ScratchFolder scratch;
    SharedLibrary library(scratch.write(concat({"kernel-", ++libraries_, ".so"}), binary.image));
    if (library) return library;
    fail<CompileError>({"cannot load a compiled kernel: ", library.failure(),
                        ". If that folder does not allow programs, set TMPDIR to one that does"});
  }

  /// For gdb, which reads a library long after it is loaded, and for read-only containers. The
  /// library holds a descriptor until it is unloaded, so this gives none once descriptors are
  /// scarce.
  [[gnu::cold]] static SharedLibrary load_from_memory(const Binary& binary, int& descriptor) {
    constexpr int scarce = 512;
    File file(::memfd_create("kiln kernel", MFD_CLOEXEC));
    if (!file || file.descriptor() >= scarce || !file.write(binary.image)) return {};
    const std::string path = concat({"/proc/", ::getpid(), "/fd/", file.descriptor()});
    // The loader may have kept a library that had this descriptor, and would return that.
    if (void* const kept = ::dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
      ::dlclose(kept);
      return {};
    }
    SharedLibrary library(path);
    if (library) descriptor = file.release();
    return library;
  }

  FiberRunner& runner(int k) { return fiber_runners_[static_cast<std::size_t>(k)]; }

  CpuQueues queues_;
  CpuMemory memory_{queues_};
  std::atomic<Index> libraries_{0};
  Workers workers_;
  std::unique_ptr<FiberRunner[]> fiber_runners_;
  std::unique_ptr<LoopRunner[]> loop_runners_;
};

}  // namespace kiln::detail
