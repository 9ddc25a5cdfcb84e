// The variants of a comparison or a tuning, which are compiled together and sampled in turn.
#pragma once

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include <kiln/bench/timing/timer.hpp>
#include <kiln/bench/timing/validator.hpp>

namespace kiln::bench::detail {

/// Compiles the work that came from `bind`, on every core.
inline void compile_all(std::vector<Candidate>& candidates) {
  const Device device = Device::current();
  std::atomic<std::size_t> next{0};
  const auto compile_some = [&] {
    const DeviceScope scope(device);
    const ExpectedCompiles expected;
    for (std::size_t k = 0; (k = next++) < candidates.size();) {
      Candidate& candidate = candidates[k];
      if (!candidate.is_bound()) continue;
      const Stopwatch watch;
      try {
        parts_of(*candidate.work).inspect(candidate.inspection);
      } catch (...) {
        candidate.failure = std::current_exception();
      }
      candidate.first_call = watch.seconds();
    }
  };
  const auto bound = std::ranges::count_if(candidates, &Candidate::is_bound);
  std::vector<std::jthread> helpers;
  for (int k = 1; k < std::min<std::ptrdiff_t>(usable_cores(), bound); ++k)
    helpers.emplace_back(compile_some);
  compile_some();
}

class CandidateSet {
 public:
  /// Each of `variants` has a `work`. The options' reference, if there is one, comes after them.
  CandidateSet(const auto& variants, const Options& options, SourceLocation where)
      : timer(options, where), validator(options), options_(options), where_(where) {
    for (const auto& variant : variants) candidates.push_back({&variant.work});
    if (options.reference) candidates.push_back({&*options.reference});
    compile_all(candidates);
    for (const Candidate& candidate : candidates) {
      validator.save(candidate.inspection.writes.arguments);
      // Captured arrays may be a variant's own scratch space, and so are not compared.
      validator.save(candidate.inspection.writes.captures);
    }
  }

  /// Runs a plain callable to find the arrays that its kernels write, and saves them. Those that
  /// are among `arguments` are then compared, as the arguments of bound work are.
  void learn_writes(Candidate& candidate, const Outputs& arguments) {
    Outputs written;
    for (;;) {
      validator.restore();
      const Outputs unsaved = run_until_unsaved_write(candidate, written);
      if (unsaved.empty()) break;
      validator.restore();
      validator.save(unsaved);
    }
    for (const Output& argument : arguments) {
      const auto meets = [&](const Output& each) {
        return each.ref().bytes().meets(argument.ref().bytes());
      };
      if (std::ranges::any_of(written, meets))
        candidate.inspection.writes.arguments.push_back(argument);
    }
  }

  void take_as_reference(Candidate& candidate) {
    const Outputs& written =
        candidate.is_bound() ? candidate.inspection.writes.arguments : written_by_first();
    validator.record_expected(written, [&] { run(candidate); });
  }

  /// Says how the candidate's outputs differ from the reference's. Empty if they agree.
  std::string check(Candidate& candidate) {
    return validator.check([&] { run(candidate); });
  }

  /// One sample of each, in a new order, so that none gains by what runs before it.
  void sample_round(std::vector<Candidate*> running) {
    std::shuffle(running.begin(), running.end(), random_);
    for (Candidate* candidate : running) timer.sample(*candidate, [&] { validator.restore(); });
  }

  Timer timer;
  Validator validator;
  std::vector<Candidate> candidates;

 private:
  const Outputs& written_by_first() const {
    const auto writes = [](const Candidate& candidate) {
      return !candidate.inspection.writes.arguments.empty();
    };
    const auto found = std::ranges::find_if(candidates, writes);
    return (found != candidates.end() ? *found : candidates.front()).inspection.writes.arguments;
  }

  /// Stops the work before a kernel writes arrays that are not saved, and returns those. Arrays
  /// that the work allocates itself do not count, nor do other libraries', which it may free
  /// unseen.
  Outputs run_until_unsaved_write(Candidate& candidate, Outputs& written) {
    struct Stop {};
    Outputs unsaved;
    const auto older = process_wide<Allocations>().owned();
    const auto note = [&](const Program& traced, const LoadedVariant&, const Geometry&,
                          ArgumentList launched) {
      Writes writes;
      add_writes(traced, launched, writes);
      for (const Outputs* outputs : {&writes.arguments, &writes.captures}) {
        for (const Output& output : *outputs) {
          written.push_back(output);
          const auto block = older.find(output.provenance.block);
          const bool is_older =
              block != older.end() && block->second == output.provenance.generation;
          if (is_older && !validator.is_saved(output)) unsaved.push_back(output);
        }
      }
      if (!unsaved.empty()) throw Stop();
    };
    if (options_.setup) options_.setup();
    const std::unique_lock turn = timer.take_turn();
    try {
      const LaunchWatch watch(note);
      (*candidate.work)();
    } catch (const Stop&) {
      // `unsaved` says why.
    }
    synchronize(where_);
    return unsaved;
  }

  void run(Candidate& candidate) {
    if (candidate.failure) std::rethrow_exception(candidate.failure);
    if (!std::exchange(candidate.has_run, true)) return timer.call(candidate);
    if (options_.setup) options_.setup();
    synchronize(where_);
    (*candidate.work)();
    synchronize(where_);
  }

  const Options& options_;
  SourceLocation where_;
  ExpectedCompiles expected_compiles_;
  std::minstd_rand random_{std::random_device{}()};
};

}  // namespace kiln::bench::detail
