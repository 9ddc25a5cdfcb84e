// A layout such as "(m,n),(n,p)->(m,p)", and the extents that its names stand for in one call.
#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <span>
#include <string_view>
#include <vector>

#include <kiln/algorithm/batched.hpp>

namespace kiln::detail {

class CoreShapes {
 public:
  /// Throws unless the layout is well formed and describes these parameters.
  CoreShapes(const BatchLayout& layout, std::span<const BatchOperand> parameters)
      : layout_(layout), rest_(layout.text) {
    read_list();
    const std::size_t inputs = operands_;
    expect("->");
    read_list();
    if (!rest_.empty()) refuse({"has \"", rest_, "\" after its outputs"});

    if (operands_ != parameters.size()) {
      refuse({"has ", counted(operands_, "operand"), ", but the function has ",
              counted(parameters.size(), "parameter")});
    }
    for (std::size_t k = 0; k < operands_; ++k) {
      const auto rank = std::count_if(axes_.begin(), axes_.end(),
                                      [k](const Axis& axis) { return axis.operand == k; });
      if (static_cast<std::size_t>(rank) != parameters[k].rank) {
        refuse({"gives operand ", k + 1, " rank ", rank, ", but its parameter has rank ",
                parameters[k].rank});
      }
      if (parameters[k].is_output != (k >= inputs)) {
        refuse({"makes operand ", k + 1, k < inputs ? " an input" : " an output",
                ". Take inputs as Span<const T, N> or Var<T>, and outputs as Span<T, N>"});
      }
    }
  }

  /// Notes the last extents of an argument.
  void match(std::size_t operand, std::span<const Index> extents) {
    const Index* extent = extents.data();
    for (const Axis& axis : axes_) {
      if (axis.operand != operand) continue;
      if (axis.extent != unknown && axis.extent != *extent) {
        refuse({"needs ", axis.name, " to be ", axis.extent, ", but argument ", operand + 1,
                " ends in the shape ", describe(extents)});
      }
      for (Axis& other : axes_) {
        if (other.name == axis.name) other.extent = *extent;
      }
      ++extent;
    }
  }

  /// Gives the last extents of an output that is to be allocated.
  void derive(std::size_t operand, std::span<Index> extents) const {
    Index* extent = extents.data();
    for (const Axis& axis : axes_) {
      if (axis.operand != operand) continue;
      if (axis.extent == unknown)
        refuse({"has no argument that gives ", axis.name, ". Pass the output as an argument"});
      *extent++ = axis.extent;
    }
  }

 private:
  static constexpr Index unknown = -1;

  struct Axis {
    std::size_t operand;
    std::string_view name;
    Index extent;
  };

  [[noreturn]] void refuse(Pieces problem) const {
    fail<ShapeError>(layout_.where, {"the layout \"", layout_.text, "\" ", concat(problem)});
  }

  void skip_spaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void refuse_syntax(std::string_view wanted) const {
    refuse({"needs ", wanted, " at character ", layout_.text.size() - rest_.size() + 1,
            ". Write it as in \"(m,n),(n)->(m)\""});
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_syntax(concat({"\"", token, "\""}));
  }

  void read_list() {
    do {
      expect("(");
      if (!accept(")")) {
        do read_axis();
        while (accept(","));
        expect(")");
      }
      ++operands_;
    } while (accept(","));
  }

  /// A name, or a number for an extent that is fixed.
  void read_axis() {
    skip_spaces();
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string_view name(rest_.begin(),
                                std::find_if_not(rest_.begin(), rest_.end(), is_letter));
    if (name.empty()) refuse_syntax("a name");
    Index extent = unknown;
    if (std::isdigit(name.front()) != 0) {
      const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), extent);
      if (error != std::errc() || end != name.data() + name.size())
        refuse_syntax("a name or an extent");
    }
    rest_.remove_prefix(name.size());
    axes_.push_back({operands_, name, extent});
  }

  BatchLayout layout_;
  std::string_view rest_;  ///< What is still to be read.
  std::size_t operands_ = 0;
  std::vector<Axis> axes_;
};

}  // namespace kiln::detail
