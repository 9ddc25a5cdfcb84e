// The kernel that counts samples in bins, for `histogram` and for the digits of `sort`.
#pragma once

#include <bit>

#include <kiln/algorithm/lines/line.hpp>
#include <kiln/runtime/device/device.hpp>

namespace kiln::detail::untyped {

class BinCounter {
 public:
  using Visitor = Callback<void(const Value& bin)>;
  /// Visits the unsigned bins that a sample counts in. Those past the last are dropped.
  using Binning = Callback<void(const Value& sample, Visitor visit)>;

  /// Adds to `counts`, which has a row of bins for each line.
  static void run(const AnyView& counts, const Lines& samples, Binning binning) {
    const Index bins = counts.extents()[1], length = samples.length();
    const bool is_on_cores = wants_core_plans();
    const BinCounter counter(samples, binning, is_on_cores);
    constexpr Index most_in_block = INT32_MAX;  // So that no shared counter overflows.
    const Index resident = Index{Device::current().processors()} * blocks_per_processor;
    const Index blocks = std::min(
        blocks_for(length, counter.tile()),
        std::max(blocks_for(resident, samples.count()), blocks_for(length, most_in_block)));
    const Index room = std::min<Index>(shared_counters / (bins + 1), is_on_cores ? 1 : warp_size);
    const auto copies = static_cast<int>(std::bit_floor(static_cast<unsigned>(room)));
    const bool has_vectors = samples.has_vectors(counter.width_);
    samples.launch(
        {copies != 0, static_cast<int>(counts.type->id), is_on_cores},
        {.name = "histogram", .max_threads = threads, .min_blocks = blocks_per_processor},
        {.grid = {blocks, samples.count()},
         .block = counter.block_,
         .shared_bytes = (bins + 1) * copies * Index{sizeof(unsigned)},
         .origin = {samples.where}},
        {counts.argument(), {&has_vectors}, {copies != 0 ? &copies : nullptr}},
        [&] { counter.record(*counts.type, copies != 0); });
  }

 private:
  static constexpr int threads = 512;
  static constexpr int blocks_per_processor = 2;
  static constexpr int vectors = 4;                  ///< That a thread has in flight.
  static constexpr int shared_counters = 12 * 1024;  ///< That a block may keep in shared memory.

  /// On the CPU device's cores, each block is one thread.
  BinCounter(const Lines& samples, Binning binning, bool is_on_cores)
      : samples_(samples),
        binning_(binning),
        width_(samples.vector_width()),
        block_(is_on_cores ? 1 : threads) {}

  Value line_number() const { return samples_.is_one_line() ? Value(0) : block_idx(1); }
  Index tile() const { return threads * vectors * width_; }

  void record(const Type& count_type, bool uses_shared_memory) const {
    const Span counts = span_parameter(count_type, 2).row(line_number());
    const Value has_vectors = parameter(types::boolean);
    if (!uses_shared_memory) {
      return for_each_bin(has_vectors, [&](const Value& bin) {
        if_(bin < cast(types::u64, counts.size()),
            [&] { atomic(Op::atomic_add, counts[bin], {1}); });
      });
    }
    // Each bin has `copies` counters, so that the lanes of a warp use different banks. One more bin
    // takes what is dropped, which is cheaper than a branch.
    const Value copies = parameter(types::i32);
    const Span counters = dynamic_shared(types::u32);
    const Value bins = as_int(counts.size());
    for (const Value k : range(thread_idx(), bins * copies + copies, block_)) counters[k] = 0;
    syncthreads();
    const Value own = thread_idx() & (copies - 1);
    for_each_bin(has_vectors, [&](const Value& bin) {
      atomic(Op::atomic_add, counters[as_int(min(bin, cast(bin.type(), bins))) * copies + own],
             {1});
    });
    syncthreads();
    for (const Value bin : range(thread_idx(), bins, block_)) {
      Value total = 0U;
      for (const Value k : range(copies)) total += counters[bin * copies + (k ^ own)];
      if_(total != 0, [&] { atomic(Op::atomic_add, counts[bin], {total}); });
    }
  }

  void for_each_bin(const Value& has_vectors, Visitor visit) const {
    const Line line(samples_, line_number());
    if (block_ == 1) {
      for (const Value k : own_part(line.size())) binning_(line[k], visit);
      return;
    }
    for (const Value start : range(block_idx() * tile(), line.size(), grid_dim() * tile())) {
      Share::striped(start, vectors, width_)
          .for_each(line, has_vectors, [&](const Value& sample, const Value& /*position*/) {
            binning_(sample, visit);
          });
    }
  }

  const Lines& samples_;
  Binning binning_;
  int width_, block_;
};

}  // namespace kiln::detail::untyped
