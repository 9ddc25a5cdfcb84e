// Takes samples of work, one at a time.
#pragma once

#include <algorithm>
#include <exception>
#include <map>
#include <optional>
#include <utility>

#include <kiln/bench/measure.hpp>
#include <kiln/bench/output/text.hpp>
#include <kiln/bench/timing/cycles.hpp>
#include <kiln/bench/timing/instruments.hpp>
#include <kiln/bench/timing/kernels_seen.hpp>
#include <kiln/bench/timing/plausibility.hpp>
#include <kiln/bench/timing/statistics.hpp>
#include <kiln/core/os/threads.hpp>
#include <kiln/core/undo.hpp>
#include <kiln/runtime/cache/cache_stats.hpp>

namespace kiln::bench::detail {

struct Stopwatch {
  double seconds() const { return steady_seconds() - start; }

  double start = steady_seconds();
};

/// Work that is being timed, and what has been learnt of it.
struct Candidate {
  /// From the most accurate to the least. Work falls back to the next when one fails.
  enum class Method {
    gated,    ///< By events, with all launches queued behind a `Gate` first.
    ungated,  ///< By events, with the host's gaps between launches.
    wall_clock
  };

  const Work* work;
  double first_call = 0;
  int compiles = 0;
  Method method = Method::gated;
  StreamRef stream{};
  int batch = 0;            ///< 0 until it is chosen.
  double host_seconds = 0;  ///< For each call of the last sample.
  int time_outs = 0;        ///< Consecutive samples in which the gate timed out.
  int stray_samples = 0;    ///< Consecutive samples that left work running on other streams.
  Samples samples{};
  KernelsSeen kernels{};

  // For `compare` and `tune`.
  Inspection inspection{};
  std::exception_ptr failure{};  ///< From compiling.
  bool has_run = false;

  /// Whether it came from `bind`, so that kiln can compile it ahead and knows what it writes.
  bool is_bound() const { return parts_of(*work).inspect != nullptr; }
};

inline std::string unit_of(const Options& options) {
  if (options.mode == Mode::cycles) return "cycles";
  return options.unit.empty() || options.unit == "s" ? "seconds" : options.unit;
}

inline void check_options(const Options& options, SourceLocation where) {
  const auto check = [&](const char* name, double value, double least) {
    if (!(value >= least) || !std::isfinite(value)) {
      fail<Error>(where, {"the option .", name, " is ", shortest_text(value),
                          ", but it takes a number from ", shortest_text(least), " up"});
    }
  };
  check("bytes", options.bytes, 0);
  check("operations", options.operations, 0);
  check("working_set", options.working_set, 0);
  check("batch", options.batch, 0);
  check("precision", options.precision, 0);
  check("max_seconds", options.max_seconds, 0);
  check("min_samples", options.min_samples, 1);
  check("tolerance", options.tolerance.value_or(0), 0);
  if (options.mode == Mode::cold && options.batch > 1) {
    fail<Error>(where,
                {"the option .batch is ", options.batch,
                 ", but only the first call of a batch could be cold. Add .mode = Mode::hot"});
  }
  if (options.unit.ends_with("/s") || options.unit.ends_with("/cycle")) {
    fail<Error>(where,
                {"the option .unit is the rate \"", options.unit,
                 "\", but less must be better. Return the time, and give .bytes or .operations"});
  }
  if (!options.unit.empty() && options.mode != Mode::manual &&
      options.unit != unit_of({.mode = options.mode})) {
    fail<Error>(where, {"the option .unit is \"", options.unit,
                        "\", but only in Mode::manual does the callable give the figure. Add .mode "
                        "= Mode::manual"});
  }
}

class Timer {
  using Method = Candidate::Method;

 public:
  Timer(const Options& options, SourceLocation where) : options_(options), where_(where) {
    check_options(options, where);
    if (hardware_.is_gpu && is_on_device()) {
      // The instruments compile now, so that they use up none of the time for samples.
      if (options.mode == Mode::cold) flusher_.emplace(hardware_.l2_bytes).flush({});
      gates_of_this_thread().before.pass({});
    }
    if (options.mode == Mode::cycles) overhead_ = empty_region_cycles(where);
    synchronize(where);
  }

  /// Timed regions add to one total, so in `Mode::cycles` threads take turns to run work.
  std::unique_lock<std::mutex> take_turn() const {
    return options_.mode == Mode::cycles ? lock_cycle_totals() : std::unique_lock<std::mutex>();
  }

