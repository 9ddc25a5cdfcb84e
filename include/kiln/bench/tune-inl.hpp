#pragma once

#include <unordered_map>

#include <kiln/bench/output/terminal.hpp>
#include <kiln/bench/output/tuning_file.hpp>
#include <kiln/bench/timing/candidate_set.hpp>
#include <kiln/bench/tune.hpp>
#include <kiln/runtime/cache/disk_cache.hpp>

namespace kiln::bench {
namespace detail {

/// Whether so few samples already show that a candidate will not beat the time `best`.
inline bool is_hopeless(const Distribution& times, double best, double precision) {
  constexpr int fewest_samples = 3;
  constexpr double clearly_slower = 1.25;
  return (times.size() >= fewest_samples && times.quantile(0) > clearly_slower * best) ||
         times.median_interval().low > (1 + 4 * precision) * best;
}

class Tuner {
  using Status = Trial::Status;

 public:
  Tuner(std::vector<Trial>& trials, const Options& options, SourceLocation where)
      : trials_(trials), options_(options), where_(where), set_(trials, options, where) {}

  void run(const Outputs* reachable) {
    if (reachable != nullptr) save_unnamed_writes(*reachable);
    load_stored_times();
    choose_reference();
    {
      Progress progress(options_.name, trials_.size());
      for (std::size_t k = 0; k < trials_.size(); ++k) {
        progress.begin_step(parameters_text(trials_[k].parameters));
        if (!trials_[k].is_stored) check(k);
      }
    }
    // Only times are stored, so a winner from an earlier run still has to be right today.
    for (auto best = fastest(); best && !set_.candidates[*best].has_run; best = fastest())
      check(*best);
    sample_new();
    store();
    warn_if_reference_is_suspect();
  }

 private:
  bool is_valid(std::size_t k) const { return trials_[k].status <= Status::dropped; }

  void save_unnamed_writes(const Outputs& reachable) {
    for (std::size_t k = 0; k < trials_.size(); ++k) {
      Candidate& candidate = set_.candidates[k];
      if (!parts_of(*candidate.work).skipped.empty() ||
          (candidate.is_bound() && !candidate.inspection.writes.has_others))
        continue;
      if (reachable.empty() && options_.outputs.empty()) {
        fail<Error>(where_, {"autotuned cannot put back what the candidate ",
                             parameters_text(trials_[k].parameters),
                             " overwrites, since that is a plain callable or writes through a "
                             "pointer. Pass the arrays as arguments of the call"});
      }
      set_.validator.save(reachable);
      if (!candidate.is_bound()) attempt(k, [&] { set_.learn_writes(candidate, reachable); });
    }
  }

  /// The fastest valid candidate that has a time.
  std::optional<std::size_t> fastest() const {
    std::optional<std::size_t> best;
    for (std::size_t k = 0; k < trials_.size(); ++k) {
      const bool is_timed = is_valid(k) && trials_[k].samples > 0;
      if (is_timed && (!best || trials_[k].median < trials_[*best].median)) best = k;
    }
    return best;
  }

  /// Its key in the tuning file. Empty unless it came from `bind` and has compiled.
  std::string key_of(std::size_t k) const {
    const Candidate& candidate = set_.candidates[k];
    if (!candidate.is_bound() || candidate.failure) return "";
    return digest(concat({hardware_.device, "\n", hardware_.processors, "\n", options_.name, "\n",
                          name_of(options_.mode), options_.unit, options_.batch, "\n",
                          candidate.inspection.identity}));
  }

  std::string default_path() const {
    const std::string cache = open_cache_folder();
    if (cache.empty()) return "";
    return concat({tuning_folder(cache), "/", digest(hardware_.device + "\n" + options_.name),
                   tuning_extension});
  }

  void give_up_file(const Error& error) {
    warn(where_, {error.what(),
                  ". The file is left as it is, and this tuning is not kept. Repair "
                  "or delete it, or set .file to another"});
    path_.clear();
  }

