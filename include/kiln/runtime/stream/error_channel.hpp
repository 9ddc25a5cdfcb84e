// Where the kernels of one thread on one stream, or those of one graph, report their first error.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <kiln/core/abi/device_abi.hpp>
#include <kiln/core/abi/site.hpp>
#include <kiln/core/error.hpp>
#include <kiln/runtime/memory/pool.hpp>

namespace kiln::detail {

/// From a failing thread's record to an exception.
struct SiteTable {
  std::string kernel;  ///< As messages name it.
  std::vector<Site> sites;
};

/// Throws a new exception at each call, so that each thread gets one which it is free to change.
using Thrower = std::function<void()>;

inline Thrower thrower_of(const SiteTable& table, const kiln_Thread::Finding& finding) {
  const auto line = [&](int site) { return table.sites[static_cast<std::size_t>(site)].where; };
  std::string threads;
  for (const auto& [action, site, block, thread] : finding.witnesses) {
    if (action == nullptr) continue;
    append(threads, {"  ", line(site), ": block (", block.x, ", ", block.y, ", ", block.z,
                     "), thread (", thread.x, ", ", thread.y, ", ", thread.z, ") ", action, "\n"});
  }
  return std::bind_front(raise_as<RaceError>,
                         concat({line(finding.witnesses[0].site), ": ", finding.problem, ", in ",
                                 table.kernel, "\n", threads, finding.advice}));
}

/// Null if a kernel raised the error itself.
inline const kiln_Thread::Finding* finding_of(const kiln_ErrorRecord& record) {
  if (record.site != finding_site) return nullptr;
  return std::bit_cast<const kiln_Thread::Finding*>(record.values[0]);
}

/// The result needs neither the record nor its `SiteTable`.
inline Thrower thrower_of(const kiln_ErrorRecord& record) {
  const auto& table = *static_cast<const SiteTable*>(record.sites);
  if (const auto* finding = finding_of(record)) return thrower_of(table, *finding);
  const Site& site = table.sites[static_cast<std::size_t>(record.site)];
  std::string message = site.message;
  for (const long long value : record.values) {
    const std::size_t at = site.shows_values ? message.find("{}") : std::string::npos;
    if (at != std::string::npos) message.replace(at, 2, concat({value}));
  }
  const auto place = [](const auto& axes) {
    return concat({"(", axes[0], ", ", axes[1], ", ", axes[2], ")"});
  };
  return std::bind_front(site.raise,
                         concat({site.where, ": ", message, ", in ", table.kernel, ", block ",
                                 place(record.block), ", thread ", place(record.thread)}));
}

inline std::exception_ptr exception_of(const Thrower& thrower) {
  try {
    if (thrower) thrower();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

/// A stream, and not a later one that has taken over its state.
struct StreamId {
  StreamState* state = nullptr;
  std::uint32_t generation = 0;

  static StreamId of(StreamState& stream) { return {&stream, stream.generation}; }
  bool operator==(const StreamId&) const = default;
};

/// A thread that has queued work on a stream, and so must get its error. In a pending error, one
/// with no stream has used the results instead, and gets it at any wait.
struct Launcher {
  ThreadId thread;
  StreamId stream;
  Epoch epoch = 0;  ///< Of its last such work, once another launcher has followed it.
  bool has_ended = false;
};

/// A channel is never destroyed. Once its launches have settled, another thread or graph takes it
/// over.
struct ErrorChannel {
  /// Stands for the epoch of work that is just being queued, or that kiln does not see.
  static constexpr Epoch unknown_epoch = ~Epoch{0};

  bool has_record() const {
    const kiln_ErrorRecord* const mapped = record;
    return mapped != nullptr && __atomic_load_n(&mapped->sites, __ATOMIC_ACQUIRE) != nullptr;
  }

  /// The hidden argument for a kernel with these sites.
  kiln_ErrorChannel argument(const SiteTable& sites) {
    if (record == nullptr) with_reclaim(device, [&] { allocate(); });
    return {claim, record, &sites, 0};
  }

  /// Lets the next kernel that fails write the record. The caller holds `memory_mutex`.
  void release_claim() {
    device.streams.run_now(
        [&](NativeStream native) { device.memory.zero(claim, sizeof *claim, native); });
  }

  [[gnu::noinline]] void allocate() {
    const std::lock_guard lock(memory_mutex);
    if (record != nullptr) return;
    device.streams.run_now([&](NativeStream native) {
      claim = static_cast<unsigned*>(device.memory.allocate(sizeof *claim, native));
    });
    if (claim == nullptr)
      fail<OutOfMemory>({"no device memory is left to report kernels' errors in"});
    const Undo unused([&] { device.memory.free(claim, nullptr); });
    release_claim();
    record = static_cast<kiln_ErrorRecord*>(allocate_mapped(device, sizeof(kiln_ErrorRecord)));
  }

  DeviceState& device;
  std::mutex memory_mutex{};  ///< Held while the next two are made or reset.
  unsigned* claim = nullptr;
  std::atomic<kiln_ErrorRecord*> record{nullptr};  ///< Null until a kernel that can raise needs it.

  std::atomic<Epoch> last_use{0};  ///< Of its last launch, on the last launcher's stream.

  // `ErrorChannels` guards the rest.
  std::vector<Launcher> launchers{};  ///< Only a graph's has several. Any may have failed.
  /// Other threads, each with the last launch whose results it has used.
  std::map<ThreadId, std::uint64_t> users{};
  std::uint64_t launches = 0;   ///< Numbers the pieces of work that may report here.
  std::uint64_t collected = 0;  ///< No launch up to this one can still fail.
  std::uint64_t settled = 0;    ///< As `collected`, and no thread is owed their errors.
  bool is_active = false;       ///< Waits must look at it.
  int pending_errors = 0;
  bool has_owner = true;  ///< Its thread or its graph exists.
};

}  // namespace kiln::detail
