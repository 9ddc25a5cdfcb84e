// `print`: text from a kernel, with `{}` formats that the host compiler checks.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <kiln/core/parse/format_string.hpp>
#include <kiln/lang/threads/positions.hpp>

namespace kiln {
namespace detail {

template <class X>
concept PrintedByLane = AnyValue<X> && has_lanes<element_t<X>>;

template <class X>
concept PrintedAsGroup =
    std::is_same_v<X, Position> || (!KernelValue<X> && requires { std::tuple_size<X>::value; });

template <class X>
consteval FormatKind format_kind() {
  using T = element_t<X>;
  if constexpr (is_untyped<Plain<X>>)
    return FormatKind::untyped;
  else if constexpr (std::is_convertible_v<X, std::string_view> && !KernelValue<X>)
    return FormatKind::text;
  else if constexpr (PrintedByLane<X>)
    return format_kind<Plain<decltype(std::declval<T&>()[0])>>();
  else if constexpr (PrintedAsGroup<Plain<X>>)
    return FormatKind::group;
  else if constexpr (AnyValue<X> && std::is_same_v<T, bool>)
    return FormatKind::boolean;
  else if constexpr (AnyValue<X> && std::is_same_v<T, char>)
    return FormatKind::character;
  else if constexpr (AnyValue<X> && (IntegerLikeOrWide<T> || std::is_enum_v<T>))
    return FormatKind::integer;
  else if constexpr (AnyValue<X> && std::is_pointer_v<T>)
    return FormatKind::pointer;
  else {
    static_assert(AnyValue<X> && std::is_constructible_v<double, T>,
                  "kiln: print takes numbers, bools, enums, pointers, host strings, thread_idx() "
                  "and its kin, and Vecs and tuples of these. Print the elements or the fields of "
                  "anything else one by one");
    return FormatKind::floating;
  }
}

// These are not constexpr, so the compiler's error for a wrong format names one of them.
void print_format_has_a_stray_brace_or_an_unknown_specification();
void print_format_has_more_placeholders_than_arguments();
void print_format_has_fewer_placeholders_than_arguments();
void print_format_has_a_specification_that_does_not_suit_its_argument();

template <class... Args>
struct Format {
  template <std::convertible_to<std::string_view> Text>
  consteval Format(const Text& format, SourceLocation place = SourceLocation::current())
      : text(format), where(place) {
    constexpr std::array<FormatKind, sizeof...(Args)> kinds{format_kind<Args>()...};
    FormatReader reader(text);
    std::size_t used = 0;
    for (auto token = reader.next(); token != FormatReader::Token::end; token = reader.next()) {
      if (token == FormatReader::Token::mistake)
        print_format_has_a_stray_brace_or_an_unknown_specification();
      if (token != FormatReader::Token::placeholder) continue;
      if (used == kinds.size()) print_format_has_more_placeholders_than_arguments();
      if (!reader.placeholder.suits(kinds[used++]))
        print_format_has_a_specification_that_does_not_suit_its_argument();
    }
    if (used < kinds.size()) print_format_has_fewer_placeholders_than_arguments();
  }

  std::string_view text;
  SourceLocation where;
};

/// Builds one call of `printf`.
class PrintCall {
 public:
  explicit PrintCall(std::string_view format) : reader_(format) {}

  /// Copies the format's text, up to the next placeholder or the end.
  KILN_API Placeholder advance();
  KILN_API void add_text(std::string_view text, const Placeholder& placeholder = {});
  KILN_API void add_value(NodeId value, FormatKind kind, const Placeholder& placeholder);
  KILN_API void record();

  template <class X>
  void add(X&& argument, const Placeholder& placeholder) {
    constexpr FormatKind kind = format_kind<X>();
    if constexpr (PrintedByLane<X>) {
      const Like<element_t<X>, X> vector = argument;
      [&]<int... K>(std::integer_sequence<int, K...>) {
        add(std::tie(vector[K]...), placeholder);
      }(std::make_integer_sequence<int, element_t<X>::size()>{});
    } else if constexpr (kind == FormatKind::text) {
      add_text(argument, placeholder);
    } else if constexpr (kind == FormatKind::untyped) {
      add_printed(*this, std::forward<X>(argument), placeholder);
    } else if constexpr (kind != FormatKind::group) {
      add_value(node_of(std::forward<X>(argument)), kind, placeholder);
    } else if constexpr (std::is_same_v<Plain<X>, Position>) {
      add(std::tie(argument.x, argument.y, argument.z), {});
    } else {
      const char* separator = "";
      add_text("(");
      std::apply(
          [&](const auto&... member) {
            ((add_text(std::exchange(separator, ", ")), add(member, placeholder)), ...);
          },
          argument);
      add_text(")");
    }
  }

 private:
  FormatReader reader_;
  std::string format_;
  NodeIds values_;
};

}  // namespace detail

/// Prints to standard output by the next call that waits. Formats are as for `std::format`.
template <class... Args>
void print(detail::Format<std::type_identity_t<Args>...> format, Args&&... args) {
  detail::Builder::current(format.where);
  detail::PrintCall call(format.text);
  (call.add(std::forward<Args>(args), call.advance()), ...);
  call.record();
}

}  // namespace kiln
