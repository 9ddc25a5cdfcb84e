// Barriers in shared memory, at which some threads arrive and others wait (`mbarrier`).
#pragma once

#include <cstdint>
#include <initializer_list>

#include <kiln/tile/cluster.hpp>

namespace kiln {
namespace detail {

/// `count` new barriers for each number of arrivals. All threads of the cluster meet here.
inline Span<std::uint64_t> declare_barriers(int count, std::initializer_list<int> arrivals,
                                            SourceLocation where) {
  constexpr int most_arrivals = 65535;
  for (const int each : arrivals) {
    demand(count >= 1 && each >= 1 && each <= most_arrivals, where,
           {"cannot make ", count, " barriers that each wait for ", each,
            " arrivals. There must be at least one, with 1 to ", most_arrivals, " arrivals"});
  }
  const auto words = shared<std::uint64_t>(count * std::ssize(arrivals));
  if_(thread_rank() == 0, [&] {
    int first = 0;
    for (const int each : arrivals) {
      for (const auto k : range(first, first + count))
        perform_on(Op::barrier_init, where, address_of(words[k]), each);
      first += count;
    }
    perform_on(Op::barrier_publish, where);
  });
  cluster_size(where) > 1 ? cluster_sync(where) : syncthreads(where);
  return words;
}

}  // namespace detail

/// One of `Barriers`. It goes through phases 0, 1, 2 and so on. Each ends once all its arrivals are
/// in, and the copies that were given this barrier have landed.
class Barrier {
  using Where = detail::SourceLocation;

 public:
  /// Counts one arrival, and goes on. Whoever waits for this phase sees this thread's writes.
  void arrive(Where where = Where::current()) const {
    count(detail::Op::arrive, {temporary_of(word_)}, where);
  }

  /// Counts one arrival at the same barrier of block `rank` in the cluster, to say that this thread
  /// has finished reading. It hands over no writes: `cluster_sync` does that.
  void arrive_at(const Var<int>& rank, Where where = Where::current()) const {
    detail::Builder::current(where);
    count(detail::Op::arrive_at,
          {temporary_of(detail::checked_for_rank(word_, rank)), temporary_of(rank)}, where);
  }

  /// Waits for the end of a phase, which is the one in progress or the one before it.
  void wait(const Var<int>& phase, Where where = Where::current()) const {
    using namespace detail;
    const auto is_in_progress = [&] {
      const NodeIds operands{temporary_of(word_), temporary_of(phase)};
      const Builder builder = Builder::current(where);
      const AtomicOptions options{.scope = MemoryScope::block};
      return !Var<bool>(FromNode{builder.perform(make_operation(
          builder.program(), Op::has_ended, types::boolean, operands, builder.where(), options))});
    };
    record_while([&] { return node_of(is_in_progress()); }, [] {}, where);
  }

 private:
  friend class Barriers;
  friend class Pipeline;
  friend const Var<std::uint64_t*>& word_of(const Barrier& barrier) { return barrier.word_; }

  explicit Barrier(const Var<std::uint64_t>& word) : word_(detail::address_of(word)) {}

  static void count(detail::Op arrival, detail::NodeIds operands, Where where) {
    using namespace detail;
    const Builder builder = Builder::current(where);
    const AtomicOptions options{std::memory_order_release, MemoryScope::block};
    builder.perform(make_operation(builder.program(), arrival, types::nothing, std::move(operands),
                                   builder.where(), options));
  }

  Var<std::uint64_t*> word_;
};

/// New barriers, whose phases each take `arrivals` arrivals. All threads of the block, or of the
/// cluster, must make them together.
class Barriers {
 public:
  Barriers(int count, int arrivals,
           detail::SourceLocation where = detail::SourceLocation::current())
      : words_(detail::declare_barriers(count, {arrivals}, where)) {}

  Barrier operator[](const detail::Subscript& index) const { return Barrier(words_[index]); }

 private:
  Span<std::uint64_t> words_;
};

}  // namespace kiln
