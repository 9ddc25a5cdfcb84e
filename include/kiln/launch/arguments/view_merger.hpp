// Gives equal captured views one parameter, for as long as they stay equal. Two parameters that
// overlap would cost a kernel its fast variant, and hide a lost update.
#pragma once

#include <numeric>
#include <vector>

#include <kiln/ast/walk.hpp>
#include <kiln/launch/arguments/captured_values.hpp>

namespace kiln::detail {

class ViewMerger {
 public:
  explicit ViewMerger(const CapturedValues& first) {
    for (std::size_t k = 0; k < first.array_count(); ++k) {
      if (const std::size_t original = first.first_equal(k); original != k)
        merges_.push_back({k, original});
    }
  }

  bool suits(const CapturedValues& captures) const {
    return std::ranges::all_of(
        merges_, [&](Merge each) { return captures.are_equal(each.copy, each.original); });
  }

  /// Stops merging the views that differ in `captures` or, with `separates_all`, any views.
  void generalise(const CapturedValues& captures, bool separates_all) {
    std::erase_if(merges_, [&](Merge each) {
      return separates_all || !captures.are_equal(each.copy, each.original);
    });
  }

  void apply(CapturedValues& captures) const {
    for (auto each = merges_.rbegin(); each != merges_.rend(); ++each)
      captures.remove_array(each->copy);
  }

  /// Needs a recorded program.
  void apply(Program& program) const {
    std::vector<Parameter>& parameters = program.kernel().parameters;
    const auto first = static_cast<std::size_t>(
        std::ranges::find_if(parameters, &Parameter::is_captured) - parameters.begin());
    Table renamed(program.variables.size());
    std::iota(renamed.begin(), renamed.end(), 0);
    for (auto each = merges_.rbegin(); each != merges_.rend(); ++each) {
      const Parameter copy = parameters[first + each->copy];
      Parameter& original = parameters[first + each->original];
      original.is_const &= copy.is_const;
      std::iota(renamed.begin() + copy.first, renamed.begin() + copy.end(), original.first);
      parameters.erase(parameters.begin() + static_cast<std::ptrdiff_t>(first + each->copy));
    }
    for (Node& node : program.nodes) {
      if (node.is(Op::variable)) node.attribute = VariableRef{renamed[node.variable()]};
    }
  }

 private:
  /// Places among the captured arrays, in ascending order of `copy`.
  struct Merge {
    std::size_t copy, original;
  };

  std::vector<Merge> merges_;
};

}  // namespace kiln::detail
