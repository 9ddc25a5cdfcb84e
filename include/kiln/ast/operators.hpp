// The table of C++'s own operators, and of the nodes that give the tree its structure.
#pragma once

#include <kiln/ast/operation.hpp>

namespace kiln::detail::ops {

constexpr Operation infix(std::string_view name, std::string_view spelling, Precedence precedence,
                          Code code = Code::other, Conversion conversion = Conversion::usual) {
  return {name, spelling, conversion, 0, nullptr, precedence, code};
}

constexpr Operation prefix(std::string_view name, std::string_view spelling, Code code,
                           Conversion conversion = Conversion::none) {
  return infix(name, spelling, Precedence::prefix, code, conversion);
}

// The payload of these three is the bits of the value, the variable, and the function.
inline constexpr Operation constant{.name = "constant", .code = Code::constant};
inline constexpr Operation variable{.name = "variable", .code = Code::variable};
inline constexpr Operation call{
    .name = "call", .effects = effect::reads | effect::writes, .code = Code::call};

/// A pointer or an array, then an index, an extent and a stride for each axis. An extent that is
/// the constant `unknown_extent` is never checked. A pass turns it into `index`.
inline constexpr Operation element{
    .name = "element", .effects = effect::reads, .code = Code::element};
inline constexpr long long unknown_extent = -1;

inline constexpr Operation index{
    .name = "index", .spelling = "$0[$1]", .effects = effect::reads, .code = Code::index};
/// The payload is the number of the field.
inline constexpr Operation member{.name = "member", .code = Code::member};
/// A record or an array, from its parts in order.
inline constexpr Operation construct{.name = "construct", .spelling = "$T{$*}"};

/// Recorded as `cast`, for a conversion that the user did not write.
inline constexpr Operation implicit_cast{
    .name = "cast", .conversion = Conversion::to_result, .code = Code::cast};

// clang-format off
inline constexpr Operation cast        = prefix("cast",    "($T)$0", Code::cast);
inline constexpr Operation promote     = cast;
inline constexpr Operation address     = prefix("address", "&$0",    Code::address);
inline constexpr Operation negate      = prefix("negate",  "-$0",    Code::negate, Conversion::promote);
inline constexpr Operation bit_not     = prefix("bit_not", "~$0",    Code::other,  Conversion::promote);
inline constexpr Operation logical_not = prefix("not",     "!$0",    Code::logical_not, Conversion::to_result);

inline constexpr Operation multiply      = infix("multiply",      "$0 * $1",  Precedence::multiplicative, Code::multiply);
inline constexpr Operation divide        = infix("divide",        "$0 / $1",  Precedence::multiplicative, Code::divide);
inline constexpr Operation remainder     = infix("remainder",     "$0 % $1",  Precedence::multiplicative, Code::remainder);
inline constexpr Operation add           = infix("add",           "$0 + $1",  Precedence::additive,    Code::add);
inline constexpr Operation subtract      = infix("subtract",      "$0 - $1",  Precedence::additive,    Code::subtract);
inline constexpr Operation shift_left    = infix("shift_left",    "$0 << $1", Precedence::shift,       Code::shift_left,  Conversion::promote);
inline constexpr Operation shift_right   = infix("shift_right",   "$0 >> $1", Precedence::shift,       Code::shift_right, Conversion::promote);
inline constexpr Operation less          = infix("less",          "$0 < $1",  Precedence::relational,  Code::less);
inline constexpr Operation less_equal    = infix("less_equal",    "$0 <= $1", Precedence::relational,  Code::less_equal);
inline constexpr Operation greater       = infix("greater",       "$0 > $1",  Precedence::relational,  Code::greater);
inline constexpr Operation greater_equal = infix("greater_equal", "$0 >= $1", Precedence::relational,  Code::greater_equal);
inline constexpr Operation equal         = infix("equal",         "$0 == $1", Precedence::equality,    Code::equal);
inline constexpr Operation not_equal     = infix("not_equal",     "$0 != $1", Precedence::equality,    Code::not_equal);
inline constexpr Operation bit_and       = infix("bit_and",       "$0 & $1",  Precedence::bit_and,     Code::bit_and);
inline constexpr Operation bit_xor       = infix("bit_xor",       "$0 ^ $1",  Precedence::bit_xor);
inline constexpr Operation bit_or        = infix("bit_or",        "$0 | $1",  Precedence::bit_or);
inline constexpr Operation logical_and   = infix("and",           "$0 && $1", Precedence::logical_and, Code::logical_and, Conversion::to_result);
inline constexpr Operation logical_or    = infix("or",            "$0 || $1", Precedence::logical_or,  Code::logical_or,  Conversion::to_result);
inline constexpr Operation select        = infix("select",   "$0 ? $1 : $2",  Precedence::conditional, Code::select,      Conversion::none);
// clang-format on

// On a GPU these ignore a NaN and order -0 before +0.
inline constexpr Snippet min_max_snippet{"min_max", "", R"(
template <class T> T min(T a, T b) { return b < a || a != a || (a == b && __builtin_signbit(double(b))) ? b : a; }
template <class T> T max(T a, T b) { return a < b || a != a || (a == b && __builtin_signbit(double(a))) ? b : a; }
)"};
inline constexpr Operation min{
    "min", "min($0, $1)", Conversion::usual, 0, &min_max_snippet, Precedence::postfix, Code::min};
inline constexpr Operation max{
    "max", "max($0, $1)", Conversion::usual, 0, &min_max_snippet, Precedence::postfix, Code::max};

inline constexpr Snippet bit_cast_snippet{"bit_cast", R"(
template <class To, class From> __device__ inline To kiln_bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
)"};
inline constexpr Operation bit_cast{
    .name = "bit_cast", .spelling = "kiln_bit_cast<$T>($0)", .needs = &bit_cast_snippet};

}  // namespace kiln::detail::ops
