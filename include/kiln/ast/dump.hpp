// The tree as text, with every node's type, for people who want to see what was traced.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include <kiln/ast/build.hpp>
#include <kiln/ast/walk.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// The fewest digits that read back as the value of a float constant.
inline std::string shortest_digits(const Node& constant) {
  const DefaultFloatEnvironment environment;
  std::array<char, 32> buffer{};
  char* const first = buffer.data();
  char* const last = first + buffer.size();
  const double value = float_value(constant);
  return {first, *constant.type == types::f32
                     ? std::to_chars(first, last, static_cast<float>(value)).ptr
                     : std::to_chars(first, last, value).ptr};
}

inline std::string_view axis_name(Axis axis) {
  return std::string_view("xyz").substr(static_cast<std::size_t>(axis.number), 1);
}

/// Very deep blocks go no further right, or the text would grow with the square of the depth.
inline void indent(std::string& out, std::size_t depth) {
  constexpr std::size_t deepest = 40;
  out.append(2 * std::min(depth, deepest), ' ');
}

/// As in `f32` or `i64*`.
inline std::string short_name(const Type& type) {
  if (type.is_pointer()) return concat({short_name(*type.element), "*"});
  if (type.is_array()) return concat({short_name(*type.element), "[", type.length(), "]"});
  if (type.is_tile()) {
    const auto [planes, rows, columns] = type.shape;
    return concat({short_name(*type.element), "<", planes, "x", rows, "x", columns, ">"});
  }
  if (!type.is_integer() && !type.is_float()) return std::string(type.name);
  return concat({type.is_float() ? "f" : type.is_signed() ? "i" : "u", type.bits()});
}

inline std::string_view name_or_unnamed(const Function& function) {
  return function.name.empty() ? std::string_view("<unnamed>") : function.name;
}

class TreeDumper {
 public:
  TreeDumper(const Program& program, std::string& out, bool shows_lines = false)
      : program_(program), out_(out), shows_lines_(shows_lines) {}

  void dump(const Function& function, std::string_view kind) {
    append(out_, {kind, " ", name_or_unnamed(function), "\n"});
    for (const Parameter& parameter : function.parameters) {
      out_ += parameter.is_view() ? "  view" : "  parameter";
      for (VariableId id = parameter.first; id < parameter.end(); ++id) {
        append(out_, {" ", variable(id), ":", short_name(*program_.variables[id].type)});
      }
      out_ += '\n';
    }
    dump(function.body, 1);
  }

  /// The statement without its blocks.
  void dump_head(const Statement& statement) {
    constexpr std::array names{"declare", "assign", "store", "evaluate", "if",
                               "loop",    "for",    "break", "continue", "return"};
    out_ += names[static_cast<std::size_t>(statement.kind)];
    for (const NodeId operand : operands_of(statement)) {
      if (operand == no_node) continue;
      out_ += ' ';
      dump(program_[operand]);
    }
  }

 private:
  std::string variable(VariableId id) const {
    const std::string& name = program_.variables[id].name;
    return concat({"%", name, name.empty() ? "" : ".", id});
  }

  void dump(const Region& block, std::size_t depth) {
    for (const Statement& statement : block) {
      indent(out_, depth);
      dump_head(statement);
      if (shows_lines_) append(out_, {"  // ", statement.where});
      out_ += '\n';
      dump(statement.body, depth + 1);
      if (statement.otherwise.empty()) continue;
      indent(out_, depth);
      out_ += "else\n";
      dump(statement.otherwise, depth + 1);
    }
  }

  void dump(const Node& node) {
    if (node.is(Op::constant)) {
      dump_constant(node);
    } else if (node.is(Op::variable)) {
      out_ += variable(node.variable());
    } else {
      out_ += info(node.op).name;
      if (const auto* axis = std::get_if<Axis>(&node.attribute))
        append(out_, {".", axis_name(*axis)});
      if (node.is(Op::member)) append(out_, {".", node.get<FieldIndex>().field});
      if (node.is(Op::call))
        append(out_, {".", name_or_unnamed(program_.functions[node.callee()])});
    }
    append(out_, {":", short_name(*node.type)});
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      out_ += k == 0 ? "(" : ", ";
      dump(program_[node.operands[k]]);
    }
    if (!node.operands.empty()) out_ += ')';
  }

  void dump_constant(const Node& node) {
    if (node.type->is_signed()) return append(out_, {*integer_value(node)});
    if (!node.type->is_float()) return append(out_, {node.bits()});
    out_ += shortest_digits(node);
  }

  const Program& program_;
  std::string& out_;
  bool shows_lines_;
};

inline std::string dump_tree(const Program& program, bool shows_lines = false) {
  std::string out;
  for (const Function& function : program.functions) {
    TreeDumper(program, out, shows_lines).dump(function, out.empty() ? "kernel" : "function");
  }
  return out;
}

}  // namespace kiln::detail
