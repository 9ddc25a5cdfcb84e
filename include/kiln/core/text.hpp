// Builds messages and source text without streams, which are slow to compile and follow the locale.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/core/config.hpp>
#include <kiln/core/numbers/concepts.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

/// With the fewest digits that read back as the number.
KILN_API std::string shortest_text(double number);

/// One argument of `concat`, with its type erased. The engine builds thousands of these, so each is
/// two words that take no work to fill.
class Piece {
 public:
  Piece(std::string_view text) : text_(text.data()), tag_(static_cast<long>(text.size())) {}
  Piece(const std::string& text) : string_(&text), tag_(string) {}
  Piece(const char* text) : text_(text), tag_(c_string) {}
  Piece(SourceLocation where) : text_(where.file), tag_(line_zero - where.line) {}
  template <std::integral Integer>
  Piece(Integer number)
      : number_(static_cast<unsigned long long>(number)),
        tag_(std::is_signed_v<Integer> ? signed_number : unsigned_number) {}
  Piece(char) = delete;

  KILN_API void append_to(std::string& out) const;

 private:
  static constexpr long string = -1, c_string = -2, signed_number = -3, unsigned_number = -4,
                        line_zero = -5;

  union {
    const char* text_;
    const std::string* string_;
    unsigned long long number_;
  };
  long tag_;  ///< The length of `text_`, a kind above, or for a place `line_zero` less its line.
};

using Pieces = std::initializer_list<Piece>;

// These three are never inlined. Only their definitions say `KILN_API`, or g++ would warn of that.
void append(std::string& out, Pieces pieces);
std::string concat(Pieces pieces);
/// Adds one item to a list that is separated by commas.
void append_item(std::string& list, Pieces item);

/// As in "1 key" and "2 keys".
inline std::string counted(std::integral auto count, std::string_view noun) {
  return concat({count, " ", noun, count == 1 ? "" : "s"});
}

/// The digits of an integer of any width. A `Piece` holds at most 64 bits.
template <IntegerOrWide T>
std::string decimal(T number) {
  if constexpr (Integer128<T>) {
    if (!fits<std::int64_t>(number))
      return concat({decimal(number / 10), static_cast<int>(number % 10) * (number > 0 ? 1 : -1)});
    return concat({static_cast<std::int64_t>(number)});
  } else {
    return concat({number});
  }
}

KILN_API std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// The parts that lie between any of the `separators`, less those that are empty.
KILN_API std::vector<std::string_view> split_text(std::string_view text,
                                                  std::string_view separators);

/// A C string literal for any bytes, so that a user's text stays text in printed source.
KILN_API std::string quoted(std::string_view text);

/// Nothing, unless all of the text is digits and the number fits.
KILN_API std::optional<std::uint64_t> whole_number(std::string_view digits, int base = 10);

}  // namespace kiln::detail