  /// Makes the first call, and notes which stream the work used.
  void call(Candidate& candidate) {
    if (options_.setup) options_.setup();
    synchronize(where_);
    const std::int64_t compiles = cache_stats().compiles;
    const Stopwatch watch;
    {
      const std::unique_lock turn = take_turn();
      candidate.kernels.watch(*candidate.work, options_);
      if (turn) synchronize(where_);
    }
    std::vector<StreamState*> used = ordering().busy_streams(current_device());
    std::erase(used, &current_device().streams.reclaimer());
    synchronize(where_);
    candidate.first_call += watch.seconds();
    candidate.compiles += static_cast<int>(cache_stats().compiles - compiles);

    candidate.kernels.read_code();
    if (candidate.kernels.timed_launches() > 1) {
      fail<Error>(where_, {"in Mode::cycles one launch has the timed regions, but this work makes ",
                           candidate.kernels.timed_launches(), " that do. Measure each apart"});
    }

    if (!hardware_.is_gpu) candidate.method = Method::wall_clock;
    if (used.empty() || used.back() == &current_stream()) return;
    StreamState& after = *used.back();
    if (after.kind == StreamState::Kind::closed) {
      candidate.method = Method::wall_clock;
    } else {
      candidate.stream = StreamAccess::refer_to(after);
    }
  }

  /// Adds one sample. `prepare` runs before each attempt.
  void sample(Candidate& candidate, Callback<void()> prepare) {
    if (candidate.batch == 0) choose_batch(candidate, prepare);
    candidate.samples.push_back(take(candidate, prepare));
  }

  Measurement result(const Candidate& candidate) const {
    Measurement result{
        .name = options_.name,
        .mode = options_.mode,
        .is_wall_clock = options_.mode == Mode::host ||
                         (is_on_device() && candidate.method == Method::wall_clock),
        .batch = candidate.batch,
        .first_call = candidate.first_call,
        .compiles = candidate.compiles,
        .bytes = options_.bytes,
        .operations = options_.operations,
        .working_set = options_.working_set > 0 ? options_.working_set : options_.bytes,
        .hardware = hardware_,
        .unit = unit_of(options_),
        .overhead = overhead_,
        .modes = candidate.kernels.modes()};
    summarize(candidate.samples, result);
    if (is_on_device() && hardware_.is_gpu) add_notes(candidate, result);
    // Other work may hold launches that kiln does not see, such as those of cuBLAS.
    const auto lanes = candidate.is_bound() ? candidate.kernels.scalar_lanes() : std::nullopt;
    if (const auto note = implausibility_note(result, lanes)) result.notes.push_back(*note);
    return result;
  }

  /// Brings the caches to the state that a sample starts from, and waits.
  void prepare_caches(const Candidate& candidate, Callback<void()> reset) {
    if (!flusher_) {
      reset();
      (*candidate.work)();
    }
    reset();
    if (flusher_) flusher_->flush({});
    synchronize(where_);
  }

 private:
  struct Gates {
    Gate before, after;
  };

  bool is_on_device() const { return options_.mode == Mode::cold || options_.mode == Mode::hot; }

  /// A batch lasts about a millisecond, and stays well short of filling the driver's queue.
  void choose_batch(Candidate& candidate, Callback<void()> prepare) {
    constexpr double wanted_seconds = 1e-3, most_calls = 256;
    candidate.batch = std::max(options_.batch, 1);
    if (options_.batch > 0 || options_.setup || options_.mode == Mode::cold ||
        options_.mode == Mode::manual || options_.mode == Mode::cycles) {
      return;
    }
    double seconds = wanted_seconds;
    for (int trial = 0; trial < 2; ++trial) {
      const double taken = take(candidate, prepare).value;
      seconds = std::min(seconds, std::max(taken, candidate.host_seconds / 2));
    }
    candidate.batch = static_cast<int>(std::clamp(wanted_seconds / seconds, 1.0, most_calls));
  }

  Sample take(Candidate& candidate, Callback<void()> prepare) {
    while (true) {
      if (std::exchange(last_, &candidate) != &candidate) {  // Warms the caches again.
        if (options_.mode == Mode::hot) (*candidate.work)();
        if (options_.mode == Mode::cycles) count_cycles(*candidate.work, where_);
      }
      prepare();
      if (options_.setup) options_.setup();
      synchronize(where_);
      if (options_.mode == Mode::manual) return take_manual(candidate);
      if (options_.mode == Mode::cycles) return take_cycles(candidate);
      if (!is_on_device() || candidate.method == Method::wall_clock)
        return take_wall_clock(candidate);
      if (const std::optional<Sample> sample = take_events(candidate)) return *sample;
    }
  }

