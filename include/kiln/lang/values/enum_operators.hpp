// Operators that a program overloads for its enums. They are host code, which no kernel can run. So
// they are refused, unless they do what the built-in operator does, as those of a bitmask type do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <kiln/core/os/isolated.hpp>
#include <kiln/lang/trace/element.hpp>
#include <kiln/lang/values/operator_rules.hpp>

namespace kiln::detail {

template <class T>
using Underlying = typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>,
                                               std::type_identity<T>>::type;

/// The operands on which an overload is compared with the built-in operator.
inline constexpr std::uint64_t sample_bits[] = {
    0, 1, 2, 3, 4, 5, 6, 7, 0x0f0f0f0f0f0f0f0f, 0x3333333333333333, 0x5555555555555555, ~0ULL};

template <class T, class From>
constexpr T with_bits(From bits) {
  return static_cast<T>(static_cast<Underlying<T>>(bits));
}

template <class T>
constexpr Underlying<T> underlying_value(T value) {
  return static_cast<Underlying<T>>(value);
}

template <class Rule>
inline constexpr bool is_bitwise =
    std::is_base_of_v<rules::bit_and, Rule> || std::is_base_of_v<rules::bit_or, Rule> ||
    std::is_base_of_v<rules::bit_xor, Rule>;

template <class Rule>
inline constexpr bool is_shift =
    Rule::operation == Op::shift_left || Rule::operation == Op::shift_right;

template <class Rule, class A, class B>
bool matches_built_in() {
  if constexpr (is_bitwise<Rule> && std::integral<Underlying<A>> && std::integral<Underlying<B>>) {
    for (const std::uint64_t left : sample_bits) {
      for (const std::uint64_t right : sample_bits) {
        const auto a = with_bits<A>(left);
        const auto b = with_bits<B>(right);
        const auto own = underlying_value(Rule::on_host(a, b));
        if (own != with_bits<decltype(+own)>(static_cast<decltype(own)>(
                       Rule::on_host(underlying_value(a), underlying_value(b)))))
          return false;
      }
    }
    return true;
  }
  return false;
}

[[noreturn]] inline void refuse_overload(const char* symbol) {
  fail<TraceError>(Builder::current().where(),
                   {"this enum has its own operator", symbol,
                    ", which is host code, and a kernel cannot run it. Compute on "
                    "cast<int>(value), or call a function that takes a Var of the enum"});
}

/// Whether the standard library has this operator for `std::byte`.
template <class Rule, class A, class B>
inline constexpr bool is_byte_operator =
    std::is_same_v<A, std::byte> &&
    (is_shift<Rule> || (is_bitwise<Rule> && std::is_same_v<B, std::byte>));

/// Throws if C++ would call an operator of the program's own, which a kernel cannot follow.
template <class Rule, class A, class B>
KILN_LOCAL void check_overload() {
  if constexpr (Rule::template is_overloaded<A, B> && !is_byte_operator<Rule, A, B>) {
    static const bool is_like_built_in =
        holds_in_isolation([] { return matches_built_in<Rule, A, B>(); });
    if (!is_like_built_in) refuse_overload(Rule::symbol);
  }
}

/// An overloaded binary operator, as the built-in one on the bits.
template <class Rule, class A, class B>
NodeId apply_overload(NodeId left, NodeId right) {
  check_overload<Rule, A, B>();
  const bool shifts = is_shift<Rule>;
  const Type& type =
      shifts ? types::promoted(type_of<A>()) : types::common(type_of<A>(), type_of<B>());
  const Builder builder = Builder::current();
  return builder.convert(builder.apply(Rule::operation, type, {left, right}),
                         type_of<ResultOf<Rule, A, B>>());
}

/// An overloaded unary operator, as the built-in one. A bitmask's `~` may leave out the bits that
/// have no name.
template <class Rule, class A>
KILN_LOCAL NodeId apply_overload(NodeId operand) {
  using Result = Underlying<typename Rule::template Result<A>>;
  using BuiltIn = typename Rule::template Result<Underlying<A>>;
  constexpr bool is_masked = std::is_same_v<Rule, rules::bit_not>;
  const auto own = [](std::uint64_t bits) {
    return underlying_value(Rule::on_host(with_bits<A>(bits)));
  };
  static const bool is_like_built_in =
      (is_masked && std::is_same_v<A, std::byte>) || holds_in_isolation([&] {
        for (const std::uint64_t bits : sample_bits) {
          auto wanted = static_cast<Result>(Rule::on_host(with_bits<Underlying<A>>(bits)));
          if constexpr (is_masked) wanted &= own(0);
          if (own(bits) != wanted) return false;
        }
        return true;
      });
  if (!is_like_built_in) refuse_overload(Rule::symbol);
  const Builder builder = Builder::current();
  NodeId result = builder.apply(Rule::operation, type_of<BuiltIn>(), {operand});
  if constexpr (is_masked) {
    const NodeId mask = builder.convert(Element<Result>::constant(own(0)), type_of<BuiltIn>());
    result = builder.apply(Op::bit_and, type_of<BuiltIn>(), {result, mask});
  }
  return builder.convert(result, type_of<typename Rule::template Result<A>>());
}

}  // namespace kiln::detail
