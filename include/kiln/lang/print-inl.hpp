#pragma once

#include <charconv>

#include <kiln/core/quoted.hpp>
#include <kiln/lang/custom_operation.hpp>
#include <kiln/lang/print.hpp>

namespace kiln::detail {
namespace ops {

inline constexpr Snippet printf_snippet{"printf", "", R"(
extern "C" int fflush(void*);
template <class... Values> inline void printf(const char* format, Values... values) {
  __builtin_printf(format, values...);
  fflush(nullptr);
}
)"};
inline constexpr Operation print{
    .name = "print", .effects = effect::writes, .needs = &printf_snippet};

inline constexpr Type text{Type::Kind::library, "const char*", sizeof(char*), alignof(char*)};
inline constexpr Operation truth_text{.name = "truth_text",
                                      .spelling = R"($0 ? "true" : "false")",
                                      .precedence = Precedence::conditional};

}  // namespace ops

KILN_API Placeholder PrintCall::advance() {
  while (reader_.next() == FormatReader::Token::letter) add_text({&reader_.letter, 1});
  return reader_.placeholder;
}

KILN_API void PrintCall::add_text(std::string_view text, const Placeholder& placeholder) {
  const auto number = [](std::string_view digits, std::size_t otherwise) {
    std::from_chars(digits.data(), digits.data() + digits.size(), otherwise);
    return otherwise;
  };
  if (!placeholder.precision.empty())
    text = text.substr(0, number(placeholder.precision.substr(1), 0));
  const std::size_t padding = std::max(number(placeholder.width, 0), text.size()) - text.size();
  if (placeholder.align == '>') format_.append(padding, ' ');
  for (const char letter : text) {
    if (letter != '\0') format_.append(letter == '%' ? 2 : 1, letter);
  }
  if (placeholder.align != '>') format_.append(padding, ' ');
}

/// Converts the value to what `printf` reads, and returns the end of its conversion specification.
inline std::string printf_conversion(NodeId& value, FormatKind kind,
                                     const Placeholder& placeholder) {
  Trace& trace = Trace::current();
  const Type& type = trace.program().type(value);
  const std::string_view chosen(&placeholder.type, placeholder.type != '\0' ? 1 : 0);
  if (kind == FormatKind::pointer) return "p";
  if (kind == FormatKind::boolean && chosen != "d") {
    value = trace.apply(ops::truth_text, ops::text, {value});
    return "s";
  }
  if (kind == FormatKind::floating) {
    value = trace.convert(value, types::f64);
    // With no precision: as many digits as the type is sure to hold.
    const char* digits = !chosen.empty()  ? ""
                         : type.size == 8 ? ".15"
                         : type.size == 4 ? ".7"
                                          : ".4";
    return concat({placeholder.precision.empty() ? digits : placeholder.precision,
                   chosen.empty() ? "g" : chosen});
  }
  const bool is_letter = chosen == "c" || (kind == FormatKind::character && chosen.empty());
  value = trace.convert(value, is_letter ? types::i32 : types::promoted(type));
  if (is_letter) return "c";
  const char* decimal = types::promoted(type).is_signed() ? "d" : "u";
  return concat({type.size == 8 ? "ll" : "", chosen.empty() || chosen == "d" ? decimal : chosen});
}

KILN_API void PrintCall::add_value(NodeId value, FormatKind kind, const Placeholder& placeholder) {
  const std::string conversion = printf_conversion(value, kind, placeholder);
  const bool is_text = conversion == "s" || conversion == "c";
  const bool is_left = placeholder.align == '<' ||
                       (is_text && placeholder.align == '\0' && !placeholder.width.empty());
  append(format_, {"%", is_left ? "-" : "", placeholder.flags, placeholder.width, conversion});
  values_.push_back(value);
}

KILN_API void PrintCall::record() {
  constexpr std::size_t most_values = 32;  // CUDA's limit.
  Trace& trace = Trace::current();
  if (values_.size() > most_values) {
    fail<TraceError>(trace.where(),
                     {"this prints ", values_.size(), " values, but one print takes at most ",
                      most_values, ". Split it"});
  }
  advance();
  std::string spelling = "printf(";
  for (const char letter : detail::quoted(format_)) spelling.append(letter == '$' ? 2 : 1, letter);
  spelling += values_.empty() ? ")" : ", $*)";
  trace.perform(
      trace.apply(*add_custom_operation(ops::print, {spelling}), types::nothing, values_));
}

}  // namespace kiln::detail
