// Builds messages and source text without streams, which are slow to compile and follow the locale.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

#include <kiln/core/config.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

/// One argument of `concat`, with its type erased so that callers stay small.
class Piece {
 public:
  Piece(std::string_view text) : text_(text) {}
  Piece(const std::string& text) : text_(text) {}
  Piece(const char* text) : text_(text) {}
  Piece(SourceLocation where)
      : kind_(Kind::location),
        text_(where.file != nullptr ? where.file : "<unknown>"),
        number_(static_cast<unsigned long long>(where.line)) {}
  template <std::integral Integer>
  Piece(Integer number)
      : kind_(std::is_signed_v<Integer> ? Kind::signed_number : Kind::unsigned_number),
        number_(static_cast<unsigned long long>(number)) {}
  Piece(char) = delete;

  KILN_API void append_to(std::string& out) const;

 private:
  enum class Kind { text, signed_number, unsigned_number, location };
  Kind kind_ = Kind::text;
  std::string_view text_;
  unsigned long long number_ = 0;
};

using Pieces = std::initializer_list<Piece>;

KILN_API void append(std::string& out, Pieces pieces);
KILN_API std::string concat(Pieces pieces);

/// Adds one item to a list that is separated by commas.
KILN_API void append_item(std::string& list, Pieces item);

KILN_API std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace kiln::detail
