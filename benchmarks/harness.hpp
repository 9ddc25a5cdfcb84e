// What the benchmarks add to <kiln/bench.hpp>: groups, the peers that run in Python, and test data.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <kiln/bench.hpp>
#include <kiln/core/os/subprocess.hpp>

namespace harness {

using Work = std::function<void()>;

/// At namespace scope, adds a group of benchmarks. `./dev bench NAME...` runs only those named.
struct Group {
  /// A group that needs a `request` runs only when it is named.
  enum Needs { gpu, nothing, request };
  Group(const char* name, void (*run)(), Needs needs = gpu);
};

void add_to_table(const kiln::bench::Report& report);

/// Each adds two rows to the table: the baseline, and kiln with its ratio to that. The GPU's time
/// is taken hot, and the host's is for queueing the work.
void compare_on_device(const std::string& title, const kiln::bench::Work& kiln,
                       const kiln::bench::Variant& baseline, kiln::bench::Options options = {});
void compare_on_host(const std::string& title, const kiln::bench::Work& kiln,
                     const kiln::bench::Variant& baseline, kiln::bench::Options options = {});

/// The same for work that returns its own seconds.
void compare_by_hand(const std::string& title, const kiln::bench::Work& kiln,
                     const kiln::bench::Variant& baseline, int samples);

/// Gives the rows that `race` adds one title and a place on an axis, so that `--svg` draws lines.
void add_point(const std::string& title, const std::string& axis, kiln::Index place,
               const Work& race);

/// The samples of one case of baselines/peers.py.
struct Peer {
  std::string name;
  std::vector<double> seconds;
};

/// Runs a script of baselines/ with its arguments. Gives a `Peer` for each line of samples that it
/// prints, or none if it lacks a module.
std::vector<Peer> run_script(const std::string& name, std::vector<std::string> script);

/// A `Peer` for each case, or none if `name`, which is CuPy, numba-cuda, PyTorch or Triton, is not
/// installed.
std::vector<Peer> run_peer(const std::string& name, const std::vector<std::string>& cases);

/// Times work of this process as peers.py would.
Peer time_as_peer(const std::string& name, const kiln::bench::Work& work);
double median_of(Peer peer);

/// Times kiln as the peer was timed: one call on the GPU, or in `Mode::host` a batch. Returns its
/// seconds.
double compare_with_peer(const std::string& title, const kiln::bench::Work& kiln, const Peer& peer,
                         kiln::bench::Options options = {});

/// Speeds against some baseline, over many shapes.
class Summary {
 public:
  /// Takes seconds.
  void add(double ours, double theirs);
  void print(const char* name) const;

 private:
  std::vector<double> speeds_;
  double worst_ = std::numeric_limits<double>::infinity();
};

/// Those that `KILN_BENCH_SEEDS` gives as "first count".
std::vector<unsigned> chosen_seeds(unsigned usual_count);

/// While it lives, kernels and tunings are kept in an empty folder.
class FreshCache {
 public:
  FreshCache();
  FreshCache(const FreshCache&) = delete;
  ~FreshCache();

  const kiln::detail::ScratchFolder folder;

 private:
  std::string outer_;
};

/// Ends the group with a failure unless `holds`.
void require(bool holds, const std::string& what);
void check(cudaError_t status);

/// Uniform in [-1, 1).
std::vector<float> random_floats(kiln::Index count);

/// Requires that no two elements differ by more than `tolerance`.
void require_close(const std::vector<float>& actual, const std::vector<float>& expected,
                   float tolerance, const std::string& what);

}  // namespace harness