  void load_stored_times() {
    path_ = options_.file ? *options_.file : default_path();
    std::vector<StoredTrial> stored;
    try {
      if (!path_.empty()) stored = read_tuning_file(path_);
    } catch (const Error& error) {
      give_up_file(error);
    }
    std::unordered_map<std::string_view, const StoredTrial*> by_key;
    for (const StoredTrial& trial : stored) by_key[trial.key] = &trial;
    for (std::size_t k = 0; k < trials_.size(); ++k) {
      Trial& trial = trials_[k];
      if (const std::string& reason = parts_of(trial.work).skipped; !reason.empty())
        reject(k, Status::skipped, reason);
      const auto entry = by_key.find(key_of(k));
      const StoredTrial* found = entry != by_key.end() ? entry->second : nullptr;
      if (found == nullptr || found->key.empty() || found->samples == 0) continue;
      trial.status = found->is_dropped ? Status::dropped : Status::measured;
      trial.median = found->median;
      trial.samples = found->samples;
      trial.is_stored = true;
    }
  }

  void reject(std::size_t k, Status status, std::string reason) {
    trials_[k] = {trials_[k].parameters, trials_[k].work, status, std::move(reason)};
  }

  /// An error of one candidate ends only that one, unless the device is lost with it.
  void attempt(std::size_t k, Callback<void()> action) {
    try {
      action();
    } catch (const DeviceError& error) {
      fail<DeviceError>(where_, {"the candidate ", parameters_text(trials_[k].parameters),
                                 " failed: ", error.what()});
    } catch (const std::exception& error) {
      const bool has_not_run = set_.candidates[k].failure != nullptr ||
                               dynamic_cast<const LaunchError*>(&error) != nullptr ||
                               dynamic_cast<const CompileError*>(&error) != nullptr ||
                               dynamic_cast<const TraceError*>(&error) != nullptr ||
                               dynamic_cast<const OutOfMemory*>(&error) != nullptr;
      reject(k, has_not_run ? Status::skipped : Status::wrong, error.what());
    }
  }

  /// The user's reference, or else the first candidate that runs. Stored ones are tried first.
  void choose_reference() {
    bool has_reference = options_.reference.has_value();
    if (has_reference) set_.take_as_reference(set_.candidates.back());
    for (const bool wants_stored : {true, false}) {
      for (std::size_t k = 0; k < trials_.size() && !has_reference; ++k) {
        if (!is_valid(k) || trials_[k].is_stored != wants_stored) continue;
        attempt(k, [&] { set_.take_as_reference(set_.candidates[k]); });
        has_reference = is_valid(k);
      }
    }
    if (has_reference && !set_.validator.checks_anything()) warn(where_, {unchecked_note});
  }

  void check(std::size_t k) {
    if (!is_valid(k) || set_.candidates[k].has_run) return;
    attempt(k, [&] {
      std::string fault = set_.check(set_.candidates[k]);
      if (!fault.empty()) reject(k, Status::wrong, std::move(fault));
    });
  }

  /// Samples the candidates with no stored time in turn, and drops each once it cannot win.
  void sample_new() {
    std::vector<Candidate*> running;
    for (std::size_t k = 0; k < trials_.size(); ++k) {
      if (is_valid(k) && !trials_[k].is_stored) running.push_back(&set_.candidates[k]);
    }
    const auto trial_of = [&](const Candidate* candidate) -> Trial& {
      return trials_[static_cast<std::size_t>(candidate - set_.candidates.data())];
    };
    const auto are_settled = [&] {
      return std::ranges::all_of(running, [&](const Candidate* candidate) {
        return unthrottled(candidate->samples).is_settled(options_.precision);
      });
    };
    const auto is_dropped = [&](const Candidate* candidate) {
      const double best = trials_[*fastest()].median;
      if (!is_hopeless(unthrottled(candidate->samples), best, options_.precision)) return false;
      trial_of(candidate).status = Status::dropped;
      return true;
    };

    // Most are dropped early, so many candidates need no more time than a few.
    constexpr std::size_t finalists = 4;
    StoppingRule rule(options_.min_samples, options_.max_seconds * static_cast<double>(std::min(
                                                                       running.size(), finalists)));
    const Stopwatch watch;
    for (int rounds = 1, next_check = 1; !running.empty(); ++rounds) {
      set_.sample_round(running);
      const bool is_done = rule.is_done(rounds, watch.seconds(), are_settled);
      if (rounds < next_check && !is_done) continue;
      next_check = rounds + rounds / 4;
      for (const Candidate* candidate : running) {
        const Distribution times = unthrottled(candidate->samples);
        trial_of(candidate).median = times.median();
        trial_of(candidate).samples = times.size();
      }
      if (is_done) break;
      std::erase_if(running, is_dropped);
    }
    synchronize(where_);
  }

