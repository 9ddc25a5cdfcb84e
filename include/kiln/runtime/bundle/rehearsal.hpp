// Under `kiln bundle`, each launch and each algorithm is rehearsed for each target after it has
// run. A rehearsal plans for that target and records the kernels that it would launch. It changes
// no memory.
#pragma once

#include <bit>
#include <utility>
#include <vector>

#include <kiln/core/warning.hpp>
#include <kiln/runtime/bundle/recorder.hpp>

namespace kiln::detail {

/// A depth-first search of the choices that a function makes. Each run takes another path.
class Choices {
 public:
  int take(int count) {
    if (next_ == path_.size()) path_.push_back({0, count});
    return path_[next_++].taken;
  }

  /// Call it after each run. Returns whether another is needed.
  bool advance() {
    next_ = 0;
    while (!path_.empty() && ++path_.back().taken == path_.back().count) path_.pop_back();
    return !path_.empty();
  }

 private:
  struct Choice {
    int taken, count;
  };

  std::vector<Choice> path_;
  std::size_t next_ = 0;
};

/// The kernels of an algorithm's general plan depend on types and ranks, and on no size, stride or
/// address.
enum class PlanKind { none, special, general };

struct Planning {
  const RecordedTarget* rehearsed = nullptr;  ///< Null if the work is real.
  PlanKind plan = PlanKind::none;             ///< That of the innermost algorithm.
  Choices* choices = nullptr;                 ///< Only while a general plan is rehearsed.
};

inline namespace KILN_ABI {

KILN_EXPORT inline Planning& planning() {
  static thread_local Planning state;
  return state;
}

}  // namespace KILN_ABI

class PlanningScope : Immovable {
 public:
  explicit PlanningScope(const Planning& inner) : outer_(std::exchange(planning(), inner)) {}
  ~PlanningScope() { planning() = outer_; }

 private:
  Planning outer_;
};

inline bool is_rehearsal() { return planning().rehearsed != nullptr; }
inline bool wants_general_plan() { return planning().plan == PlanKind::general; }

/// The device that work is planned for.
inline const DeviceInfo& planned_device() {
  return is_rehearsal() ? planning().rehearsed->device : current_device().backend.info();
}

/// Marks where a general plan chooses between kernels by the sizes that it is given. Its rehearsal
/// takes each way in turn, whatever the sizes. Otherwise this returns `chosen`.
inline bool rehearse_both(bool chosen) {
  return planning().choices != nullptr ? planning().choices->take(2) == 1 : chosen;
}

/// An aligned address for an array of a rehearsal. No memory is there, and no other such array.
inline void* unused_addresses(std::size_t bytes) {
  constexpr std::uint64_t beyond_memory = std::uint64_t{1} << 60, alignment = 256;
  thread_local std::uint64_t used = 0;
  const std::uint64_t start = std::exchange(used, used + (bytes / alignment + 1) * alignment);
  return std::bit_cast<void*>(beyond_memory + start % beyond_memory);
}

/// Warns of a kernel that the target cannot run. That is no error, since the program may well avoid
/// the kernel there.
[[gnu::cold]] inline void leave_out_failures(Callback<void()> rehearse) {
  const auto leave_out = [](const Error& error) {
    const std::string message =
        concat({"the bundle will lack code for ", planned_device().name, ": ", error.what()});
    warn_once(message, {message});
  };
  try {
    rehearse();
  } catch (const TraceError& error) {
    leave_out(error);
  } catch (const CompileError& error) {
    leave_out(error);
  } catch (const LaunchError& error) {
    leave_out(error);
  }
}

/// For work that has just run. Does nothing if that was part of an algorithm, which is rehearsed
/// whole.
[[gnu::cold]] inline void rehearse_for_each_target(Callback<void()> rehearse) {
  if (!settings::is_bundling() || planning().plan != PlanKind::none) return;
  for (const RecordedTarget& target : process_wide<Recorder>().targets()) {
    const PlanningScope scope({&target});
    leave_out_failures(rehearse);
  }
}

}  // namespace kiln::detail