  void run_batch(Candidate& candidate) const {
    const Stopwatch watch;
    for (int call = 0; call < candidate.batch; ++call) (*candidate.work)();
    candidate.host_seconds = watch.seconds() / candidate.batch;
  }

  Sample take_manual(const Candidate& candidate) const {
    double total = 0;
    for (int call = 0; call < candidate.batch; ++call) total += parts_of(*candidate.work).run();
    if (!(total >= 0) || !std::isfinite(total)) {
      fail<Error>(where_,
                  {"in Mode::manual the callable must return its ", unit_of(options_),
                   " as a number, from 0 up, but it gave ",
                   std::isnan(total) ? "no number" : shortest_text(total / candidate.batch)});
    }
    return {total / candidate.batch};
  }

  Sample take_cycles(const Candidate& candidate) const {
    double total = 0;
    for (int call = 0; call < candidate.batch; ++call)
      total += count_cycles(*candidate.work, where_);
    return {total / candidate.batch};
  }

  Sample take_wall_clock(Candidate& candidate) {
    if (flusher_) {
      flusher_->flush({});
      synchronize(where_);
    }
    const Stopwatch watch;
    run_batch(candidate);
    if (!is_on_device()) return {candidate.host_seconds};
    synchronize(where_);
    return {watch.seconds() / candidate.batch};
  }

  /// Times a batch with events. Gives nothing if the sample has to be taken again.
  std::optional<Sample> take_events(Candidate& candidate) {
    const StreamRef& stream = candidate.stream;
    Gates& gates = gates_of_this_thread();
    const bool is_gated = candidate.method == Method::gated;
    if (flusher_) flusher_->flush(stream);
    {
      const Finally open([&] { gates.before.open(); });
      const double patience = std::min(0.01 + 4 * candidate.host_seconds * candidate.batch, 0.1);
      is_gated ? gates.before.close(stream, patience) : gates.before.pass(stream);
      start_.record(stream);
      run_batch(candidate);
      stop_.record(stream);
    }
    gates.after.pass(stream);
    stream.synchronize(where_);
    const Stopwatch straggling;
    synchronize(where_);
    const double lag = straggling.seconds();

    const double seconds = stop_.seconds_since(start_, where_);
    const bool is_stray = lag > 100e-6 + seconds / 10;
    if (!accepts(candidate, is_gated && gates.before.has_timed_out(), is_stray))
      return std::nullopt;
    return Sample{seconds / candidate.batch,
                  std::min(gates.before.clock_hz(), gates.after.clock_hz())};
  }

  /// One bad sample may be the operating system's fault. Several in a row change the method.
  static bool accepts(Candidate& candidate, bool has_timed_out, bool is_stray) {
    candidate.time_outs = has_timed_out ? candidate.time_outs + 1 : 0;
    candidate.stray_samples = is_stray ? candidate.stray_samples + 1 : 0;
    if (candidate.stray_samples == 5) {
      candidate.method = Method::wall_clock;
    } else if (candidate.time_outs == 2) {
      candidate.method = Method::ungated;
    }
    return !has_timed_out && !is_stray;
  }

  /// A gate never frees its mapped memory, so each thread keeps one pair for each device.
  static Gates& gates_of_this_thread() {
    thread_local std::map<const DeviceState*, Gates> all;
    return all[&current_device()];
  }

  void add_notes(const Candidate& candidate, Measurement& result) const {
    if (candidate.method == Method::ungated) {
      result.notes.emplace_back(
          "The work waits for the GPU, or makes more launches than can be queued ahead, so this "
          "includes the host's time between launches.");
    } else if (candidate.method == Method::wall_clock) {
      result.notes.emplace_back(
          "The work left the stream that was being timed, so this is the host's time to queue it "
          "and wait for the GPU. Pass its stream as .stream, or join its streams with events.");
    }
    if (result.clock_hz > 0 && result.clock_hz < 0.75 * hardware_.clock_hz) {
      result.notes.push_back(concat(
          {"The GPU's clock was under 75% of its ", fixed(hardware_.clock_hz / 1e6, 0), " MHz."}));
    }
  }

  const Options& options_;
  SourceLocation where_;
  StreamScope scope_{options_.stream};
  Hardware hardware_ = hardware();
  std::optional<CacheFlusher> flusher_;
  Event start_, stop_;
  double overhead_ = 0;
  const Candidate* last_ = nullptr;
};

}  // namespace kiln::bench::detail
