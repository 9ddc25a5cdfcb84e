// Expressions as CUDA C++, with only the parentheses and the casts that C++ needs.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <string>
#include <string_view>

#include <kiln/ast/dump.hpp>
#include <kiln/ast/verify.hpp>
#include <kiln/codegen/definitions.hpp>
#include <kiln/codegen/names.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// Whether decimal text would not give this constant's bits under every compiler.
inline bool needs_bits(const Node& constant) {
  if (!constant.type->is_float()) return false;
  const int exponent_bits = constant.type->size == 4 ? 8 : 11;
  const std::uint64_t exponent = magnitude_bits(constant) >> (64 - exponent_bits);
  const bool is_subnormal = exponent == 0 && magnitude_bits(constant) != 0;
  return is_subnormal || std::popcount(exponent) == exponent_bits;  // Or infinite, or a NaN.
}

/// The shortest text that reads back as the same bits.
inline std::string float_literal(const Node& constant) {
  const bool is_single = constant.type->size == 4;
  if (needs_bits(constant)) {
    std::array<char, 16> buffer{};
    char* const first = buffer.data();
    const std::string_view bits(
        first, std::to_chars(first, first + buffer.size(), constant.bits(), 16).ptr);
    return is_single ? concat({"__uint_as_float(0x", bits, ")"})
                     : concat({"__longlong_as_double(0x", bits, ")"});
  }
  const std::string digits = shortest_digits(constant);
  const bool looks_whole = digits.find_first_of(".e") == std::string_view::npos;
  return concat({digits, looks_whole ? ".0" : "", is_single ? "f" : ""});
}

inline std::string integer_literal(const Node& constant) {
  const Type& type = *constant.type;
  const auto value = static_cast<std::int64_t>(constant.bits());
  if (type.is_bool()) return value != 0 ? "true" : "false";
  if (type.size < 4) return concat({"(", type.name, ")", value});
  if (!type.is_signed()) return concat({constant.bits(), type.size == 8 ? "ull" : "u"});
  const char* suffix = type.size == 8 ? "ll" : "";
  // The most negative value has no literal: its digits alone would need a wider type.
  if (value == (type.size == 8 ? INT64_MIN : INT32_MIN))
    return concat({"(", value + 1, suffix, " - 1)"});
  return concat({value, suffix});
}

inline std::string literal(const Node& constant) {
  return constant.type->is_float() ? float_literal(constant) : integer_literal(constant);
}

inline constexpr Snippet float_bits_snippet{"float_bits", "", R"(
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline double __longlong_as_double(unsigned long long bits) { return __builtin_bit_cast(double, bits); }
)"};

class ExpressionPrinter {
 public:
  ExpressionPrinter(const Program& program, const Names& names, Prelude& prelude, std::string& out)
      : program_(program), names_(names), prelude_(prelude), out_(out) {}

  /// Prints the node so that it binds at least as tightly as `context`.
  void print(NodeId id, Precedence context = Precedence::any) {
    const Node& node = program_[id];
    const bool is_wrapped = precedence(node) < context;
    if (is_wrapped) out_ += '(';
    print_node(node);
    if (is_wrapped) out_ += ')';
  }

  /// For a place where C++ converts to the node's type by itself, such as an assignment.
  void print_converted(NodeId id, Precedence context = Precedence::any) {
    if (is_plain_number(program_[id])) return append(out_, {*integer_value(program_[id])});
    print(is_implicit_cast(program_[id]) ? program_[id].operands[0] : id, context);
  }

  /// For a place where only the value counts, and not its type.
  void print_without_widening(NodeId id) {
    const Node& node = program_[id];
    if (is_implicit_cast(node) && !types::holds_all(*node.type, bare_type(node))) return print(id);
    print_converted(id);
  }

  /// For an operand beside one of type `other`, where C++ applies its usual conversions. Returns
  /// the type that the printed text has.
  const Type& print_beside(NodeId id, const Type& other, Precedence context = Precedence::any) {
    const Type& bare = bare_type(program_[id]);
    if (!other.is_arithmetic() || types::common(bare, other) != program_.type(id)) {
      print(id, context);
      return program_.type(id);
    }
    print_converted(id, context);
    return bare;
  }

 private:
  bool is_implicit_cast(const Node& node) const {
    return node.is(Op::cast) && node.type->is_arithmetic() &&
           program_.type(node.operands[0]).is_arithmetic();
  }

  /// An integer that needs no suffix and no cast, if something else gives it its type.
  static bool is_plain_number(const Node& node) {
    if (!node.is(Op::constant) || !node.type->is_integer()) return false;
    const std::int64_t value = *integer_value(node);
    return value <= INT32_MAX && value >= (node.type->is_signed() ? -INT32_MAX : 0);
  }

  /// The type of what `print_converted` prints.
  const Type& bare_type(const Node& node) const {
    if (is_plain_number(node)) return types::i32;
    return is_implicit_cast(node) ? program_.type(node.operands[0]) : *node.type;
  }

  static Precedence precedence(const Node& node) { return spelling_of(node.op).precedence; }

