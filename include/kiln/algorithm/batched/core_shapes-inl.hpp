#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>

#include <kiln/algorithm/batched/core_shapes.hpp>

namespace kiln::detail {

struct CoreShapes::Parser {
  CoreShapes& shapes;
  std::string_view rest;  ///< What is still to be read.
  std::size_t operands = 0;

  void skip_spaces() {
    while (rest.starts_with(' ')) rest.remove_prefix(1);
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest.starts_with(token)) return false;
    rest.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void refuse_syntax(std::string_view wanted) const {
    shapes.refuse({"needs ", wanted, " at character ", shapes.layout_.text.size() - rest.size() + 1,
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
      ++operands;
    } while (accept(","));
  }

  /// A name, or a number for an extent that is fixed.
  void read_axis() {
    skip_spaces();
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string_view name(rest.begin(),
                                std::find_if_not(rest.begin(), rest.end(), is_letter));
    if (name.empty()) refuse_syntax("a name");
    Index extent = unknown;
    if (std::isdigit(name.front()) != 0) {
      const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), extent);
      if (error != std::errc() || end != name.data() + name.size())
        refuse_syntax("a name or an extent");
    }
    rest.remove_prefix(name.size());
    shapes.axes_.push_back({operands, name, extent});
  }
};

KILN_API CoreShapes::CoreShapes(const Text& layout, std::span<const Parameter> parameters)
    : layout_(layout) {
  Parser parser{*this, layout.text};
  parser.read_list();
  const std::size_t inputs = parser.operands;
  parser.expect("->");
  parser.read_list();
  if (!parser.rest.empty()) refuse({"has \"", parser.rest, "\" after its outputs"});

  if (parser.operands != parameters.size()) {
    refuse({"has ", parser.operands, " operands, but the function has ", parameters.size(),
            " parameters"});
  }
  for (std::size_t k = 0; k < parser.operands; ++k) {
    const auto rank = std::count_if(axes_.begin(), axes_.end(),
                                    [k](const Axis& axis) { return axis.operand == k; });
    if (rank != parameters[k].rank) {
      refuse({"gives operand ", k + 1, " rank ", rank, ", but its parameter has rank ",
              parameters[k].rank});
    }
    if (parameters[k].is_output != (k >= inputs)) {
      refuse({"makes operand ", k + 1, k < inputs ? " an input" : " an output",
              ". Take inputs as Span<const T, N> or Var<T>, and outputs as Span<T, N>"});
    }
  }
}

KILN_API void CoreShapes::match(std::size_t operand, std::span<const Index> extents) {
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

KILN_API void CoreShapes::derive(std::size_t operand, std::span<Index> extents) const {
  Index* extent = extents.data();
  for (const Axis& axis : axes_) {
    if (axis.operand != operand) continue;
    if (axis.extent == unknown)
      refuse({"has no argument that gives ", axis.name, ". Pass the output as an argument"});
    *extent++ = axis.extent;
  }
}

KILN_API void CoreShapes::refuse(Pieces problem) const {
  fail<ShapeError>(layout_.where, {"the layout \"", layout_.text, "\" ", concat(problem)});
}

}  // namespace kiln::detail
