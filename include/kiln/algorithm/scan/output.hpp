// Where the totals of a scan go: each to its own element, or for `reduce_by_key` that of each run
// to the next free one.
#pragma once

#include <kiln/algorithm/lines/line.hpp>
#include <kiln/algorithm/reduce_by_key.hpp>
#include <kiln/array/staged_output.hpp>
#include <kiln/core/abi/site.hpp>

namespace kiln::detail::untyped {

inline constexpr std::uint32_t value_field = 0, tag_field = 1;  ///< Of `Tagged`.

/// Sets `count`, and raises a `ShapeError` if that is more than `to` holds.
inline void deliver_count(const Span& count, const Value& kept, const Span& to,
                          const char* message) {
  count() = kept;
  if_(kept > to.size(), [&] {
    Builder::current().require(Op::require, node_of(false), raise_as<ShapeError>, message);
  });
}

enum class ScanStage { by_tiles, load_rows, store_rows, total_parts, scan_parts };

/// A scan that is about to be launched.
struct ScanWork {
  Lines& lines;
  AnyView& output;
  const AnyScan& scan;
  const AnyRuns* runs;  ///< Null unless it is a `reduce_by_key`.

  const Type& type() const { return *scan.op.type; }
  bool is_exclusive() const { return scan.init != nullptr; }
  const char* name() const {
    return runs != nullptr ? "reduce_by_key" : is_exclusive() ? "exclusive_scan" : "inclusive_scan";
  }

  /// As `Lines::launch`, for a kernel that declares `own`, and then a `ScanWriter`.
  void launch(ScanStage stage, int key, KernelOptions options, const Launch& shape,
              const std::array<Argument, 5>& own, Callback<void()> record,
              const std::string& details = {}) const {
    options.name = name();
    const auto of_runs = [&](AnyView AnyRuns::* view) {
      return runs != nullptr ? (runs->*view).argument() : Argument{};
    };
    lines.launch({static_cast<int>(stage), key, is_exclusive()}, options, shape,
                 {own[0],
                  own[1],
                  own[2],
                  own[3],
                  own[4],
                  {scan.init},
                  output.argument(),
                  of_runs(&AnyRuns::keys),
                  of_runs(&AnyRuns::keys_out),
                  of_runs(&AnyRuns::count)},
                 record, details);
  }
};

/// The constructor declares the parameters for the initial value and the output.
class ScanWriter {
 public:
  explicit ScanWriter(const ScanWork& work)
      : init(work.is_exclusive() ? parameter(work.type()) : zero(work.type())),
        output(span_parameter(*work.output.type, static_cast<int>(work.output.rank()))),
        work_(work) {
    if (work.runs == nullptr) return;
    for (const AnyView* view : {&work.runs->keys, &work.runs->keys_out, &work.runs->count})
      of_runs_.push_back(span_parameter(*view->type, static_cast<int>(view->rank())));
  }

  Value converted(const Value& total) const {
    return value_of(work_.scan.to_output(node_of(total)));
  }

  void write(const Line& line, const Value& position, const Value& total) const {
    if (of_runs_.empty()) {
      line.element(output, position) = converted(total);
      return;
    }
    const Span &keys = of_runs_[0], &keys_out = of_runs_[1], &count = of_runs_[2];
    const Value tag = total.field(tag_field), run = (tag >> 1) - 1;
    if_((tag & 1) != 0, [&] {
      if_(run < output.size(), [&] {
        keys_out[run] = value_of(work_.runs->to_key(node_of(keys[position])));
        output[run] = converted(total.field(value_field));
      });
      if_(position == keys.size() - 1, [&] {
        deliver_count(count, run + 1, output,
                      "reduce_by_key finds more runs than its outputs hold. Give them as many "
                      "elements as there are keys");
      });
    });
  }

  Value init;
  Span output;

 private:
  const ScanWork& work_;
  std::vector<Span> of_runs_;
};

}  // namespace kiln::detail::untyped
