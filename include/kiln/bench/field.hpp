// The variants of a comparison or a tuning, which are compiled together and sampled in turn.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <random>
#include <thread>
#include <vector>

#include <kiln/backend/cpu/workers.hpp>
#include <kiln/bench/referee.hpp>
#include <kiln/bench/timer.hpp>

namespace kiln::bench::detail {

struct Entrant : Contender {
  Inspection inspection{};
  std::exception_ptr failure{};  ///< From compiling.
  bool has_run = false;

  bool is_bound() const { return parts_of(*work).inspect != nullptr; }
};

/// Compiles the work that came from `bind`, on every core.
inline void compile_all(std::vector<Entrant>& entrants) {
  const Device device = Device::current();
  std::atomic<std::size_t> next{0};
  const auto compile_some = [&] {
    const DeviceScope scope(device);
    const ExpectedCompiles expected;
    for (std::size_t k = 0; (k = next++) < entrants.size();) {
      Entrant& entrant = entrants[k];
      if (!entrant.is_bound()) continue;
      const Stopwatch watch;
      try {
        parts_of(*entrant.work).inspect(entrant.inspection);
      } catch (...) {
        entrant.failure = std::current_exception();
      }
      entrant.first_call = watch.seconds();
    }
  };
  const auto bound = std::ranges::count_if(entrants, &Entrant::is_bound);
  std::vector<std::jthread> helpers;
  for (int k = 1; k < std::min<std::ptrdiff_t>(usable_cores(), bound); ++k)
    helpers.emplace_back(compile_some);
  compile_some();
}

class Field {
 public:
  /// The options' reference, if there is one, comes after the variants.
  Field(const std::vector<const Work*>& variants, const Options& options, SourceLocation where)
      : timer(options, where), referee(options), options_(options), where_(where) {
    for (const Work* work : variants) entrants.push_back({{work}});
    if (options.reference) entrants.push_back({{&*options.reference}});
    compile_all(entrants);
    for (const Entrant& entrant : entrants) referee.keep(entrant.inspection.written);
  }

  void take_as_reference(Entrant& entrant) {
    const Outputs& written = entrant.is_bound() ? entrant.inspection.written : written_by_first();
    referee.learn(written, [&] { run(entrant); });
  }

  /// Says what is wrong with its outputs, or is empty.
  std::string check(Entrant& entrant) {
    return referee.judge([&] { run(entrant); });
  }

  /// One sample of each, in a new order, so that none gains by what runs before it.
  void sample_round(std::vector<Entrant*> running) {
    std::shuffle(running.begin(), running.end(), random_);
    for (Entrant* entrant : running) timer.sample(*entrant, [&] { referee.restore(); });
  }

  Timer timer;
  Referee referee;
  std::vector<Entrant> entrants;

 private:
  const Outputs& written_by_first() const {
    const auto writes = [](const Entrant& entrant) { return !entrant.inspection.written.empty(); };
    const auto found = std::ranges::find_if(entrants, writes);
    return (found != entrants.end() ? *found : entrants.front()).inspection.written;
  }

  void run(Entrant& entrant) {
    if (entrant.failure) std::rethrow_exception(entrant.failure);
    if (!std::exchange(entrant.has_run, true)) return timer.call(entrant);
    if (options_.setup) options_.setup();
    synchronize(where_);
    (*entrant.work)();
    synchronize(where_);
  }

  const Options& options_;
  SourceLocation where_;
  ExpectedCompiles expected_compiles_;
  std::minstd_rand random_{std::random_device{}()};
};

}  // namespace kiln::bench::detail
