// Keeps the arrays that variants write: gives each the same start, and checks what each leaves.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/array/transfer.hpp>
#include <kiln/bench/measure.hpp>
#include <kiln/bench/output/text.hpp>
#include <kiln/bench/timing/instruments.hpp>
#include <kiln/bench/timing/statistics.hpp>

namespace kiln::bench::detail {

/// One scalar inside an element, which may be a vector or a struct.
struct Lane {
  const Type* type;
  std::size_t offset;
  std::string path;  ///< As in ".position[2]".

  bool is_floating() const { return type->is_float() || type->is_half_float(); }

  template <class T>
  T read(const char* element) const {
    T value{};
    std::memcpy(static_cast<void*>(&value), element + offset, std::min(sizeof value, type->size));
    return value;
  }

  double number(const char* element) const {
    if (*type == types::f16) return static_cast<float>(read<Half>(element));
    if (*type == types::bf16) return static_cast<float>(read<BFloat16>(element));
    return *type == types::f32 ? read<float>(element) : read<double>(element);
  }

  std::string text(const char* element) const {
    if (*type == types::f64) return shortest_text(number(element));
    if (is_floating()) return format_number(static_cast<float>(number(element)));
    if (*type == types::i128) return decimal(read<__int128_t>(element));
    if (*type == types::u128) return decimal(read<__uint128_t>(element));
    const auto bits = read<std::uint64_t>(element);
    const int unused = 64 - type->bits();
    return type->is_signed() ? decimal(static_cast<std::int64_t>(bits << unused) >> unused)
                             : decimal(bits);
  }

  /// Enough for sums that are taken in another order.
  double usual_tolerance() const {
    return *type == types::f64   ? 1e-10
           : *type == types::f32 ? 1e-4
           : *type == types::f16 ? 5e-3
                                 : 3e-2;
  }
};

inline void find_lanes(const Type& type, std::size_t offset, const std::string& path,
                       std::vector<Lane>& lanes) {
  if (type.element != nullptr && !type.is_pointer()) {
    for (std::size_t k = 0; k < type.length(); ++k)
      find_lanes(*type.element, offset + k * type.element->size, concat({path, "[", k, "]"}),
                 lanes);
  } else if (!type.fields.empty()) {
    for (const Field& field : type.fields) {
      if (!field.is_gap())
        find_lanes(*field.type, offset + field.offset, concat({path, ".", field.name}), lanes);
    }
  } else {
    lanes.push_back({&type, offset, path});
  }
}

/// The size of a typical value. A value near 0 may be what is left of large terms, so its error is
/// judged by this too.
inline double typical_magnitude(const Lane& lane, std::string_view elements, std::size_t size) {
  constexpr std::size_t enough = 1021;
  const std::size_t count = elements.size() / size;
  std::vector<double> magnitudes;
  for (std::size_t k = 0; k < count; k += count / enough + 1) {
    const double magnitude = std::abs(lane.number(&elements[k * size]));
    if (std::isfinite(magnitude)) magnitudes.push_back(magnitude);
  }
  return Distribution(std::move(magnitudes)).quantile(0.25);
}

inline std::string position_text(std::span<const Index> extents, Index position) {
  std::string text;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    append_item(text, {position / element_count(extents.subspan(axis + 1)) % extents[axis]});
  return concat({"(", text, ")"});
}

/// Says where they first differ, or is empty. Integers must be equal, and a NaN matches only a NaN.
inline std::string disagreement(const Type& type, std::span<const Index> extents,
                                std::string_view actual, std::string_view expected,
                                std::optional<double> tolerance) {
  std::vector<Lane> lanes;
  find_lanes(type, 0, "", lanes);
  for (const Lane& lane : lanes) {
    const bool is_floating = lane.is_floating();
    const double allowed = tolerance.value_or(lane.usual_tolerance());
    const double typical = is_floating ? typical_magnitude(lane, expected, type.size) : 0;
    for (std::size_t at = 0; at < expected.size(); at += type.size) {
      const char *got = &actual[at], *wanted = &expected[at];
      if (std::memcmp(got + lane.offset, wanted + lane.offset, lane.type->size) == 0) continue;
      if (is_floating) {
        const double a = lane.number(got), b = lane.number(wanted);
        if (std::isnan(a) && std::isnan(b)) continue;
        if (std::isfinite(b) && std::abs(a - b) <= allowed * (std::abs(b) + typical)) continue;
      }
      return concat({"element ", position_text(extents, static_cast<Index>(at / type.size)),
                     lane.path, " is ", lane.text(got), ", not ", lane.text(wanted),
                     is_floating ? " (.tolerance is " + shortest_text(allowed) + ")" : ""});
    }
  }
  return "";
}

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
  explicit Validator(const Options& options) : options_(options) { keep(options.outputs); }

  /// The user's arrays end as they began, even after an error.
  ~Validator() {
    release_quietly([&] { restore(); });
  }

  /// Saves the outputs, for `restore`. No work may have run yet.
  void keep(const Outputs& outputs) {
    for (const Output& output : outputs) {
      const auto is_it = [&](const Snapshot& kept) { return kept.output.is_same(output); };
      if (std::ranges::none_of(kept_, is_it)) kept_.emplace_back(output);
    }
  }

  void restore() {
    for (const Snapshot& kept : kept_) kept.restore();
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
      const std::string difference = disagreement(*output.type, output.extents(), actual.download(),
                                                  expected->download(), options_.tolerance);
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
  std::vector<Snapshot> kept_;
  std::vector<Checked> checked_;
};

}  // namespace kiln::bench::detail