  void print_node(const Node& node) {
    prelude_.require(spelling_of(node.op).needs);
    switch (node.op) {
      case Op::constant:
        if (needs_bits(node)) prelude_.require(&float_bits_snippet);
        out_ += literal(node);
        return;
      case Op::variable: out_ += names_.variable(node.variable()); return;
      case Op::member:
        print(node.operands[0], Precedence::postfix);
        out_ += prelude_.selector(program_.type(node.operands[0]), node.get<FieldIndex>().field);
        return;
      case Op::call: return print_call(node);
      default: return print_spelling(node);
    }
  }

  void print_call(const Node& call) {
    append(out_, {names_.function(call.callee()), "("});
    print_list(call.operands);
    if (program_.functions[call.callee()].takes_errors)
      out_ += call.operands.empty() ? "kiln_errors" : ", kiln_errors";
    out_ += ')';
  }

  void print_spelling(const Node& node) {
    const std::string_view spelling = spelling_text(program_, node);
    if (const auto* own = std::get_if<InlineCodeRef>(&node.attribute)) {
      prelude_.require(program_.inline_code[own->index]);
    } else if (spelling.empty()) {
      fail_internally(node.where, {"no pass has lowered `", info(node.op).name, "`"});
    }
    const Type* left = nullptr;
    for (std::size_t at = 0; at < spelling.size(); ++at) {
      if (spelling[at] != '$') {
        out_ += spelling[at];
        continue;
      }
      const std::size_t start = at++;
      if (spelling[at] == '$') {
        out_ += '$';
      } else if (spelling[at] == 'T') {
        out_ += prelude_.type_name(*node.type);
      } else if (spelling[at] == 'f') {
        if (program_.type(node.operands[0]) == types::f32) out_ += 'f';
      } else if (spelling[at] == 'a') {
        out_ += axis_name(node.get<Axis>());
      } else if (spelling[at] == 's') {
        out_ +=
            std::array{"_block", "", "_system"}[static_cast<std::size_t>(node.get<Fence>().scope)];
      } else if (spelling[at] == 'S') {
        append(out_, {static_cast<int>(node.get<Fence>().scope)});
      } else if (spelling[at] == '*') {
        print_list(node.operands, node.has(effect::raises) && prelude_.checks_are_macros);
      } else {
        const std::size_t index = read_index(spelling, at);
        const Precedence context =
            context_of(node, spelling.substr(0, start), spelling.substr(at + 1));
        left = print_operand(node, index, context, left);
      }
    }
  }

  /// Reads `3` or `{12}`, and leaves `at` on its last character.
  static std::size_t read_index(std::string_view spelling, std::size_t& at) {
    if (spelling[at] != '{') return static_cast<std::size_t>(spelling[at] - '0');
    std::size_t index = 0;
    while (spelling[++at] != '}') index = index * 10 + static_cast<std::size_t>(spelling[at] - '0');
    return index;
  }

  /// How tightly an operand must bind, given the text on each side of it.
  static Precedence context_of(const Node& node, std::string_view before, std::string_view after) {
    const bool opens = before.ends_with('(') || before.ends_with('[') || before.ends_with('{') ||
                       before.ends_with(", ");
    if (opens && !after.empty() &&
        std::string_view(")]},").find(after.front()) != std::string_view::npos) {
      return Precedence::any;
    }
    const Precedence own = precedence(node);
    if (own == Precedence::postfix || node.is(Op::negate)) return Precedence::postfix;
    if (own == Precedence::prefix || (before.empty() && own != Precedence::conditional)) return own;
    return static_cast<Precedence>(static_cast<int>(own) + 1);
  }

  /// `left` is the type that the operand before this one was printed with. Returns this one's.
  const Type* print_operand(const Node& node, std::size_t index, Precedence context,
                            const Type* left) {
    const NodeId operand = node.operands[index];
    const Type& type = program_.type(operand);
    const Typing typing = info(node.op).typing;
    const Type& bare = bare_type(program_[operand]);
    const bool is_operator = precedence(node) != Precedence::postfix;
    if (is_operator && has_common_type(node.op) && type.is_arithmetic()) {
      // The right operand gives up its cast first, so that `(long long)a * b` reads as usual.
      const NodeId right = node.operands[1];
      if (index == 1) return &print_beside(operand, *left, context);
      return &print_beside(
          operand,
          program_.type(right).is_arithmetic() ? bare_type(program_[right]) : program_.type(right),
          context);
    }
    const bool is_promotion =
        is_operator && typing == Typing::promoting && types::promoted(bare) == type;
    const bool is_truth = is_operator && typing == Typing::converting && type.is_bool();
    const bool is_offset = node.is(Op::index) && index == 1 && types::holds_all(type, bare);
    if (is_promotion || is_truth || is_offset) {
      print_converted(operand, context);
    } else {
      print(operand, context);
    }
    return &type;
  }

  /// A macro would take a comma in braces or in a template's arguments for the end of an operand.
  void print_list(const NodeIds& operands, bool is_for_macro = false) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (k > 0) out_ += ", ";
      const std::size_t start = out_.size();
      print(operands[k]);
      if (!is_for_macro || out_.find(',', start) == std::string::npos) continue;
      out_.insert(start, "(");
      out_ += ')';
    }
  }

  const Program& program_;
  const Names& names_;
  Prelude& prelude_;
  std::string& out_;
};

}  // namespace kiln::detail
