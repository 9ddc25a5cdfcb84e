// The kernel that counts samples in bins, for `histogram` and for the digits of `sort`.
#pragma once

#include <bit>

#include <kiln/algorithm/reduce/walk.hpp>
#include <kiln/runtime/device/device.hpp>

namespace kiln::detail::untyped {

class BinCounter {
 public:
  using Visitor = Callback<void(const Value& bin)>;
  /// Visits the unsigned bins that a sample counts in. Bins past the last are dropped.
  using Binning = Callback<void(const Value& sample, Visitor visit)>;

  /// Adds to `counts`, which has a row of bins for each line.
  static void run(const AnyView& counts, const Lines& samples, Binning binning) {
    const DeviceInfo& device = planned_device();
    const bool is_on_cores = device.wants_core_plans;
    const Index bins = counts.extents()[1], most_words = device.max_shared_bytes / word_bytes;
    const bool has_few_samples =
        !is_on_cores && bins > usual_words / 3 && samples.size() < 48 * bins;
    const bool is_cached = rehearse_both(bins + 1 > most_words || has_few_samples);
    // Each bin has `copies` counters, so that the lanes of a warp use different banks. One more bin
    // takes what is dropped, which is cheaper than a branch.
    const int copies = 1 << log2_floor(static_cast<int>(std::clamp<Index>(
                           usual_words / (bins + 1), 1, is_on_cores ? 1 : warp_size)));
    // A small input would not repay clearing and adding up a large cache.
    const int slot_bits = log2_floor(static_cast<int>(
        std::clamp<Index>(samples.size() / 2048, 256, std::min(usual_words, most_words / 2))));
    const Index words = is_cached ? Index{2} << slot_bits : (bins + 1) * copies;

    // A block has enough samples to repay its counters, and few enough that none overflows.
    const bool fills_processor = 2 * words > most_words;
    const int threads = is_on_cores ? 1 : fills_processor ? most_threads : most_threads / 2;
    const Index least_samples =
        is_on_cores ? std::max(words, usual_words) : std::max<Index>(words / 2, threads);
    const Index blocks = std::clamp<Index>(samples.size() / least_samples, 1,
                                           Index{device.processors} * (fills_processor ? 1 : 2));
    TeamPlan plan =
        TeamPlanner(samples, {&types::u32, true, true, true}).for_blocks(threads, blocks);
    if (is_on_cores) plan = {TeamKind::thread, 1, 1, {}, false, plan.parts, plan.part_length};
    const BinCounter counter(samples, binning, plan);
    samples.launch(
        {is_cached, static_cast<int>(counts.type->id), plan.key()},
        {.name = "histogram", .max_threads = most_threads},
        {.grid = {samples.count(), plan.parts},
         .block = threads,
         .shared_bytes = words * word_bytes,
         .origin = {samples.where}},
        {counts.argument(), {&plan.part_length}, {is_cached ? &slot_bits : &copies}},
        [&] { counter.record(*counts.type, is_cached); }, counter.reads_.key());
  }

 private:
  static constexpr int most_threads = most_block_threads;
  static constexpr Index word_bytes = sizeof(unsigned);
  static constexpr Index usual_words = 12 * 1024;  ///< Of a block's shared memory.

  BinCounter(const Lines& samples, Binning binning, const TeamPlan& plan)
      : samples_(samples), binning_(binning), plan_(plan), reads_(plan.reads(samples)) {}

  void record(const Type& count_type, bool is_cached) const {
    const Span counts = span_parameter(count_type, 2).row(block_idx());
    const Value part_length = parameter(types::i64), size = parameter(types::i32);
    if (is_cached && is_one_thread()) {  // A core has its own cache.
      return for_each_bin(part_length, [&](const Value& bin) {
        if_(bin < cast(types::u64, counts.size()),
            [&] { atomic(Op::atomic_add, counts[bin], {1}); });
      });
    }
    const Span words = dynamic_shared(types::u32);
    for (const Value k : range(thread(), as_int(words.size()), threads())) words[k] = 0;
    syncthreads();
    is_cached ? count_in_cache(counts, part_length, words, size)
              : count_in_copies(counts, part_length, words, is_one_thread() ? Value(1) : size);
  }

  /// On the CPU device's cores, a block is one thread.
  bool is_one_thread() const { return plan_.kind == TeamKind::thread; }
  Value thread() const { return is_one_thread() ? Value(0) : thread_idx(); }
  Value threads() const { return is_one_thread() ? Value(1) : block_dim(); }
  void increment(Value& counter) const {
    is_one_thread() ? void(counter += 1U) : void(atomic(Op::atomic_add, counter, {1}));
  }

  void count_in_copies(const Span& counts, const Value& part_length, const Span& counters,
                       const Value& copies) const {
    const Value bins = as_int(counts.size()), own = thread() & (copies - 1);
    for_each_bin(part_length, [&](const Value& bin) {
      increment(counters[as_int(min(bin, cast(bin.type(), bins))) * copies + own]);
    });
    syncthreads();
    for (const Value bin : range(thread(), bins, threads())) {
      Value total = 0U;
      for (const Value k : range(copies)) total += counters[bin * copies + (k ^ own)];
      if_(total != 0, [&] { atomic(Op::atomic_add, counts[bin], {total}); });
    }
  }

  /// For more bins than shared memory holds, or than the samples repay. Each slot goes to the first
  /// bin that asks for it, and the others count in global memory. A common bin is likely to come
  /// first, so that few atomics wait for each other there.
  void count_in_cache(const Span& counts, const Value& part_length, const Span& words,
                      const Value& slot_bits) const {
    constexpr unsigned golden_ratio = 0x9e3779b1;
    const Value slots = 1 << slot_bits;
    for_each_bin(part_length, [&](const Value& bin) {
      if_(bin < cast(types::u64, counts.size()), [&] {
        const Value tag = as_unsigned(bin) + 1U,
                    slot = as_int(tag * golden_ratio >> (32 - slot_bits));
        Value owner = atomic(Op::atomic_load, words[slot]);
        const Value has_tag = bin < UINT32_MAX;
        if_(owner == 0 && has_tag, [&] {
          owner = atomic(Op::atomic_cas, words[slot], {0U, tag});
          if_(owner == 0, [&] { owner = tag; });
        });
        if_(
            owner == tag && has_tag, [&] { increment(words[slots + slot]); },
            [&] { atomic(Op::atomic_add, counts[bin], {1}); });
      });
    });
    syncthreads();
    for (const Value slot : range(thread(), slots, threads()))
      if_(words[slot] != 0,
          [&] { atomic(Op::atomic_add, counts[words[slot] - 1U], {words[slots + slot]}); });
  }

  void for_each_bin(const Value& part_length, Visitor visit) const {
    const Team team(samples_, plan_, grid_dim(), grid_dim(1));
    const Line line(samples_, team.number());
    Walk(team, plan_, line, reads_, part_length).for_each_batch([&](Batch& batch) {
      batch.read(samples_.input);
      for (int run = 0; run < batch.places().runs; ++run) {
        if_(batch.exists(run), [&] {
          for (const NodeId sample : batch.evaluate(samples_.input, run))
            binning_(value_of(sample), visit);
        });
      }
    });
  }

  const Lines& samples_;
  Binning binning_;
  const TeamPlan& plan_;
  LeafReads reads_;
};

}  // namespace kiln::detail::untyped
