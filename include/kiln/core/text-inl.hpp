#pragma once

#include <array>
#include <charconv>

#include <kiln/core/text.hpp>

namespace kiln::detail {

KILN_API std::string shortest_text(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number).ptr};
}

KILN_API void Piece::append_to(std::string& out) const {
  if (tag_ >= 0) {
    out.append(text_, static_cast<std::size_t>(tag_));
  } else if (tag_ == string) {
    out += *string_;
  } else if (tag_ == c_string) {
    out += text_;
  } else if (tag_ <= line_zero) {
    append(out, {text_ != nullptr ? text_ : "<unknown>", ":", line_zero - tag_});
  } else {
    const bool is_negative = tag_ == signed_number && static_cast<long long>(number_) < 0;
    if (is_negative) out += '-';
    out += std::to_string(is_negative ? 0 - number_ : number_);
  }
}

[[gnu::noinline]] KILN_API void append(std::string& out, Pieces pieces) {
  for (const Piece& piece : pieces) piece.append_to(out);
}

[[gnu::noinline]] KILN_API std::string concat(Pieces pieces) {
  std::string out;
  append(out, pieces);
  return out;
}

[[gnu::noinline]] KILN_API void append_item(std::string& list, Pieces item) {
  if (!list.empty()) list += ", ";
  append(list, item);
}

KILN_API std::string replace_all(std::string_view text, std::string_view from,
                                 std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != text.npos;) {
    append(result, {text.substr(0, at), to});
    text.remove_prefix(at + from.size());
  }
  return result += text;
}

KILN_API std::vector<std::string_view> split_text(std::string_view text,
                                                  std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0;;) {
    const std::size_t start = text.find_first_not_of(separators, end);
    if (start == text.npos) return parts;
    end = text.find_first_of(separators, start);
    parts.push_back(text.substr(start, end - start));
  }
}

KILN_API std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\' || letter == '?') out += '\\';
    if (letter == '\n') {
      out += "\\n";
    } else if (byte < ' ' || byte > '~') {
      append(out, {"\\", byte / 64, byte / 8 % 8, byte % 8});
    } else {
      out += letter;
    }
  }
  return out += '"';
}

KILN_API std::optional<std::uint64_t> whole_number(std::string_view digits, int base) {
  std::uint64_t number = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

}  // namespace kiln::detail
