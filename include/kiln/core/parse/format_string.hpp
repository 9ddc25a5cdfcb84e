// Reads `{}` formats. The same code checks a format at compile time and translates it later.
#pragma once

#include <cstddef>
#include <string_view>

namespace kiln::detail {

/// What a placeholder is given.
/// An `untyped` value has one of the other kinds, which is known only when it is traced.
enum class FormatKind { integer, character, floating, boolean, text, pointer, group, untyped };

/// `{:[<>][+ ][#][0][width][.precision][type]}`
struct Placeholder {
  char align = '\0';
  std::string_view flags{};
  std::string_view width{};
  std::string_view precision{};  ///< With its dot.
  char type = '\0';

  constexpr bool has(char flag) const { return flags.find(flag) != std::string_view::npos; }

  constexpr bool suits(FormatKind kind) const {
    const auto is_one_of = [&](std::string_view types) {
      return type == '\0' || types.find(type) != std::string_view::npos;
    };
    switch (kind) {
      case FormatKind::integer:
      case FormatKind::character: return precision.empty() && is_one_of("dxXobBc");
      case FormatKind::floating: return is_one_of("fFeEgGaA");
      case FormatKind::boolean: return precision.empty() && is_one_of("sdxXobB");
      case FormatKind::text: return flags.empty() && is_one_of("s");
      case FormatKind::pointer: return flags.empty() && precision.empty() && is_one_of("p");
      case FormatKind::group:
        return flags.empty() && width.empty() && precision.empty() && type == '\0';
      case FormatKind::untyped: return true;
    }
    return false;
  }
};

class FormatReader {
 public:
  enum class Token { end, letter, placeholder, mistake };

  constexpr explicit FormatReader(std::string_view format) : rest_(format) {}

  constexpr Token next() {
    if (rest_.empty()) return Token::end;
    letter = rest_.front();
    rest_.remove_prefix(1);
    if (letter != '{' && letter != '}') return Token::letter;
    if (!take(letter == '{' ? "{" : "}", 1).empty()) return Token::letter;
    if (letter == '}') return Token::mistake;

    placeholder = {};
    if (!take(":", 1).empty()) read_specification();
    return take("}", 1).empty() ? Token::mistake : Token::placeholder;
  }

  char letter = '\0';
  Placeholder placeholder{};

 private:
  static constexpr std::string_view digits = "0123456789";

  /// Removes up to `most` leading characters that are in `set`.
  constexpr std::string_view take(std::string_view set, std::size_t most) {
    std::size_t count = 0;
    while (count < most && count < rest_.size() && set.find(rest_[count]) != std::string_view::npos)
      ++count;
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  constexpr void read_specification() {
    if (const auto align = take("<>", 1); !align.empty()) placeholder.align = align.front();
    placeholder.flags = take("+ #0", 3);
    take("0", 3);  // A width with a leading zero would be octal in printed source.
    placeholder.width = take(digits, 3);
    if (rest_.size() > 1 && rest_[0] == '.' && digits.find(rest_[1]) != std::string_view::npos) {
      const char* dot = take(".", 1).data();
      placeholder.precision = {dot, 1 + take(digits, 2).size()};
    }
    if (const auto type = take("dxXobBcfFeEgGaAsp", 1); !type.empty())
      placeholder.type = type.front();
  }

  std::string_view rest_;
};

}  // namespace kiln::detail
