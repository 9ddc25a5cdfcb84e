// Keeps the arrays that variants write: gives each the same start, and checks what each leaves.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <kiln/array/transfer.hpp>
#include <kiln/bench/measure.hpp>
#include <kiln/bench/timing/instruments.hpp>
#include <kiln/bench/timing/mismatch.hpp>

namespace kiln::bench::detail {

/// A copy of an output on the device, in row-major order.
class Snapshot {
 public:
  explicit Snapshot(const Output& original)
      : output(original), words_(zeros<std::uint64_t>((output.size_bytes() + 7) / 8)) {
    copy_views(packed(), output, SourceLocation::current());
  }

  void restore() const {
    check_destination(output.ref(), output.provenance, SourceLocation::current());
    copy_views(output, packed(), SourceLocation::current());
  }

  void clear() { zero_bytes(packed().target(), output.size_bytes()); }

  /// Most variants give the very same bits, and then nothing has to come to the host.
  bool has_same_bits(const Snapshot& other) const {
    auto differs = zeros<int>();
    process_wide<Comparer>().run(cover(std::min(words_.size(), Index{1} << 24)), differs, words_,
                                 other.words_);
    return differs.item() == 0;
  }

  std::string download() const {
    std::string bytes(output.size_bytes(), '\0');
    download_bytes(bytes.data(), packed().source(), bytes.size());
    return bytes;
  }

  Output output;

 private:
  using Words = Span<const std::uint64_t>;

  struct Comparer {
    // Not a lambda: one in this initialiser would crash nvcc.
    static void body(Span<int, 0> differs, Words a, Words b) {
      for (auto i : grid_stride(a.size())) if_(a[i] != b[i], [&] { differs() = 1; });
    }

    Kernel<void(Span<int, 0>, Words, Words)> run{body, instrument_options("kiln_bench_differs")};
  };

  AnyView packed() const {
    return row_major_view(words_.data(), output.extents(), output.element_size(),
                          provenance_of(view_of(words_)));
  }

  Array<std::uint64_t> words_;
};

class Validator : Immovable {
 public:
  explicit Validator(const Options& options) : options_(options) { save(options.outputs); }

  /// The user's arrays end as they began, even after an error.
  ~Validator() {
    release_quietly([&] { restore(); });
  }

  /// Saves the outputs, for `restore`. They must be as they were before any work ran.
  void save(const Outputs& outputs) {
    for (const Output& output : outputs) {
      if (!is_saved(output)) saved_.emplace_back(output);
    }
  }

  bool is_saved(const Output& output) const {
    return std::ranges::any_of(saved_,
                               [&](const Snapshot& saved) { return saved.output.is_same(output); });
  }

  void restore() {
    for (const Snapshot& saved : saved_) saved.restore();
  }

  /// Takes the outputs of `run` as right. The options, or else `written`, say which arrays count.
  void record_expected(const Outputs& written, Callback<void()> run) {
    checked_.clear();
    restore();
    for (const Output& output : options_.outputs.empty() ? written : options_.outputs)
      checked_.push_back({Snapshot(output)});
    if (take_expected(run) || checked_.empty()) return;
    // The answer was there already, so a variant that wrote nothing would pass.
    for (Checked& checked : checked_) checked.start.clear();
    if (!take_expected(run)) checked_.clear();
  }

  bool checks_anything() const { return !checked_.empty(); }

  /// Says what is wrong with what `run` leaves, or is empty.
  std::string check(Callback<void()> run) {
    run_from_start(run);
    for (std::size_t k = 0; k < checked_.size(); ++k) {
      const auto& [start, expected] = checked_[k];
      const Output& output = start.output;
      const Snapshot actual(output);
      if (actual.has_same_bits(*expected)) continue;
      const std::string difference =
          first_mismatch(*output.type, output.extents(), actual.download(), expected->download(),
                         options_.tolerance);
      if (difference.empty()) continue;
      return concat({"in output ", k + 1, ", ", difference,
                     actual.has_same_bits(start) ? ". It did not change that array" : ""});
    }
    return "";
  }

 private:
  struct Checked {
    Snapshot start;
    std::optional<Snapshot> expected{};
  };

  void run_from_start(Callback<void()> run) {
    restore();
    for (Checked& checked : checked_) checked.start.restore();
    run();
  }

  /// Returns whether `run` changed anything.
  bool take_expected(Callback<void()> run) {
    run_from_start(run);
    bool has_changed = false;
    for (Checked& checked : checked_)
      has_changed |= !checked.expected.emplace(checked.start.output).has_same_bits(checked.start);
    return has_changed;
  }

  const Options& options_;
  std::vector<Snapshot> saved_;
  std::vector<Checked> checked_;
};

}  // namespace kiln::bench::detail
