#pragma once

#include <charconv>

#include <kiln/ast/builder/span.hpp>
#include <kiln/core/text.hpp>
#include <kiln/lang/trace/print.hpp>

namespace kiln::detail {

KILN_API Placeholder PrintCall::advance() {
  while (reader_.next() == FormatReader::Token::letter) add_text({&reader_.letter, 1});
  return reader_.placeholder;
}

KILN_API void PrintCall::add_text(std::string_view text, const Placeholder& placeholder) {
  const auto number = [](std::string_view digits, std::size_t otherwise) {
    std::from_chars(digits.data(), digits.data() + digits.size(), otherwise);
    return otherwise;
  };
  // Widths and precisions count code points of UTF-8.
  const std::size_t most =
      number(placeholder.precision.substr(placeholder.precision.empty() ? 0 : 1), text.size());
  std::size_t length = 0, end = 0;
  for (; end < text.size(); ++end) {
    if ((static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80U) continue;
    if (length == most) break;
    ++length;
  }
  text = text.substr(0, end);
  const std::size_t padding = std::max(number(placeholder.width, 0), length) - length;
  if (placeholder.align == '>') format_.append(padding, ' ');
  for (const char letter : text) {
    if (letter != '\0') format_.append(letter == '%' ? 2 : 1, letter);
  }
  if (placeholder.align != '>') format_.append(padding, ' ');
}

/// Turns one value and its placeholder into what `printf` reads, and its conversion specification.
class PrintedValue {
 public:
  PrintedValue(NodeId given, FormatKind kind, const Placeholder& placeholder)
      : value(given), placeholder_(placeholder), type_(builder_.type(given)) {
    const char style = placeholder.type;
    if (kind == FormatKind::floating) {
      format_float();
    } else if (kind == FormatKind::pointer) {
      value = builder_.apply(Op::address_bits, types::i64, {value});
      spell_out("kiln_integer_text", R"("0x", 16, true)");
    } else if (kind == FormatKind::boolean && (style == '\0' || style == 's')) {
      value = builder_.apply(Op::truth_text, types::text, {value});
      specify("", "s", true);
    } else if (style == 'c' || (kind == FormatKind::character && style == '\0')) {
      value = builder_.convert(value, types::i32);
      specify("", "c", true);
    } else {
      format_integer(style == '\0' ? 'd' : style);
    }
  }

  NodeId value;
  std::string specification;

 private:
  const char* sign() const {
    return placeholder_.has('+') ? "+" : placeholder_.has(' ') ? " " : "";
  }
  bool pads_with_zeros() const { return placeholder_.has('0') && placeholder_.align == '\0'; }

  void specify(std::string_view flags, std::string_view conversion, bool is_text = false) {
    const bool is_left = placeholder_.align == '<' ||
                         (is_text && placeholder_.align == '\0' && !placeholder_.width.empty());
    specification = concat({"%", is_left ? "-" : "", flags, placeholder_.width, conversion});
  }

  /// Has the kernel format the number with a prelude `function`. Its buffer lasts for one
  /// statement, so the number is computed before that, in case computing it can fail.
  void spell_out(std::string_view function, std::string_view arguments) {
    const bool is_upper = placeholder_.type >= 'A' && placeholder_.type <= 'Z';
    const bool has_zeros = pads_with_zeros() && !placeholder_.width.empty();
    const std::string spelling = concat({function, "<", has_zeros ? placeholder_.width : "0", ", ",
                                         int{is_upper}, ">($0, ", arguments, ").letters"});
    value = builder_.apply(Op::number_text, types::text, {builder_.snapshot(value)}, {spelling});
    specify("", "s");
  }

  void format_float() {
    const char style = placeholder_.type;
    std::string_view precision = placeholder_.precision;
    value = builder_.convert(value, types::f64);
    if (style == 'a' || style == 'A') {
      int digits = -1;
      if (!precision.empty())
        std::from_chars(&precision[1], precision.data() + precision.size(), digits);
      return spell_out("kiln_hex_float_text",
                       concat({"\"", sign(), "\", ", digits, ", ", int{placeholder_.has('#')}}));
    }
    // As many digits as the type is sure to hold.
    if (precision.empty() && style == '\0')
      precision = type_.size == 8 ? ".15" : type_.size == 4 ? ".7" : ".4";
    specify(concat({sign(), placeholder_.has('#') ? "#" : "", pads_with_zeros() ? "0" : ""}),
            concat({precision, style == '\0' ? "g" : std::string_view(&style, 1)}));
  }

  void format_integer(char style) {
    const int base = style == 'd' ? 10 : style == 'o' ? 8 : style == 'b' || style == 'B' ? 2 : 16;
    if (base != 10) value = builder_.convert(value, types::integer(type_.size, false));
    const Type& passed = types::promoted(builder_.type(value));
    value = builder_.convert(value, passed);
    // printf has no base 2, no sign for what is unsigned, no prefix for 0, and at most 64 bits.
    const bool is_signed = base == 10 && passed.is_signed();
    const bool has_prefix = placeholder_.has('#') && base != 10;
    if (base == 2 || has_prefix || (*sign() != '\0' && !is_signed) || type_.is_wide_integer()) {
      const char* prefix = !has_prefix || base == 8 ? "" : base == 2 ? "0b" : "0x";
      return spell_out("kiln_integer_text",
                       concat({"\"", sign(), prefix, "\", ", base, ", ", int{has_prefix}}));
    }
    if (base == 10 && !is_signed) style = 'u';
    specify(concat({sign(), pads_with_zeros() ? "0" : ""}),
            concat({type_.size == 8 ? "ll" : "", std::string_view(&style, 1)}));
  }

  Builder builder_ = Builder::current();
  const Placeholder& placeholder_;
  const Type& type_;
};

KILN_API void PrintCall::add_value(NodeId value, FormatKind kind, const Placeholder& placeholder) {
  const PrintedValue printed(value, kind, placeholder);
  format_ += printed.specification;
  values_.push_back(printed.value);
}

KILN_API void PrintCall::record() {
  constexpr std::size_t most_values = 32;  // CUDA's limit.
  const Builder builder = Builder::current();
  demand(values_.size() <= most_values, {},
         {"this prints ", values_.size(), " values, but one print takes at most ", most_values,
          ". Split it"});
  advance();
  std::string spelling = "kiln_print(";
  for (const char letter : detail::quoted(format_)) spelling.append(letter == '$' ? 2 : 1, letter);
  spelling += values_.empty() ? ")" : ", $*)";
  builder.perform(builder.apply(Op::print, types::nothing, values_, {spelling}));
}

}  // namespace kiln::detail
