// Keeps the arrays that variants write: gives each the same start, and checks what each leaves.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <kiln/array/transfer.hpp>
#include <kiln/bench/agreement.hpp>
#include <kiln/bench/instruments.hpp>
#include <kiln/bench/options.hpp>

namespace kiln::bench::detail {

/// A copy of an output on the device, in row-major order.
class Snapshot {
 public:
  explicit Snapshot(const Output& output)
      : bytes_(output.bytes()), words_(zeros<std::uint64_t>((bytes_ + 7) / 8)) {
    output.transfer(words_.data(), Output::pack);
  }

  void restore(const Output& output) { output.transfer(words_.data(), Output::unpack); }
  void clear() { zero_bytes(target_of(view_of(words_)), bytes_); }

  /// Most variants give the very same bits, and then nothing has to come to the host.
  bool has_same_bits(const Snapshot& other) const {
    auto differs = zeros<int>();
    process_wide<Comparer>().run(cover(std::min(words_.size(), Index{1} << 24)), differs, words_,
                                 other.words_);
    return differs.item() == 0;
  }

  std::string download() const {
    std::string bytes(bytes_, '\0');
    download_bytes(bytes.data(), source_of(view_of(words_)), bytes_);
    return bytes;
  }

 private:
  using Words = Span<const std::uint64_t>;

  struct Comparer {
    // Not a lambda: one in this initialiser would crash nvcc.
    static void body(Span<int, 0> differs, Words a, Words b) {
      for (auto i : grid_stride(a.size())) if_(a[i] != b[i], [&] { differs() = 1; });
    }

    Kernel<void(Span<int, 0>, Words, Words)> run{body, instrument_options("kiln_bench_differs")};
  };

  std::size_t bytes_;
  Array<std::uint64_t> words_;
};

class Referee {
 public:
  explicit Referee(const Options& options) : options_(options) { keep(options.outputs); }
  Referee(const Referee&) = delete;
  Referee& operator=(const Referee&) = delete;

  /// The user's arrays end as they began, even after an error.
  ~Referee() {
    try {
      restore();
    } catch (const Error&) {
      return;  // The device has failed, and the error that says so is on its way.
    }
  }

  /// Call it before any work has run.
  void keep(const Outputs& outputs) {
    for (const Output& output : outputs) {
      const auto is_it = [&](const Kept& kept) { return kept.output.is_same(output); };
      if (std::ranges::none_of(kept_, is_it)) kept_.push_back({output, Snapshot(output)});
    }
  }

  void restore() {
    for (Kept& kept : kept_) kept.original.restore(kept.output);
  }

  /// Takes what `run` leaves as right. The options say which arrays count, or else `written` does.
  void learn(const Outputs& written, Callback<void()> run) {
    checked_.clear();
    restore();
    for (const Output& output : options_.outputs.empty() ? written : options_.outputs)
      checked_.push_back({output, Snapshot(output)});
    if (take_expected(run) || checked_.empty()) return;
    // The answer was there already, so a variant that wrote nothing would pass.
    for (Checked& checked : checked_) checked.start.clear();
    if (!take_expected(run)) checked_.clear();
  }

  bool checks_anything() const { return !checked_.empty(); }

  /// Says what is wrong with what `run` leaves, or is empty.
  std::string judge(Callback<void()> run) {
    run_from_start(run);
    for (std::size_t k = 0; k < checked_.size(); ++k) {
      const auto& [output, start, expected] = checked_[k];
      const Snapshot actual(output);
      if (actual.has_same_bits(*expected)) continue;
      const std::string difference = disagreement(*output.type, output.extents, actual.download(),
                                                  expected->download(), options_.tolerance);
      if (difference.empty()) continue;
      return concat({"in output ", k + 1, ", ", difference,
                     actual.has_same_bits(start) ? ". It did not change that array" : ""});
    }
    return "";
  }

 private:
  struct Kept {
    Output output;
    Snapshot original;
  };

  struct Checked {
    Output output;
    Snapshot start;
    std::optional<Snapshot> expected{};
  };

  void run_from_start(Callback<void()> run) {
    restore();
    for (Checked& checked : checked_) checked.start.restore(checked.output);
    run();
  }

  /// Returns whether `run` changed anything.
  bool take_expected(Callback<void()> run) {
    run_from_start(run);
    bool has_changed = false;
    for (Checked& checked : checked_)
      has_changed |= !checked.expected.emplace(checked.output).has_same_bits(checked.start);
    return has_changed;
  }

  const Options& options_;
  std::vector<Kept> kept_;
  std::vector<Checked> checked_;
};

}  // namespace kiln::bench::detail