  void store() {
    std::vector<StoredTrial> added;
    for (std::size_t k = 0; k < trials_.size(); ++k) {
      const Trial& trial = trials_[k];
      if (!is_valid(k) || trial.is_stored || key_of(k).empty()) continue;
      added.push_back({key_of(k), options_.name, hardware_.device, trial.parameters, trial.median,
                       trial.samples, trial.status == Status::dropped});
    }
    try {
      if (!path_.empty() && !added.empty()) extend_tuning_file(path_, added);
    } catch (const Error& error) {
      give_up_file(error);
    }
  }

  void warn_if_reference_is_suspect() const {
    const auto wrong = std::ranges::count(trials_, Status::wrong, &Trial::status);
    const auto skipped = std::ranges::count(trials_, Status::skipped, &Trial::status);
    if (options_.reference || !fastest() || 2 * wrong <= std::ssize(trials_) - skipped) return;
    warn(where_, {"most candidates disagree with the first, which may be the one that is wrong. "
                  "Give tune a .reference"});
  }

  std::vector<Trial>& trials_;
  const Options& options_;
  SourceLocation where_;
  CandidateSet set_;
  Hardware hardware_ = hardware();
  std::string path_;
};

KILN_API Tuning tune_trials(std::vector<Trial> trials, const Options& options, SourceLocation where,
                            const Outputs* reachable) {
  Tuner(trials, options, where).run(reachable);
  const auto standing = [](const Trial& trial) {
    return std::pair(std::max(trial.status, Trial::Status::dropped), trial.median);
  };
  // Clang 19 warns of a deprecated call inside the stable_sort of libstdc++ 12.
  for (auto next = trials.begin(); next != trials.end(); ++next) {
    std::rotate(std::ranges::upper_bound(trials.begin(), next, standing(*next), {}, standing), next,
                next + 1);
  }
  Tuning tuning{options.name, std::move(trials), unit_of(options)};
  if (tuning.best().status > Trial::Status::dropped)
    fail<Error>(where, {"no candidate is left to choose from:\n", tuning.table()});
  return tuning;
}

}  // namespace detail

KILN_API std::string Tuning::table() const {
  using namespace detail;
  constexpr std::array statuses{"measured", "dropped early", "skipped: ", "wrong: "};
  Table table({{printable(name.empty() ? "candidate" : name)},
               {"median", Table::right},
               {"of best", Table::right},
               {"samples", Table::right},
               {"outcome"}});
  for (const Trial& trial : trials) {
    const bool is_timed = trial.samples > 0;
    table.add({parameters_text(trial.parameters), is_timed ? amount_text(trial.median, unit) : "",
               is_timed && best().median > 0 ? fixed(trial.median / best().median, 3) + "x" : "",
               is_timed ? decimal(trial.samples) : "",
               concat({statuses[static_cast<std::size_t>(trial.status)],
                       trial.reason.substr(0, trial.reason.find('\n')),
                       trial.is_stored ? ", in an earlier run" : ""})});
  }
  return table.text();
}

}  // namespace kiln::bench
