// A program as text that is close to the C++ that it stands for.
#pragma once

#include <cstdio>
#include <string>

#include "codegen/random/program.hpp"

namespace random_programs {

inline std::string text_of(Type type) {
  constexpr std::array names{"bool", "i8",  "u8",   "i16",      "u16",   "i32",   "u32",
                             "i64",  "u64", "Half", "BFloat16", "float", "double"};
  return names[static_cast<std::size_t>(type)];
}

inline std::string text_of(Exact value) {
  std::array<char, 64> digits{};
  std::snprintf(digits.data(), digits.size(), "%.21Lg", value);
  return digits.data();
}

inline std::string text_of(Op op) {
  constexpr std::array symbols{"+",  "-", "*",  "/",  "%",  "&",   "|",   "^", "<<", ">>", "<",
                               "<=", ">", ">=", "==", "!=", "min", "max", "-", "~",  "!",  "abs"};
  return symbols[static_cast<std::size_t>(op)];
}

/// `$0` to `$4` are parts, `$N` is the node's number, `$T` its type, `$O` its operator and `$V` its
/// value.
inline std::string pattern_of(const Node& node) {
  constexpr std::array positions{
      "thread_idx().x", "thread_idx().y", "block_idx().x", "block_idx().y", "block_dim().x",
      "block_dim().y",  "grid_dim().x",   "global_id(0)",  "global_id(1)",  "global_size(0)"};
  constexpr std::array slices{"$1.slice(none, none, $0)", "$2.slice($1, none, $0)",
                              "$3.slice($1, $2, $0)"};
  constexpr std::array branches{"if_($0) $1", "if_($0) $1 else_ $2", "if_($0) $1 else_if_($2) $3",
                                "if_($0) $1 else_if_($2) $3 else_ $4"};
  switch (node.kind) {
    case Kind::variable:
    case Kind::span_variable: return "v$N";
    case Kind::element: return "$1[$0]";
    case Kind::cell: return "matrix<$T>($0, $1)";
    case Kind::transposed_cell: return "matrix<$T>.transpose()($1, $0)";
    case Kind::constant: return "$T{$V}";
    case Kind::position: return positions[static_cast<std::size_t>(node.number)];
    case Kind::size: return "$0.size()";
    case Kind::unary: return "$O($0)";
    case Kind::binary: return node.op >= Op::min ? "$O($0, $1)" : "($0 $O $1)";
    case Kind::both: return "($0 && $1)";
    case Kind::either: return "($0 || $1)";
    case Kind::convert: return "cast<$T>($0)";
    case Kind::bits: return "bit_cast<$T>($0)";
    case Kind::clamp: return "clamp($0, $1, $2)";
    case Kind::select: return "select($0, $1, $2)";
    case Kind::select_lambdas: return "select($0, [&] { return $1; }, [&] { return $2; })";
    case Kind::increment: return "$0++";
    case Kind::atomic_xor: return "atomic_xor(matrix<$T>($1, $2), $0)";
    case Kind::kept_during: return "[&] { auto early = $0; $1 return early; }()";
    case Kind::call:
      return "device_function([](v$N, and the next two) { $3 return $4; })($0, $1, $2)";
    case Kind::vector: return "vector<$T>";
    case Kind::row: return "matrix<$T>[$0]";
    case Kind::slice: return slices[node.parts.size() - 2];
    case Kind::every_other: return "$1.reshape(-1, 2).transpose()[$0]";
    case Kind::local: return "local<$T>($N)";
    case Kind::shared: return "shared<$T>($N)";
    case Kind::dynamic_shared: return "dynamic_shared<$T>()";
    case Kind::declare:
    case Kind::declare_span: return "auto v$N = $0;";
    case Kind::declare_named:
    case Kind::declare_named_span: return "auto v$N = named(..., $0);";
    case Kind::refer: return "auto&& v$N = $0;";
    case Kind::assign:
    case Kind::assign_span: return "$1 = $0;";
    case Kind::update: return "$1 $O= $0;";
    case Kind::swap:
    case Kind::swap_spans: return "std::swap($0, $1);";
    case Kind::assertion: return "assert_($0);";
    case Kind::branch: return branches[node.parts.size() - 2];
    case Kind::count: return "for (auto v$N : range($0, $1, $2)) $3";
    case Kind::loop: return "while_($0) $1";
    case Kind::break_loop: return "break_();";
    case Kind::continue_loop: return "continue_();";
    case Kind::leave: return node.parts.empty() ? "return_();" : "return_($0);";
    default: return "syncthreads();";
  }
}

inline std::string text_of(const Node& node, const std::string& margin = "\n") {
  std::string text;
  if (node.kind == Kind::block) {
    for (const Node& part : node.parts) text += margin + "  " + text_of(part, margin + "  ");
    return "{" + text + margin + "}";
  }
  const std::string pattern = pattern_of(node);
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '$') {
      text += pattern[at];
      continue;
    }
    switch (const char field = pattern[++at]) {
      case 'N': text += std::to_string(node.number); break;
      case 'T': text += text_of(node.type); break;
      case 'O': text += text_of(node.op); break;
      case 'V': text += text_of(node.value); break;
      default: text += text_of(node.parts[static_cast<std::size_t>(field - '0')], margin);
    }
  }
  return text;
}

inline std::string text_of(const Program& program) {
  constexpr std::array forms{"kernel", "parallel_for over v0", "parallel_for over v0 and v1"};
  constexpr std::array modes{"unchecked", "checked", "debug", "sanitized"};
  return std::string(forms[static_cast<std::size_t>(program.form)]) + ", " +
         modes[static_cast<std::size_t>(program.mode)] + ", " + std::to_string(program.rows) +
         " x " + std::to_string(program.columns) + ", v2 = " + text_of(program.int_value.value) +
         ", v3 = " + text_of(program.wide_value.value) + " " + text_of(program.body);
}

}  // namespace random_programs
