// The threads that share a tile kernel's tiles, and the barriers that they need between accesses.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include <kiln/tile/compiler/behaviour.hpp>
#include <kiln/tile/compiler/registers.hpp>
#include <kiln/tile/untyped/barrier.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// Two accesses to one array need a barrier between them, unless they are of one kind that is not
/// `write`.
enum class AccessKind : std::uint8_t { read, write, atomic_add, by_first_thread };

/// An array in shared memory.
struct SharedArray {
  NodeId data;
  Resources resource;
};

class Block {
 public:
  /// `written` is the global memory that the kernel may write. If the block `has_producer`, more
  /// threads follow these, and take no part in their barriers.
  Block(int threads, Resources written, bool has_producer, int scratch_bytes)
      : threads_(threads),
        tracked_(written | ~global_memory),
        scratch_bytes_(scratch_bytes),
        scratch_(allocate(types::vector128, 0)) {
    if (has_producer) consumers_.emplace(threads);
  }

  int threads() const { return threads_; }

  /// Runs before each barrier, to finish what is reading shared memory.
  std::function<void()> before_barrier = [] {};

  Resources new_resource() { return Resources{1} << (32 + buffers_++ % 32); }

  SharedArray allocate(const Type& element, int count) {
    const Index extents[] = {count};
    const NodeId data =
        declare_array(pointer_to(element), Role::shared_array, extents, widest_vector, {}).data;
    return {data, new_resource()};
  }

  /// The most elements that `scratch` gives. It is a power of two.
  int scratch_capacity(const Type& element) const {
    return 1 << log2_floor(std::max(scratch_bytes_ / size_of(element), 1));
  }

  /// The one array that all exchanges of tiles share.
  SharedArray scratch(const Type& element, int count) {
    const Builder builder = Builder::current();
    Variable& array = builder.program().variables[builder.program()[scratch_.data].variable()];
    array.count = std::max(
        array.count,
        round_up(static_cast<std::size_t>(count) * element.size, widest_vector) / widest_vector);
    array.alignment = std::max(array.alignment, element.alignment);
    return {builder.snapshot(builder.convert(scratch_.data, pointer_to(element))),
            scratch_.resource};
  }

  /// Records a barrier if these accesses, which come next, need one. No other barrier may be
  /// recorded before the accesses, since `barrier` marks all prepared ones as finished.
  void prepare(AccessKind kind, Resources resources) { prepare(accesses(kind, resources)); }

  /// For a statement that all threads run.
  void prepare(const Behaviour& behaviour) {
    Accesses next = accesses(AccessKind::read, behaviour.reads & ~behaviour.writes);
    add(next, accesses(AccessKind::write, behaviour.writes));
    prepare(next);
  }

  /// For writes that the caller will put a barrier of its own after.
  void forget(Resources resources) {
    state_.pending[static_cast<std::size_t>(AccessKind::write)] &= ~resources;
  }

  void barrier() {
    before_barrier();
    state_ = {.has_passed_barrier = true};
    if (consumers_) return consumers_->sync();
    if (threads_ > 1) syncthreads();
  }

  /// ptxas moves no instruction across this. The block must have a producer.
  void fence_schedule() const { consumers_->fence_schedule(); }

  void branch(NodeId condition, Callback<void()> body, Callback<void()> otherwise) {
    State other = state_;
    record_branch(condition, body, [&] {
      std::swap(state_, other);
      otherwise();
    });
    add(state_.pending, other.pending);
    state_.has_passed_barrier &= other.has_passed_barrier;
  }

  /// Records the loop whose head is `loop`.
  void loop(Statement loop, Callback<void()> body) {
    // Otherwise the barrier might come in each trip.
    if (conflict(state_.pending, {~Resources{0}})) barrier();
    const State entry = state_;
    Loop outer = std::exchange(loop_, {});
    state_.has_passed_barrier = false;
    ScopedArm arm(Builder::current().trace().record(std::move(loop)), Arm::body);
    body();
    if (conflict(state_.pending, loop_.exposed)) barrier();
    arm.close();
    add(state_.pending, entry.pending);
    add(state_.pending, loop_.at_breaks);
    state_.has_passed_barrier = entry.has_passed_barrier;
    if (!entry.has_passed_barrier) add(outer.exposed, loop_.exposed);
    loop_ = outer;
  }

  void prepare_break() { add(loop_.at_breaks, state_.pending); }
  void prepare_continue() {
    if (state_.pending != Accesses{}) barrier();
  }

 private:
  using Accesses = std::array<Resources, 4>;  ///< For each `AccessKind`.

  struct State {
    Accesses pending{};               ///< Since the last barrier.
    bool has_passed_barrier = false;  ///< For certain, in this trip of the innermost loop.
  };

  struct Loop {
    Accesses exposed{};  ///< The accesses that may come before a trip's first barrier.
    Accesses at_breaks{};
  };

  /// `__syncthreads` for only the first warps of a block.
  class ConsumerBarrier {
   public:
    explicit ConsumerBarrier(int threads) : barrier_(declare_barriers(1, {threads}, {})[0]) {}

    void sync() {
      barrier_.arrive();
      barrier_.wait(phase_);
      phase_ ^= 1;
    }

    /// A loop that ends at once, since the last phase is over.
    void fence_schedule() const { barrier_.wait(phase_ ^ 1); }

   private:
    Barrier barrier_;
    Value phase_ = 0;
  };

  Accesses accesses(AccessKind kind, Resources resources) const {
    Accesses result{};
    result[static_cast<std::size_t>(kind)] = resources & tracked_;
    return result;
  }

  void prepare(const Accesses& next) {
    if (conflict(state_.pending, next)) barrier();
    add(state_.pending, next);
    if (!state_.has_passed_barrier) add(loop_.exposed, next);
  }

  static void add(Accesses& to, const Accesses& more) {
    for (std::size_t kind = 0; kind < to.size(); ++kind) to[kind] |= more[kind];
  }

  static bool conflict(const Accesses& a, const Accesses& b) {
    Resources both = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
      for (std::size_t j = 0; j < b.size(); ++j)
        both |= i != j || i == static_cast<std::size_t>(AccessKind::write) ? a[i] & b[j] : 0;
    }
    return both != 0;
  }

  int threads_;
  Resources tracked_;
  int scratch_bytes_;
  int buffers_ = 0;
  SharedArray scratch_;
  std::optional<ConsumerBarrier> consumers_;
  State state_;
  Loop loop_;
};

}  // namespace kiln::detail::untyped::tile_compiler
